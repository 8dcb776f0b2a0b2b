"""Makes the passwords of PostgreSQL and Redis once, and the files that name them.

python make_secrets.py FOLDER POSTGRES_HOST:PORT REDIS_HOST:PORT
"""

import os
import secrets
import sys
from pathlib import Path


def write(path: Path, text: str) -> None:
    aside = path.with_suffix(".new")
    with aside.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    # Each server runs as a user of its own. Only they mount the volume.
    aside.chmod(0o644)
    aside.replace(path)


def password(path: Path) -> str:
    if not path.exists():
        write(path, secrets.token_hex(24))
    return path.read_text()


def make_secrets(folder: Path, postgres_address: str, redis_address: str) -> None:
    postgres, redis = password(folder / "postgres_password"), password(folder / "redis_password")
    database_url = f"postgresql://junctura:{postgres}@{postgres_address}/junctura"
    write(folder / "junctura_database_url", database_url)
    write(folder / "junctura_broker_url", f"redis://:{redis}@{redis_address}/0")
    # Redis keeps nothing: its messages only wake workers.
    write(folder / "redis.conf", f'requirepass {redis}\nsave ""\n')


if __name__ == "__main__":
    make_secrets(Path(sys.argv[1]), *sys.argv[2:])
