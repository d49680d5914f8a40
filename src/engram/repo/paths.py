"""Whether a path is in a working tree or a commit, and if not, what became of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from engram.domain.anchors import Anchor, AnchorState, Mark
from engram.repo.checkout import PLAIN_DIFF, Checkout

_DEPARTURES = ("--find-renames", "--diff-filter=RD", "--name-status", "-z", *PLAIN_DIFF)


class _Endings:
    """Files and folders by how their paths end, since notes often leave out the leading folders."""

    def __init__(self, files: Iterable[str]) -> None:
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for file in files:
            path = file
            while path and path not in (known := self._by_name[path.rpartition("/")[2]]):
                known.add(path)
                path = path.rpartition("/")[0]

    def matching(self, name: str) -> list[str]:
        found = self._by_name.get(name.rpartition("/")[2], set())
        return [name] if name in found else [path for path in found if path.endswith(f"/{name}")]


class Paths:
    """Those of `commit`, or with None, of the working tree."""

    def __init__(self, checkout: Checkout, commit: str | None) -> None:
        self._checkout, self._commit = checkout, commit

    def mark(self, anchor: Anchor) -> Mark:
        name = anchor.name.rstrip("/")
        if self.holds(name):
            return Mark(anchor.sort, anchor.name, AnchorState.PRESENT)
        former = self._former.matching(name)
        if len(former) != 1:  # never here, or there is no telling which one is meant
            return Mark(anchor.sort, anchor.name, AnchorState.NOT_CHECKABLE)
        target = self._file_now(former[0]) or self._folder_now(former[0])
        return Mark(anchor.sort, anchor.name, AnchorState.MOVED if target else AnchorState.GONE, target)

    def holds(self, name: str) -> bool:
        if self._commit:
            return bool(self._current.matching(name))
        return any(map(self._checkout.has, (name, *self._current.matching(name))))

    def _file_now(self, path: str) -> str | None:
        seen = {path}
        while (target := self._departures.get(path)) and target not in seen:
            if self.holds(target):
                return target
            seen.add(path := target)
        return None

    def _folder_now(self, folder: str) -> str | None:
        """Where most of the files that survive it went."""
        targets = []
        for path in self._departures:
            if path.startswith(f"{folder}/") and (now := self._file_now(path)):
                rest = path.removeprefix(folder)
                targets.append(now.removesuffix(rest) if now.endswith(rest) else now.rpartition("/")[0] or ".")
        return f"{max(sorted(set(targets)), key=targets.count)}/" if targets else None

    @cached_property
    def _current(self) -> _Endings:
        if self._commit:
            return _Endings(self._checkout.read("ls-tree", "-r", "-z", "--name-only", self._commit).split("\0"))
        return _Endings([*self._listed("--cached"), *self._untracked])

    @cached_property
    def _former(self) -> _Endings:
        return _Endings(self._departures)

    @cached_property
    def _untracked(self) -> list[str]:
        return self._listed("--others", "--exclude-standard")

    @cached_property
    def _departures(self) -> dict[str, str | None]:
        """Each path's latest rename, or None for its deletion."""
        read, tip = self._checkout.read, self._commit or self._checkout.head
        if not tip:
            return {}
        history = read("log", "--format=", f"--max-count={self._checkout.settings.commits}", *_DEPARTURES, tip, "--")
        newest_first = list(_changes(history))
        if not self._commit:
            staged = read("diff-index", "--cached", *_DEPARTURES, tip, "--")
            newest_first = [*self._unstaged(), *_changes(staged), *newest_first]
        return dict(reversed(newest_first))

    def _unstaged(self) -> Iterator[tuple[str, str | None]]:
        """A file that was moved without git is known by its name."""
        untracked = _Endings(self._untracked)
        for path in self._listed("--deleted"):
            namesakes = untracked.matching(path.rpartition("/")[2])
            yield path, namesakes[0] if len(namesakes) == 1 else None

    def _listed(self, *which: str) -> list[str]:
        return [path for path in self._checkout.read("ls-files", "-z", *which).split("\0") if path]


def _changes(output: str) -> Iterator[tuple[str, str | None]]:
    fields = iter(output.split("\0"))
    for status in fields:
        if path := next(fields, ""):
            yield path, next(fields, None) if status.strip().startswith("R") else None
