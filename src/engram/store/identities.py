"""Which stored project a checkout is. Its first commit never decides alone, since every copy of a template has it.

An alias is a `remote:`, a checkout's `birth:`, a `root:` commit or a `path:`. The store adds `first:`, the birth of the
checkout that the project began in, and `name:`, for a project that was named or merged by hand.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import PureWindowsPath

from engram.domain.checkouts import LOCAL, aliases_at, folder_in


class Identity:
    """The aliases of a checkout or of a project, by their sort."""

    def __init__(self, aliases: Iterable[str]) -> None:
        self.aliases = set(aliases)
        self.remotes, self.births, self.roots, self.paths, self.firsts, self.names = (
            {each.removeprefix(sort) for each in self.aliases if each.startswith(sort)}
            for sort in ("remote:", "birth:", "root:", "path:", "first:", "name:")
        )

    def shares_a_remote(self, other: "Identity") -> bool:
        """Or one was cloned from the other."""
        has_one_history = bool(self.roots & other.roots)
        return bool(self._links() & other._links() - {LOCAL + each for each in self.births & other.births}) or any(
            _is_one_remote(*pair, has_one_history) for pair in product(self.remotes, other.remotes)
        )

    def _links(self) -> set[str]:
        return {f"remote:{each}" for each in self.remotes} | {LOCAL + each for each in self.births}


@dataclass(frozen=True)
class Recognition:
    ours: Identity
    may_look: bool
    """Whether the caller is on this machine, so that a project's other folders can be looked at."""

    def among(self, projects: Mapping[str, Identity]) -> str | None:
        tests = (self.ours.shares_a_remote, self._is_checkout_of, self._is_clone_of, self._was_moved_from)
        # Where two have its remote, a checkout keeps to the one that it has written in.
        ordered = sorted(projects.items(), key=lambda each: not self.ours.births & each[1].births)
        return next((id_ for test in tests for id_, theirs in ordered if test(theirs)), None)

    def _is_checkout_of(self, theirs: Identity) -> bool:
        ours = self.ours
        if ours.births & theirs.births:
            return not self._has_left(theirs)
        if not ours.paths & theirs.paths:
            return False
        if ours.births and theirs.births:  # the folder was made anew: from a backup, or for something else
            return bool(ours.roots & theirs.roots) and not theirs.remotes
        is_disputed = (ours.roots and theirs.roots) or (ours.remotes and theirs.remotes)
        return bool(ours.roots & theirs.roots) or not is_disputed

    def _has_left(self, theirs: Identity) -> bool:
        """A later clone that gives up the project's remote is a fork. The first checkout takes the project along."""
        is_later = theirs.firsts and not self.ours.births & theirs.firsts
        is_tied = theirs.remotes and not theirs.names and not self.ours.shares_a_remote(theirs)
        return bool(is_later and is_tied) and not all(map(self._is_gone, theirs.paths - self.ours.paths))

    def _is_clone_of(self, theirs: Identity) -> bool:
        """The project may have got its remote since it was last written to."""
        if not (self.may_look and self.ours.remotes):
            return False
        folders = filter(None, (folder_in(f"path:{each}") for each in theirs.paths - self.ours.paths))
        as_they_are = (Identity(aliases_at(folder)) for folder in folders)
        return any(
            self.ours.shares_a_remote(each) for each in as_they_are if not theirs.firsts or each.births & theirs.firsts
        )

    def _was_moved_from(self, theirs: Identity) -> bool:
        """To another disk or machine under the same name, or before births were recorded."""
        if theirs.remotes or not self.ours.roots & theirs.roots:
            return False
        machines = {each.partition(":")[0] for each in self.ours.paths}
        near = [each for each in theirs.paths if each.partition(":")[0] in machines]
        names = [{PureWindowsPath(each).name for each in side.paths} for side in (self.ours, theirs)]
        return all(map(self._is_gone, near)) and bool(names[0] & names[1] or (near and not theirs.births))

    def _is_gone(self, path: str) -> bool:
        return self.may_look and (folder := folder_in(f"path:{path}")) is not None and not os.path.lexists(folder)


def _is_one_remote(one: str, other: str, has_one_history: bool) -> bool:
    """Hosts have SSH aliases, such as github-work, github.com-work or gh, and the path stays the same."""
    (host, _, path), (alias, _, its_path) = (each.partition("/") for each in sorted((one, other), key=_is_alias))
    if path != its_path or "." not in host:
        return False
    if f".{host}".endswith(f".{alias}") or alias.endswith(f".{host}"):
        return has_one_history or "ssh" in (host.partition(".")[0], alias.partition(".")[0])
    return _is_alias(alias) and "/" in path and (has_one_history or host.split(".")[-2] in alias)


def _is_alias(remote: str) -> bool:
    """No real host lacks a dot, or has anything but letters or digits after its last."""
    _, dot, ending = remote.partition("/")[0].rpartition(".")
    return not dot or not ending.isalnum() or ending in ("work", "personal", "private")
