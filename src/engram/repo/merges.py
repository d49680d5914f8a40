"""Whether a branch's work has reached the default branch. A branch's name is only compared, never given to git."""

import re
from functools import cached_property
from itertools import pairwise

from engram.repo.checkout import PLAIN_DIFF, Checkout

_MERGED = re.compile(
    r"Merge (?:remote-tracking )?branch '(?:origin/)?([^']+)'|Merge pull request #\d+ from [^/ ]+/(\S+)"
    r"|Merged in (\S+)|merge (?:origin/)?(\S+): "
)
_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")


class Merges:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._most = f"--max-count={checkout.settings.commits}"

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
        """Where a deleted branch stood when this checkout last left it."""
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
