"""One working tree of a repository, only ever read."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from engram.domain.plain_files import stamp
from engram.domain.settings import VerifySettings
from engram.repo.git import git
from engram.text.anchors import is_outside

PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color")
_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_PER_SECOND = 100


def root_of(folder: Path) -> Path | None:
    """The top of the working tree that holds the folder. It starts no process."""
    folder = Path(os.path.realpath(folder))
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def activity(root: Path) -> str:
    """Changes with a commit, a switch, a merge or a fetch in this working tree. It starts no process."""
    home = root / ".git"
    with suppress(OSError, ValueError):  # in a linked worktree, .git is a file that says where
        home = root / home.read_text("utf-8").removeprefix("gitdir:").strip()
    return " ".join(stamp(str(home / name)) for name in ("HEAD", "logs/HEAD", "FETCH_HEAD"))


def inside(root: Path, name: str) -> Path | None:
    """The path with this name, unless it or a link on the way leads out of the working tree."""
    if is_outside(name) or "\0" in name:
        return None
    path = Path(os.path.realpath(root / name))
    return path if path.is_relative_to(root) else None


class Checkout:
    """Remembers what git said, so make a new one for each check."""

    def __init__(self, root: Path, settings: VerifySettings) -> None:
        self.root, self.settings = root, settings
        self.failures = 0

    def read(self, *arguments: str, feed: str = "") -> str:
        """Empty, and counted in `failures`, if git could not answer. Exit code 1 is git's plain "no"."""
        output = git(self.root, *arguments, feed=feed, seconds=self.settings.git_seconds, fine=(0, 1))
        self.failures += output is None
        return output or ""

    def has(self, name: str) -> bool:
        return (path := inside(self.root, name)) is not None and os.path.exists(path)  # noqa: PTH110

    def is_ancestor(self, commit: str, of: str) -> bool:
        return git(self.root, "merge-base", "--is-ancestor", commit, of) is not None

    @cached_property
    def head(self) -> str | None:
        return git(self.root, "rev-parse", "--quiet", "--verify", "HEAD")

    @cached_property
    def is_shallow(self) -> bool:
        return self.read("rev-parse", "--is-shallow-repository") == "true"

    @cached_property
    def refs(self) -> dict[str, str]:
        """The commit of each local and remote branch, by its full name."""
        listed = self.read("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes")
        return dict(line.partition(" ")[::2] for line in listed.splitlines())

    @cached_property
    def default_branch(self) -> str | None:
        """The one that origin names, else one with a usual name, else the only one."""
        named = git(self.root, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or ""
        local = [ref.removeprefix("refs/heads/") for ref in self.refs if ref.startswith("refs/heads/")]
        names = (named.removeprefix("refs/remotes/origin/"), *_USUAL_DEFAULTS, *(local if len(local) == 1 else ()))
        return next((name for name in names if self.tips(name)), None)

    @cached_property
    def default_commit(self) -> str | None:
        """The local branch's, unless it lags behind origin's."""
        if not self.default_branch:
            return None
        local, *remote = self.tips(self.default_branch)
        return remote[0] if remote and self.is_ancestor(local, remote[0]) else local

    @cached_property
    def progress(self) -> int:
        """Grows with each commit on the default branch: its time, then its place among those of the same second."""
        if not self.default_commit:
            return 0
        times = self.read("log", "--format=%ct", f"--max-count={_PER_SECOND - 1}", self.default_commit, "--").split()
        return int(times[0]) * _PER_SECOND + times.count(times[0]) if times else 0

    def tips(self, branch: str) -> list[str]:
        refs = (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}", f"refs/remotes/{branch}")
        return list(dict.fromkeys(self.refs[ref] for ref in refs if ref in self.refs))
