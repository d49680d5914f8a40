"""Where Engram keeps its files."""

import os
import re
from pathlib import Path

from engram.core import plain_files

_PASSWORD = re.compile(r":[^:/@]*@|(?<=[?&])password=[^&]*")


def settings_file() -> Path:
    return Path(plain_files.settings_file())


def data_folder() -> Path:
    """Holds the default store, backups and runtime files."""
    return Path(plain_files.data_folder())


def default_store() -> Path:
    return Path(plain_files.default_store())


def store_name(location: str) -> str:
    """The same from any folder, and without a password."""
    return _PASSWORD.sub("", location) if "://" in location else os.path.realpath(os.path.expanduser(location))  # noqa: PTH111
