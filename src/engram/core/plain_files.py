"""Engram's folders and small private files, by plain names: hooks cannot afford to import `pathlib`."""

import os
import sys
import time
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeVar

    _T = TypeVar("_T")

LONGEST_PATH = 4096
"""No system opens a longer one."""
# Following the links of a path takes time with the square of its depth.
_FOLLOWED_LEVELS = 100
_PAUSES = (0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32) if os.name == "nt" else ()


def config_folder() -> str:
    return _folder("XDG_CONFIG_HOME", ".config")


def data_folder() -> str:
    return _folder("XDG_DATA_HOME", ".local/share")


def settings_file() -> str:
    return os.path.join(config_folder(), "settings.toml")


def default_store() -> str:
    return os.path.join(data_folder(), "engram.db")


def _folder(variable: str, usual: str) -> str:
    """Not by platformdirs: with it, the imports of each hook take 47 ms of CPU instead of 32."""
    if home := os.environ.get("ENGRAM_HOME"):
        return os.path.abspath(os.path.expanduser(home))
    if os.name == "nt":
        base = os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
    elif not os.path.isabs(base := os.environ.get(variable, "")):
        base = os.path.expanduser("~/Library/Application Support" if sys.platform == "darwin" else f"~/{usual}")
    return os.path.join(base, "engram")


def usable(path: str) -> str:
    """A path from JSON or TOML, in a form that the file system takes even under an ASCII locale."""
    try:
        os.fsencode(path)
    except UnicodeError:
        return os.fsdecode(path.encode(errors="replace"))
    return path


def make_private_folder(path: str) -> None:
    """Unlike `os.makedirs`, it keeps the parents that it makes private too."""
    if not os.path.isdir(path):
        if (parent := os.path.dirname(path)) != path:
            make_private_folder(parent)
        os.makedirs(path, 0o700, exist_ok=True)


def once_free(change: "Callable[..., _T]", *arguments: object) -> "_T":
    """Windows will not replace or delete a file while a reader, a virus scanner or an indexer has it open."""
    for seconds in _PAUSES:
        try:
            return change(*arguments)
        except PermissionError:
            time.sleep(seconds)
    return change(*arguments)


def write_private(path: str, content: bytes) -> None:
    """Readers see the whole file or none of it, and only its owner may be one."""
    make_private_folder(os.path.dirname(path))
    partial = f"{path}.{os.getpid()}-{get_ident()}.partial"
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        once_free(os.replace, partial, path)
    except OSError:
        remove(partial)
        raise


def read(path: str) -> bytes:
    """Empty if it cannot be read."""
    try:
        with once_free(lambda: open(path, "rb")) as file:
            return file.read()
    except OSError:
        return b""


def remove(path: str) -> bool:
    """Whether there was such a file."""
    try:
        once_free(os.remove, path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def stamp(path: str) -> str:
    """Changes whenever the file does. Empty if there is none."""
    try:
        found = os.stat(path)
    except OSError:
        return ""
    return f"{found.st_ino}-{found.st_size}-{found.st_mtime_ns}"


def program(name: str) -> str | None:
    """Where PATH has it. Windows and `shutil.which` look in the working folder first, which may be anyone's."""
    endings = os.environ.get("PATHEXT", ".EXE").split(";") if os.name == "nt" else [""]
    endings = [""] if name.upper().endswith(tuple(each.upper() for each in endings if each)) else endings
    folders = [""] if os.path.dirname(name) else [each for each in os.get_exec_path() if os.path.isabs(each)]
    paths = (os.path.abspath(os.path.join(folder, name + ending)) for folder in folders for ending in endings)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def from_folder(path: str, folder: str) -> str:
    """A path as git and the rules write it: with `/`, and from the folder on if it is in there."""
    start = os.path.join(folder, "")
    is_inside = os.path.normcase(path[: len(start)]) == os.path.normcase(start)
    return path[len(start) * is_inside :].replace(os.sep, "/")


def repository_of(folder: str) -> str:
    """The nearest folder with a .git, from this one up. Empty if there is none."""
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return ""
    return folder


def is_within(path: str, folders: "Sequence[str]") -> bool:
    """Whether the path is one of the folders or under one, as written or with its links followed."""
    path, folders = os.path.normcase(usable(path)), [usable(folder) for folder in folders]
    start = os.sep.join(path.split(os.sep, _FOLLOWED_LEVELS)[:_FOLLOWED_LEVELS])
    names = {_comparable(os.path.abspath(path)), _comparable(os.path.realpath(start))} if folders else set()
    homes = [os.path.join(os.path.expanduser("~"), each) for folder in folders for each in _expanded(folder)]
    roots = tuple(_comparable(form(home)) for home in homes for form in (os.path.abspath, os.path.realpath))
    if any(name.startswith(roots) for name in names):
        return True
    if not (patterns := [root for root in roots if any(sign in root for sign in "*?[")]):
        return False
    from fnmatch import fnmatchcase

    patterns += [each.replace(f"**{os.sep}", "") for each in patterns]
    return any(fnmatchcase(name, f"{pattern}*") for name in names for pattern in patterns)


def _expanded(folder: str) -> list[str]:
    """As a shell would read it. A variable that this process lacks may stand for any folder."""
    folder = os.path.expanduser(os.path.expandvars(folder.strip()))
    if "$" not in folder and "{" not in folder:
        return [folder]
    import re

    unknown = re.sub(r"\$\w+|\$\{\w+\}", lambda name: "*" if name.start() else f"{os.sep}**", folder)
    if not (choice := re.search(r"\{([^{},]*+,[^{}]*+)\}", unknown)):
        return [folder, unknown]
    return [each for word in choice[1].split(",") for each in _expanded(unknown.replace(choice[0], word, 1))]


def _comparable(path: str) -> str:
    # Some file systems ignore case, and logging too little is the safer mistake.
    return os.path.join(path, "").casefold()
