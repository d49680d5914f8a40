"""One working tree, only ever read, and whether a branch's work has reached the default branch.

A branch's name is only compared, never given to git.
"""

import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from engram.core.checkouts import git
from engram.core.plain_files import stamp
from engram.language.paths import is_outside

PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color")
_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_PER_SECOND = 100
MOST_COMMITS = 2000  # how far back the history is searched for what is missing
_MERGED = re.compile(
    r"Merge (?:remote-tracking )?branch '(?:origin/)?([^']+)'|Merge pull request #\d+ from [^/ ]+/(\S+)"
    r"|Merged in (\S+)|merge (?:origin/)?(\S+): "
)
_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")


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

    def __init__(self, root: Path, git_seconds: float) -> None:
        self.root, self._git_seconds = root, git_seconds
        self.failures = 0

    def read(self, *arguments: str, feed: str = "") -> str:
        """Empty, and counted in `failures`, if git could not answer. Exit code 1 is git's plain "no"."""
        output = git(self.root, *arguments, feed=feed, seconds=self._git_seconds, fine=(0, 1))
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


class Merges:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._most = f"--max-count={MOST_COMMITS}"

    def include(self, branch: str) -> bool:
        checkout = self._checkout
        if not (default := checkout.default_commit) or branch == checkout.default_branch:
            return False
        if tips := checkout.tips(branch):
            return all(self._has_landed(branch, tip, default) for tip in tips)
        if branch in self._named_in_merges:
            return True
        return (tip := self._last_seen(branch)) is not None and self._has_landed(branch, tip, default)

    def _has_landed(self, branch: str, tip: str, default: str) -> bool:
        if not self._checkout.is_ancestor(tip, default):
            return self._was_rewritten(tip, default)
        # A branch that has no commits of its own yet is an ancestor too.
        return branch in self._named_in_merges or tip in self._merged_tips or tip in self._committed_on(branch)

    def _was_rewritten(self, tip: str, default: str) -> bool:
        """Squashed or rebased: the same changes are there in other commits."""
        read = self._checkout.read
        if not (base := read("merge-base", tip, default)):
            return False
        landed = self._patch_ids("log", "--patch", "--format=commit %H", self._most, f"{base}..{default}")
        whole = self._patch_ids("diff-tree", "--patch", "--find-renames", base, tip)
        each = self._patch_ids("log", "--patch", "--format=commit %H", f"{base}..{tip}")
        return any(ids and ids <= landed for ids in (whole, each))

    def _patch_ids(self, *command: str) -> set[str]:
        patch = self._checkout.read(*command, "--unified=0", "--src-prefix=a/", "--dst-prefix=b/", *PLAIN_DIFF, "--")
        return {line.split()[0] for line in self._checkout.read("patch-id", "--stable", feed=f"{patch}\n").splitlines()}

    def _last_seen(self, branch: str) -> str | None:
        """Where a deleted branch stood when this checkout last left it. One never checked out here cannot be told."""
        for (_, action), (before, _) in pairwise(self._visits):
            if (switch := _SWITCH.fullmatch(action)) and switch[1] == branch:
                return before
        return None

    def _committed_on(self, branch: str) -> set[str]:
        refs = [ref for ref in self._checkout.refs if ref == f"refs/heads/{branch}"]
        entries, here = [entry for ref in refs for entry in self._reflog(ref)], None
        for commit, action in reversed(self._visits):
            here = switch[2] if (switch := _SWITCH.fullmatch(action)) else here
            if here == branch:
                entries.append((commit, action))
        own = {commit for commit, action in entries if action.startswith(("commit", "cherry-pick"))}
        return own | {commit for commit, action in entries if own and action.startswith("rebase")}

    @cached_property
    def _visits(self) -> list[tuple[str, str]]:
        return self._reflog("HEAD") if self._checkout.head else []

    @cached_property
    def _merge_commits(self) -> list[tuple[str, str]]:
        """The parents and subject of each merge into the default branch."""
        default = str(self._checkout.default_commit)
        return self._log("--merges", "--first-parent", "--format=%P%x00%s", default)

    @cached_property
    def _merged_tips(self) -> set[str]:
        return {tip for parents, _ in self._merge_commits for tip in parents.split()[1:]}

    @cached_property
    def _named_in_merges(self) -> set[str]:
        ref = f"refs/heads/{self._checkout.default_branch}"
        entries = [*self._merge_commits, *(self._reflog(ref) if ref in self._checkout.refs else ())]
        return {name for _, text in entries if (match := _MERGED.match(text)) for name in match.groups() if name}

    def _reflog(self, ref: str) -> list[tuple[str, str]]:
        return self._log("--walk-reflogs", "--format=%H%x00%gs", ref)

    def _log(self, *arguments: str) -> list[tuple[str, str]]:
        lines = self._checkout.read("log", self._most, *arguments, "--").splitlines()
        return [line.partition("\0")[::2] for line in lines]
