"""Recognising a project from any of its folders."""

import platform
import re
from collections.abc import Mapping
from pathlib import Path

from engram.domain.caller import ProjectRef
from engram.repo.git import git

_URL = re.compile(r"[a-z+]+://(?:[^/]*@)?+(?P<host>[^/:]++)(?::\d*)?/++(?P<path>[^?#]+)", re.IGNORECASE)
_SCP_STYLE = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:]{2,}):(?!//)/?(?P<path>.+)")


def detect_project(folder: Path, named_folders: Mapping[str, str]) -> ProjectRef | None:
    """The project of a folder: one that the user's settings name, else its git repository."""
    folder = folder.resolve()
    named = {Path(path).expanduser().resolve(): name for path, name in named_folders.items()}
    if name := next((named[each] for each in (folder, *folder.parents) if each in named), None):
        return ProjectRef(name)
    found = git(folder, "rev-parse", "--is-shallow-repository", "--git-common-dir")
    if not found:
        return None
    shallow, _, common = found.partition("\n")
    # The common folder is the same for every worktree.
    home = (folder / common).resolve()
    home = home.parent if home.name == ".git" else home
    remote = _remote(folder)
    # A shallow clone's oldest commit is not the project's first.
    root = None if shallow == "true" else git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    aliases = {"remote": remote, "root": root, "path": f"{platform.node()}:{home}"}
    return ProjectRef(
        (remote.rpartition("/")[2] if remote else home.name.removesuffix(".git")) or "project",
        tuple(f"{sort}:{value}" for sort, value in aliases.items() if value),
    )


def _remote(folder: Path) -> str | None:
    """The main remote as host/path: the same over SSH and HTTPS, and without credentials."""
    listed = git(folder, "config", "--local", "--get-regexp", r"^remote\..*\.url$") or ""
    urls = dict(line.partition(" ")[::2] for line in listed.splitlines())
    url = urls.get("remote.origin.url") or next(iter(urls.values()), "")
    if not (match := _URL.match(url) or _SCP_STYLE.match(url)):
        return None
    return f"{match['host']}/{match['path'].rstrip('/').removesuffix('.git')}".lower()
