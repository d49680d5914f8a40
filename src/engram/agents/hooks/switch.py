"""The off switch."""

import os

from engram.domain import plain_files


def pause_file() -> str:
    return os.path.join(plain_files.data_folder(), "paused")


def is_off_by_variable() -> bool:
    return os.environ.get("ENGRAM_OFF", "").lower() not in ("", "0", "false", "no")


def is_paused() -> bool:
    return os.path.exists(pause_file())


def pause() -> bool:
    """False if the hooks were paused already."""
    if is_paused():
        return False
    plain_files.write_private(pause_file(), b"")
    return True


def resume() -> bool:
    """False if the hooks were not paused."""
    return plain_files.remove(pause_file())
