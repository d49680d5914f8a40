"""Where Engram keeps its files."""

from pathlib import Path

from engram.core import plain_files


def settings_file() -> Path:
    return Path(plain_files.settings_file())


def data_folder() -> Path:
    """Holds the default store, backups and runtime files."""
    return Path(plain_files.data_folder())


def default_store() -> Path:
    return Path(plain_files.default_store())
