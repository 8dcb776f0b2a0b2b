"""Instrument profiles: read options saved under a name.

They are files in the data folder, so that `junctura run` finds them without a database.
"""

import json
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from junctura.core.errors import InputError, check_format
from junctura.engine.dataset import validate_read_options

PROFILE_FORMAT = 1
_NAME = re.compile(r"\w([\w .-]{0,58}\w)?")


class Profiles:
    def __init__(self, data_folder: Path) -> None:
        self._folder = data_folder / "profiles"

    def all(self) -> dict[str, dict[str, Any]]:
        return {file.stem: self.get(file.stem) for file in sorted(self._folder.glob("*.json"))}

    def get(self, name: str) -> dict[str, Any]:
        profile = json.loads(self._existing(name).read_bytes())
        check_format(f"The profile {name!r}", profile["format"], PROFILE_FORMAT)
        return profile["read"]

    def save(self, name: str, options: Mapping[str, Any]) -> dict[str, Any]:
        file = self._file(name)
        read = validate_read_options("traces", self.expand(options))
        self._folder.mkdir(parents=True, exist_ok=True)
        staged = self._folder / f"{secrets.token_hex(8)}.part"
        staged.write_text(json.dumps({"format": PROFILE_FORMAT, "read": read}, indent=2))
        staged.replace(file)
        return read

    def delete(self, name: str) -> None:
        self._existing(name).unlink()

    def expand(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Replaces the option `profile` by that profile's options. The others override them."""
        own = dict(options)
        name = own.pop("profile", None)
        return own if name is None else self.get(str(name)) | own

    def _file(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError(
                "A profile's name has up to 60 letters and digits, with spaces, dots or hyphens "
                "between them."
            )
        # Lower case, so that a name means the same on every file system.
        return self._folder / f"{name.lower()}.json"

    def _existing(self, name: str) -> Path:
        file = self._file(name)
        if not file.is_file():
            known = ", ".join(sorted(path.stem for path in self._folder.glob("*.json"))) or "none"
            raise InputError(f"There is no instrument profile {name!r}. Saved ones: {known}.")
        return file
