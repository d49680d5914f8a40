"""Where Engram keeps its files."""

import os
from pathlib import Path


def settings_file() -> Path:
    return (_chosen_home() or _platform_folder("user_config_dir")) / "settings.toml"


def data_folder() -> Path:
    """Holds the default store, backups and runtime files."""
    return _chosen_home() or _platform_folder("user_data_dir")


def default_store() -> Path:
    return data_folder() / "engram.db"


def _chosen_home() -> Path | None:
    home = os.environ.get("ENGRAM_HOME")
    return Path(home).expanduser().absolute() if home else None


def _platform_folder(which: str) -> Path:
    import platformdirs

    return Path(getattr(platformdirs.PlatformDirs("engram", appauthor=False), which))
