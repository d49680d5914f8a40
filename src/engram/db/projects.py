"""Projects, and the aliases by which they are recognised.

Each agent has its own register of them, so that a token can neither learn nor change how another agent knows its
projects. Agents still meet in one project, because its id is a hash of its strongest alias.

Which stored project a checkout is. Its first commit never decides alone, since every copy of a template has it.

An alias is a `remote:`, a checkout's `birth:`, a `root:` commit or a `path:`. The store adds `first:`, the birth of
the checkout that the project began in, and `name:`, for a project that was named or merged by hand.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import PureWindowsPath

from engram.core.caller import Caller, ProjectRef
from engram.core.checkouts import LOCAL, aliases_at, folder_in
from engram.db.database import Connection, marks
from engram.db.holdings import Holding, Kept, declare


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


COMMON = ""
"""The register of those who hold the store itself, whichever agent they act as."""
_BY_ID = re.compile("id:([0-9a-f]{12})")


def by_id(id_: str, name: str) -> ProjectRef:
    """For someone who chose a stored project from a list, and has no checkout of it."""
    return ProjectRef(name, (f"id:{id_}",))


def _id_in(ref: ProjectRef) -> str | None:
    return found[1] if ref.aliases and (found := _BY_ID.fullmatch(ref.aliases[0])) else None


def registers_of(caller: Caller) -> tuple[str, ...]:
    return (COMMON, caller.agent) if caller.holds_store else (caller.agent,)


def find(db: Connection, caller: Caller, ref: ProjectRef) -> str:
    """The project's id. One that is not stored yet gets the id it would be stored under, so reading never writes."""
    if chosen := _id_in(ref):
        return chosen
    registers, births = registers_of(caller), {each for each in ref.aliases if each.startswith("birth:")}
    for namespace in registers:
        found = stored(db, namespace, ref, may_look=caller.holds_store)
        # The agent's own register may not have seen that this checkout left the project.
        if found and (namespace == registers[0] or not births & aliases_of(db, COMMON, found)):
            return found
    return free_id(db, registers, ref)


def free_id(db: Connection, registers: Sequence[str], ref: ProjectRef) -> str:
    seed = _aliases(ref)[0]
    while True:
        id_ = hashlib.sha256(seed.encode()).hexdigest()[:12]
        if not (ref.aliases and any(aliases_of(db, each, id_) for each in registers)):
            return id_
        seed = " ".join((id_, *ref.aliases))


def stored(db: Connection, namespace: str, ref: ProjectRef, *, may_look: bool = False) -> str | None:
    by_name = "SELECT id FROM projects WHERE namespace = ? AND ? IN (name, id)"
    if not ref.aliases and (named := db.rows(by_name, [namespace, ref.name])):
        return str(named[0][0])
    ours, name = Identity(ref.aliases), f"name:{ref.name}"
    wanted = [*ref.aliases, name, *(LOCAL + each for each in ours.births)]
    wanted += [f"birth:{each.removeprefix(LOCAL)}" for each in ref.aliases if each.startswith(LOCAL)]
    on_any_host = next((f"remote:%/{each.partition('/')[2]}".replace("\\", "_") for each in ours.remotes), "")
    known: defaultdict[str, set[str]] = defaultdict(set)
    for project, alias in db.rows(
        "SELECT project, alias FROM project_aliases WHERE namespace = ? AND project IN (SELECT project FROM"
        f" project_aliases WHERE namespace = ? AND (alias IN {marks(wanted)} OR alias LIKE ?)) ORDER BY project",
        [namespace, namespace, *wanted, on_any_host],
    ):
        known[project].add(alias)
    found = Recognition(ours, may_look).among({project: Identity(aliases) for project, aliases in known.items()})
    # A name is all there is to go by for a folder that is gone, or in no repository.
    is_nameable = not (ours.remotes or ours.births or ours.roots)
    by_hand = (project for project, aliases in known.items() if is_nameable and name in aliases)
    # An alias of a client's own devising counts as it stands.
    others = {each for each in ref.aliases if not each.startswith(("remote:", "birth:", "root:", "path:"))}
    return found or next((it for it, aliases in known.items() if others & aliases), None) or next(by_hand, None)


def register(db: Connection, caller: Caller, ref: ProjectRef) -> str:
    """Store the project if it is new, and any alias that it has gained. Returns its id."""
    project, ours = find(db, caller, ref), Identity(ref.aliases)
    for namespace in registers_of(caller):
        known = Identity(aliases_of(db, namespace, project))
        if _id_in(ref):  # an alias would keep the agent's own checkout from meeting the project later
            gained: tuple[str, ...] = ()
        elif not known.aliases:
            gained = (*_aliases(ref), *(f"first:{each}" for each in ours.births))
        elif not known.aliases >= ours.aliases or (known.remotes and not ours.remotes):
            if ours.births and ours.births == known.births and len(known.paths) == 1 and not known.names:
                # Its only checkout has left that remote, which may be a starter's that others will clone.
                drop_aliases(db, namespace, project, [f"remote:{each}" for each in known.remotes - ours.remotes])
            gained = ref.aliases
        else:
            continue
        common_name = name_of(db, COMMON, project) if caller.holds_store else None
        add(db, namespace, project, common_name or ref.name, gained)
    return project


def drop_aliases(db: Connection, namespace: str, project: str, aliases: Iterable[str]) -> None:
    sql = "DELETE FROM project_aliases WHERE namespace = ? AND project = ? AND alias = ?"
    db.run_many(sql, [(namespace, project, alias) for alias in aliases])


def absorb(db: Connection, source: str, target: str) -> None:
    """Make the source's names and aliases lead to the target, in every register."""
    for namespace, name in db.rows("SELECT namespace, name FROM projects WHERE id = ? ORDER BY namespace", [source]):
        aliases = (*aliases_of(db, namespace, source), f"name:{name}")
        db.run("DELETE FROM project_aliases WHERE namespace = ? AND project = ?", [namespace, source])
        db.run("DELETE FROM projects WHERE namespace = ? AND id = ?", [namespace, source])
        add(db, namespace, target, name_of(db, COMMON, target) or name, aliases)


def name_of(db: Connection, namespace: str, project: str) -> str | None:
    rows = db.rows("SELECT name FROM projects WHERE namespace = ? AND id = ?", [namespace, project]) if project else []
    return next((name for (name,) in rows), None)


def aliases_of(db: Connection, namespace: str, project: str) -> set[str]:
    rows = db.rows("SELECT alias FROM project_aliases WHERE namespace = ? AND project = ?", [namespace, project])
    return {alias for (alias,) in rows}


def add(db: Connection, namespace: str, project: str, name: str, aliases: tuple[str, ...]) -> None:
    db.run_many(
        "INSERT INTO projects (namespace, id, name) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        [(namespace, project, free) for free in (name, f"{name}-{project[:4]}", f"{name}-{project}")],
    )
    db.run_many(
        "INSERT INTO project_aliases (namespace, alias, project) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        [(namespace, alias, project) for alias in aliases],
    )


def _aliases(ref: ProjectRef) -> tuple[str, ...]:
    return ref.aliases or (f"name:{ref.name}",)


declare(
    Holding("projects", Kept.EXPORTED),
    Holding("project_aliases", Kept.EXPORTED, on_merge=lambda db, old, new, _: absorb(db, old, new)),
)
