"""The database's migrations, applied whenever Junctura starts."""

from alembic.config import Config
from sqlalchemy import Connection


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{__name__}:")
    return config
