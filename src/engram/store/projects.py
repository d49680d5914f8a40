"""Projects, and the aliases by which they are recognised.

Each agent has its own register of them, so that a token can neither learn nor change how another agent knows its
projects. Agents still meet in one project, because its id is a hash of its strongest alias.
"""

import hashlib
from collections import defaultdict

from engram.domain.caller import Caller, ProjectRef
from engram.store.database import Connection, marks

COMMON = ""
"""The register of those who hold the store itself, whichever agent they act as."""


def registers_of(caller: Caller) -> tuple[str, ...]:
    return (COMMON, caller.agent) if caller.holds_store else (caller.agent,)


def find(db: Connection, caller: Caller, ref: ProjectRef) -> str:
    """The project's id. One that is not stored yet gets the id it would be stored under, so reading never writes."""
    found = (stored(db, namespace, ref) for namespace in registers_of(caller))
    return next(filter(None, found), None) or hashlib.sha256(_aliases(ref)[0].encode()).hexdigest()[:12]


def stored(db: Connection, namespace: str, ref: ProjectRef) -> str | None:
    by_name = "SELECT id FROM projects WHERE namespace = ? AND ? IN (name, id)"
    if not ref.aliases and (named := db.rows(by_name, [namespace, ref.name])):
        return str(named[0][0])
    ours = _aliases(ref)
    known: defaultdict[str, set[str]] = defaultdict(set)
    for project, alias in db.rows(
        "SELECT project, alias FROM project_aliases WHERE namespace = ? AND project IN"
        f" (SELECT project FROM project_aliases WHERE namespace = ? AND alias IN {marks(ours)}) ORDER BY project",
        [namespace, namespace, *ours],
    ):
        known[project].add(alias)
    for position, alias in enumerate(ours):
        for project, theirs in known.items():
            if alias in theirs and _is_same(ours, position, theirs):
                return project
    return None


def _is_same(ours: tuple[str, ...], position: int, theirs: set[str]) -> bool:
    """A weak alias counts unless a stronger one disagrees: folders get reused, and templates share a first commit."""
    their_sorts = {alias.partition(":")[0] for alias in theirs}
    disputed = any(alias.partition(":")[0] in their_sorts for alias in ours[:position])
    return not disputed or len(theirs.intersection(ours)) > 1


def register(db: Connection, caller: Caller, ref: ProjectRef) -> None:
    """Store the project if it is new, and any alias that it has gained."""
    project, name = find(db, caller, ref), ref.name
    for namespace in registers_of(caller):
        known = aliases_of(db, namespace, project)
        if not (known and known.issuperset(ref.aliases)):
            _add(db, namespace, project, name, _aliases(ref))
        name = name_of(db, namespace, project) or name


def absorb(db: Connection, source: str, target: str) -> None:
    """Make the source's names and aliases lead to the target, in every register."""
    for namespace, name in db.rows("SELECT namespace, name FROM projects WHERE id = ? ORDER BY namespace", [source]):
        aliases = (*aliases_of(db, namespace, source), f"name:{name}")
        db.run("DELETE FROM project_aliases WHERE namespace = ? AND project = ?", [namespace, source])
        db.run("DELETE FROM projects WHERE namespace = ? AND id = ?", [namespace, source])
        _add(db, namespace, target, name_of(db, COMMON, target) or name, aliases)


def name_of(db: Connection, namespace: str, project: str) -> str | None:
    rows = db.rows("SELECT name FROM projects WHERE namespace = ? AND id = ?", [namespace, project])
    return next((name for (name,) in rows), None)


def aliases_of(db: Connection, namespace: str, project: str) -> set[str]:
    rows = db.rows("SELECT alias FROM project_aliases WHERE namespace = ? AND project = ?", [namespace, project])
    return {alias for (alias,) in rows}


def _add(db: Connection, namespace: str, project: str, name: str, aliases: tuple[str, ...]) -> None:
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
