"""Where Junctura keeps things unless told otherwise."""

import os
from pathlib import Path

import platformdirs


def default_data_folder() -> Path:
    return Path(os.environ.get("JUNCTURA_DATA_DIR") or platformdirs.user_data_dir("junctura"))


def default_cache_folder() -> Path:
    return Path(os.environ.get("JUNCTURA_CACHE_DIR") or platformdirs.user_cache_dir("junctura"))
