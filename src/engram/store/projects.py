"""Projects, and the aliases by which they are recognised."""

import hashlib
from collections import defaultdict

from engram.domain.caller import ProjectRef
from engram.store.database import Connection, marks


def find(db: Connection, ref: ProjectRef) -> str:
    """The project's id. One that is not stored yet gets the id it would be stored under, so reading never writes."""
    return stored(db, ref) or hashlib.sha256(_aliases(ref)[0].encode()).hexdigest()[:12]


def stored(db: Connection, ref: ProjectRef) -> str | None:
    if not ref.aliases and (named := db.rows("SELECT id FROM projects WHERE ? IN (name, id)", [ref.name])):
        return str(named[0][0])
    ours = _aliases(ref)
    known: defaultdict[str, set[str]] = defaultdict(set)
    for project, alias in db.rows(
        "SELECT project, alias FROM project_aliases"
        f" WHERE project IN (SELECT project FROM project_aliases WHERE alias IN {marks(ours)}) ORDER BY project",
        ours,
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


def is_registered(db: Connection, ref: ProjectRef, project: str) -> bool:
    rows = db.rows("SELECT alias FROM project_aliases WHERE project = ?", [project])
    return bool(rows) and {alias for (alias,) in rows}.issuperset(ref.aliases)


def register(db: Connection, ref: ProjectRef) -> None:
    """Store the project if it is new, and any alias that it has gained."""
    project = find(db, ref)
    if is_registered(db, ref, project):
        return
    for name in (ref.name, f"{ref.name}-{project[:4]}", f"{ref.name}-{project}"):
        db.run("INSERT INTO projects (id, name) VALUES (?, ?) ON CONFLICT DO NOTHING", [project, name])
    _add_aliases(db, project, _aliases(ref))


def absorb(db: Connection, source: str, target: str) -> None:
    """Make the source's name and aliases lead to the target."""
    aliases = [alias for (alias,) in db.rows("SELECT alias FROM project_aliases WHERE project = ?", [source])]
    _add_aliases(db, target, (*aliases, f"name:{name_of(db, source)}"))
    db.run("DELETE FROM project_aliases WHERE project = ?", [source])
    db.run("DELETE FROM projects WHERE id = ?", [source])


def name_of(db: Connection, project: str) -> str | None:
    return next((name for (name,) in db.rows("SELECT name FROM projects WHERE id = ?", [project])), None)


def _add_aliases(db: Connection, project: str, aliases: tuple[str, ...]) -> None:
    db.run_many(
        "INSERT INTO project_aliases (alias, project) VALUES (?, ?) ON CONFLICT DO NOTHING",
        [(alias, project) for alias in aliases],
    )


def _aliases(ref: ProjectRef) -> tuple[str, ...]:
    return ref.aliases or (f"name:{ref.name}",)
