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


def is_within(path: str, folders: "list[str] | tuple[str, ...]") -> bool:
    """Whether the path is one of the folders or under one, as written or with its links followed."""
    path, folders = plain_files.usable(path), [plain_files.usable(folder) for folder in folders]
    names = {_comparable(os.path.abspath(path)), _comparable(os.path.realpath(path))} if folders else set()
    homes = [os.path.join(os.path.expanduser("~"), os.path.expanduser(folder)) for folder in folders]
    roots = tuple(_comparable(form(home)) for home in homes for form in (os.path.abspath, os.path.realpath))
    return any(name.startswith(roots) for name in names)


def _comparable(path: str) -> str:
    # Some file systems ignore case, and logging too little is the safer mistake.
    return os.path.join(path, "").casefold()
