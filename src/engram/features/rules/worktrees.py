"""What git shows of a checkout. It runs where the agent works, which may not be where the store is."""

from pathlib import Path

from engram.domain.corrections import Worktree
from engram.repo.git import git

_SECONDS, _MOST_FILES = 0.5, 2000
# Brackets make these patterns, which may match nothing.
_TRUNKS = ("--branches=mai[n]", "--branches=maste[r]", "--remotes=*/main", "--remotes=*/master")


def worktree_at(start: Path | None, folder: str) -> Worktree:
    if start is None:
        return Worktree()
    place = Path(folder[1:]).expanduser() if folder.startswith("/~/") else start / folder

    def lines(*arguments: str) -> list[str]:
        return (git(place, *arguments, seconds=_SECONDS) or "").splitlines()[:_MOST_FILES]

    if not (branch := lines("branch", "--show-current") or lines("rev-parse", "--short", "HEAD")):
        return Worktree()
    log = ("log", "--name-only", "--format=")
    return Worktree(
        branch=branch[0],
        changed=tuple(line[3:].strip('"') for line in lines("status", "--porcelain")),
        committed=tuple(filter(None, lines(*log, "-50", "HEAD", "--not", *_TRUNKS) or lines(*log, "-1"))),
    )
