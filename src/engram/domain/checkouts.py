"""What a checkout's own files say of it. Git is not asked, since it refuses a repository that another user owns."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

LOCAL = "remote:local/"
"""Starts the remote of a clone whose origin is a folder with no remote of its own. That folder's birth follows."""
_URL = re.compile(r"[a-z+]+://(?:[^/]*@)?+(?P<host>[^/:]++)(?::\d*)?/++(?P<path>[^?#]+)", re.IGNORECASE)
_SCP_STYLE = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:]{2,}):(?!//)/?(?P<path>.+)")
_SECTION = re.compile(r'\[(\w++)(?:\s++"([^"]*+)")?')
_MOST_BYTES = 1_000_000
_MOST_CLONES_OF_CLONES = 4


def top_of(folder: Path) -> Path | None:
    """The top of the repository that holds the folder. A submodule is a part of the one that lists it."""
    fences = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    found: Path | None = None
    for each in (folder, *folder.parents):
        if each != folder and str(each) in fences:
            break
        if _is_top(each):
            if found and found.relative_to(each).as_posix() not in _values(each / ".gitmodules", "path").values():
                break
            found = each
    return found


def home_of(top: Path) -> Path:
    """The same folder for every worktree of a repository."""
    own = top / ".git"
    if not os.path.lexists(own):
        return top
    if pointer := _text(own).removeprefix("gitdir:").strip():
        own = top / pointer
        own = own.parent.parent if own.parent.name == "worktrees" else own
    own = Path(os.path.realpath(own))
    return own.parent if own.name == ".git" else own


def path_alias(folder: Path) -> str:
    return f"path:{platform.node()}:{folder}"


def folder_in(alias: str) -> Path | None:
    """The folder that an alias names, if it is one of this machine."""
    here = f"path:{platform.node()}:"
    return Path(alias.removeprefix(here)) if alias.startswith(here) else None


def aliases_at(home: Path) -> list[str]:
    """Its remote and its birth, as far as it has them."""
    birth = _birth(home)
    return [each for each in (_remote(home), birth and f"birth:{birth}") if each]


def _is_top(folder: Path) -> bool:
    if not os.path.lexists(folder / ".git"):
        return folder.name != ".git" and all(os.path.lexists(folder / name) for name in ("HEAD", "objects", "refs"))
    try:
        return not {"HEAD", "objects"}.isdisjoint(os.listdir(folder / ".git"))  # noqa: PTH208
    except OSError:  # a worktree's file, or a folder that is closed to us
        return True


def _git_folder(home: Path) -> Path:
    return home / ".git" if os.path.lexists(home / ".git") else home


def _birth(home: Path) -> str | None:
    """It stays through a move, a mount or a change of owner, and no clone or copy has the same."""
    with suppress(OSError, ValueError):
        made = (_git_folder(home) / "description").stat()  # written once, with the repository
        return f"{made.st_ino:x}-{made.st_mtime_ns:x}"
    return None


def _remote(home: Path, steps: int = _MOST_CLONES_OF_CLONES) -> str | None:
    """The main remote as host/path: the same over SSH and HTTPS, and without credentials."""
    urls = _values(_git_folder(home) / "config", "url", "remote")
    if not (url := urls.get("origin") or next(iter(urls.values()), "")) or not steps:
        return None
    if match := _URL.match(url) or _SCP_STYLE.match(url):
        return f"remote:{match['host']}/{match['path'].rstrip('/').removesuffix('.git')}".lower()
    folder = unquote(url.removeprefix("file://")) if url.startswith("file://") else os.path.expanduser(url)  # noqa: PTH111
    source = home_of(Path(os.path.realpath(home / folder)))
    return _remote(source, steps - 1) or ((birth := _birth(source)) and LOCAL + birth)


def _values(file: Path, name: str, section: str = "submodule") -> dict[str, str]:
    """The first value with this name in each subsection of a file in git's format."""
    found: dict[str, str] = {}
    within = None
    for line in map(str.strip, _text(file).splitlines()):
        if header := _SECTION.match(line):
            within = header[2] if header[1].lower() == section else None
        elif within and line.partition("=")[0].strip().lower() == name:
            found.setdefault(within, line.partition("=")[2].strip().strip('"').replace("\\\\", "\\"))
    return found


def _text(file: Path) -> str:
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as opened:
                return os.fsdecode(opened.read(_MOST_BYTES)).replace("\0", "")
    return ""
