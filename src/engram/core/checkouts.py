"""Which project and worktree a folder belongs to.

The checkout's own files are read where they suffice, since git is slow and refuses a repository that another user owns.
"""

import hashlib
import os
import platform
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from engram.core import plain_files
from engram.core.caller import ProjectRef
from engram.core.checks import storable

LOCAL = "remote:local/"
"""Starts the remote of a clone whose origin is a folder with no remote of its own. That folder's birth follows."""
_URL = re.compile(r"[a-z+]+://(?:[^/]*@)?+(?P<host>[^/:]++)(?::\d*)?/++(?P<path>[^?#]+)", re.IGNORECASE)
_SCP_STYLE = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:]{2,}):(?!//)/?(?P<path>.+)")
_SECTION = re.compile(r'\[(\w++)(?:\s++"([^"]*+)")?')
_MOST_BYTES = 1_000_000
_MOST_CLONES_OF_CLONES = 4
_TIMEOUT_SECONDS = 5
# Set inside git's own hooks; they would point every call at that repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
# A partial clone would fetch what it lacks. Unlike protocol.allow, this outranks the user's protocol.NAME.allow.
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
# No helper program, and output that the user's settings do not reshape.
_SETTINGS = (
    *("core.fsmonitor=false", "log.showSignature=false"),
    *("core.quotePath=false", "color.ui=false", "grep.lineNumber=false", "grep.column=false"),
)
UNPLACED = ProjectRef("unplaced")
"""For what was said in a folder of which nothing is known."""
_SIGNS_OF_CODE = (
    *(".hg", ".svn", ".jj", "pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml", "go.mod"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "Gemfile", "composer.json", "mix.exs", "CMakeLists.txt"),
    *("Package.swift", "pubspec.yaml", "deno.json", "Makefile", "Dockerfile"),
)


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
    folder = re.sub(r"^/(?=[A-Za-z]:)", "", folder)  # file:///C:/...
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
    """Not by `os.fsdecode`, which on Windows refuses the bytes of a legacy code page."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(_MOST_BYTES).decode(sys.getfilesystemencoding(), "surrogateescape").replace("\0", "")
    return ""


def git(
    folder: Path, *arguments: str, feed: str = "", seconds: float = _TIMEOUT_SECONDS, fine: tuple[int, ...] = (0,)
) -> str | None:
    """The command's output, or None if it failed, git is missing or the folder is no repository.

    `feed` is its standard input, and `fine` the exit codes that are no failure.
    """
    if not (program := plain_files.program("git")):
        return None
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTS} | _NO_FETCH
    try:
        done = subprocess.run(
            [program, "--no-optional-locks", *(part for each in _SETTINGS for part in ("-c", each)), *arguments],
            cwd=folder,
            env=environment,
            input=feed.encode(errors="replace"),
            capture_output=True,
            timeout=seconds,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").rstrip("\n") if done.returncode in fine else None


def worktree_of(folder: str | os.PathLike[str]) -> str | None:
    """The top folder's name and a hash of where it is, as NAME@HASH. Outside git, the folder stands for itself."""
    try:
        start = Path(os.path.realpath(folder))
    except (OSError, ValueError):
        return None
    top = next((each for each in (start, *start.parents) if os.path.lexists(each / ".git")), start)
    return _worktree(top.name, f"{platform.node()}:{top}")


def worktree_at(alias: str) -> str:
    """The same for the folder of a `path:` alias, on whichever machine that is."""
    place = alias.removeprefix("path:")
    return _worktree(PureWindowsPath(place.partition(":")[2]).name, place)


def _worktree(name: str, place: str) -> str:
    digest = hashlib.blake2b(os.fsencode(place), digest_size=5).hexdigest()
    return f"{os.fsencode(name).decode(errors='replace')[:60]}@{digest}"


def detect_project(folder: Path, named_folders: Mapping[str, str]) -> ProjectRef | None:
    """The project of a folder: one that the user's settings name, else its git repository.

    None says that the folder is there, and in no project. One that is gone stands for itself.
    """
    if not folder.is_absolute():  # as on another sort of machine
        return _on_its_own(folder)
    folder = Path(os.path.realpath(folder))
    named = {Path(path).expanduser().resolve(): name for path, name in named_folders.items()}
    if name := next((named[each] for each in (folder, *folder.parents) if each in named), None):
        return ProjectRef(name)
    if top := top_of(folder):
        return _repository(top)
    return None if os.path.isdir(folder) else _on_its_own(folder)  # noqa: PTH112


def project_of_work(folder: Path, named_folders: Mapping[str, str]) -> ProjectRef | None:
    """For a person's or a coding client's folder, where code that is not in git yet is a project too."""
    if found := detect_project(folder, named_folders):
        return found
    folder, home = Path(os.path.realpath(folder)), Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    above = (each for each in (folder, *folder.parents) if len(each.parts) > 1 and not home.is_relative_to(each))
    with_code = [each for each in above if any(os.path.lexists(each / name) for name in _SIGNS_OF_CODE)]
    return _on_its_own(with_code[-1]) if with_code else None


def _repository(top: Path) -> ProjectRef:
    home, own = home_of(top), aliases_at(home_of(top))
    remote = next((each for each in own if each.startswith("remote:") and not each.startswith(LOCAL)), "")
    # A shallow clone's oldest commit is not the project's first.
    is_shallow = os.path.lexists(home / ".git/shallow") or os.path.lexists(home / "shallow")
    root = None if is_shallow else git(top, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    name = remote.rpartition("/")[2] or home.name.removesuffix(".git") or "project"
    return ProjectRef(
        storable(name), tuple(map(storable, (*own, *([f"root:{root}"] if root else []), path_alias(home))))
    )


def _on_its_own(folder: Path) -> ProjectRef:
    name = storable(PureWindowsPath(folder).name[:100]).strip()  # which reads either sort of separator
    return ProjectRef(name, (storable(path_alias(folder))[:500],)) if name else UNPLACED
