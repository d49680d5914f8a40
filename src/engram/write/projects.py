"""Listing and merging projects."""

from engram.domain.caller import ProjectRef
from engram.domain.checkouts import LOCAL
from engram.domain.checks import required_text
from engram.domain.errors import Ambiguous, InvalidInput, NotFound
from engram.domain.kinds import Event
from engram.domain.records import Project
from engram.runtime import Context
from engram.store import branches, feed, memories, projects, summaries
from engram.store.database import WHOLE_STORE, Connection, new_id
from engram.store.memories import CURRENT
from engram.store.view import View, new_epoch, next_revision


def list_projects(ctx: Context) -> list[Project]:
    """A token learns only of the projects that its own agent has written in."""
    with ctx.read() as (db, view):
        found = [_project(db, view, id_, namespaces) for id_, namespaces in _registered(ctx, db).items()]
    return sorted(found, key=lambda each: each.name)


def merge_projects(ctx: Context, source: str, target: str) -> Project:
    ctx.caller.require_store("Merging projects")
    with ctx.write(shared=[WHOLE_STORE]) as (db, _):
        old, new = _id_of(db, source), _id_of(db, target)
        if old == new:
            raise InvalidInput(f"{source} and {target} are one project already. Name two different ones.")
        merge(db, old, new, source)
    return next(each for each in list_projects(ctx) if each.id == new)


def merge(db: Connection, old: str, new: str, source: str) -> None:
    for (namespace,) in db.rows("SELECT name FROM namespaces ORDER BY name"):
        next_revision(db, namespace)
        new_epoch(db, namespace)
    # Both memories stay when their keys clash: the moved one gets a suffix.
    db.run(
        "UPDATE memories SET key = key || ? WHERE project = ? AND status <> 'superseded' AND EXISTS"
        f" (SELECT 1 FROM memories m WHERE m.namespace = memories.namespace AND m.key = memories.key"
        f" AND m.project = ? AND {CURRENT})",
        [f"-{new_id(4)}", old, new],
    )
    moved = [id_ for (id_,) in db.rows("SELECT id FROM memories WHERE project = ? ORDER BY seq", [old])]
    for table in ("memories", "turns", "inbox"):
        db.run(f"UPDATE {table} SET project = ? WHERE project = ?", [new, old])
    summaries.move_project(db, old, new)
    feed.record(db, Event.UPDATED, moved)
    branches.absorb(db, old, new, source)
    projects.absorb(db, old, new)


def _registered(ctx: Context, db: Connection) -> dict[str, list[str]]:
    """For each project that the caller may know of, the registers that have it, the common one first."""
    found: dict[str, list[str]] = {}
    condition, parameters = ("TRUE", []) if ctx.caller.holds_store else ("namespace = ?", [ctx.caller.agent])
    for id_, namespace in db.rows(f"SELECT id, namespace FROM projects WHERE {condition} ORDER BY 2", parameters):
        found.setdefault(id_, []).append(namespace)
    return found


def _id_of(db: Connection, name: str) -> str:
    if common := projects.stored(db, projects.COMMON, ProjectRef(required_text(name, "project"))):
        return common
    found = tuple(id_ for (id_,) in db.rows("SELECT DISTINCT id FROM projects WHERE ? IN (name, id)", [name]))
    if len(found) > 1:
        raise Ambiguous(f"Several projects are called {name!r}. Give one's id: {', '.join(found)}.", found)
    if not found:
        raise NotFound(f"There is no project {name!r}. `engram project list` shows them.")
    return str(found[0])


def _project(db: Connection, view: View, id_: str, namespaces: list[str]) -> Project:
    aliases = {alias for each in namespaces for alias in projects.aliases_of(db, each, id_)}
    return Project(
        id=id_,
        name=projects.name_of(db, namespaces[0], id_) or id_,
        aliases=tuple(sorted(each for each in aliases if not each.startswith(("birth:", "first:", LOCAL)))),
        memories=memories.count(db, view.any_memory().also(f"m.project = ? AND {CURRENT}", id_)),
        current=id_ == view.project,
    )
