"""Projects, and the aliases by which they are recognised.

Each agent has its own register of them, so that a token can neither learn nor change how another agent knows its
projects. Agents still meet in one project, because its id is a hash of its strongest alias.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from engram.domain.caller import Caller, ProjectRef
from engram.domain.checkouts import LOCAL
from engram.store.database import Connection, marks
from engram.store.identities import Identity, Recognition

COMMON = ""
"""The register of those who hold the store itself, whichever agent they act as."""


def registers_of(caller: Caller) -> tuple[str, ...]:
    return (COMMON, caller.agent) if caller.holds_store else (caller.agent,)


def find(db: Connection, caller: Caller, ref: ProjectRef) -> str:
    """The project's id. One that is not stored yet gets the id it would be stored under, so reading never writes."""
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


def register(db: Connection, caller: Caller, ref: ProjectRef) -> None:
    """Store the project if it is new, and any alias that it has gained."""
    project, name, ours = find(db, caller, ref), ref.name, Identity(ref.aliases)
    for namespace in registers_of(caller):
        known = Identity(aliases_of(db, namespace, project))
        if not known.aliases:
            add(db, namespace, project, name, (*_aliases(ref), *(f"first:{each}" for each in ours.births)))
        elif not known.aliases >= ours.aliases or (known.remotes and not ours.remotes):
            if ours.births and ours.births == known.births and len(known.paths) == 1 and not known.names:
                # Its only checkout has left that remote, which may be a starter's that others will clone.
                drop_aliases(db, namespace, project, [f"remote:{each}" for each in known.remotes - ours.remotes])
            add(db, namespace, project, name, ref.aliases)
        name = name_of(db, namespace, project) or name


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
    rows = db.rows("SELECT name FROM projects WHERE namespace = ? AND id = ?", [namespace, project])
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
