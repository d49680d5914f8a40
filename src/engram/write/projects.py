"""Listing and merging projects."""

from engram.domain.caller import ProjectRef
from engram.domain.checks import required_text
from engram.domain.errors import InvalidInput, NotAllowed, NotFound
from engram.domain.kinds import Event, Origin
from engram.domain.records import Project
from engram.runtime import Context
from engram.store import feed, memories, projects
from engram.store.database import WHOLE_STORE, Connection, new_id
from engram.store.memories import CURRENT
from engram.store.view import View, new_epoch, next_revision


def list_projects(ctx: Context) -> list[Project]:
    with ctx.read() as (db, view):
        found = [_project(db, view, id_) for (id_,) in db.rows("SELECT id FROM projects ORDER BY name")]
    # A token learns only of projects in which it can read something.
    return [each for each in found if ctx.caller.reads is None or each.memories]


def merge_projects(ctx: Context, source: str, target: str) -> Project:
    if ctx.caller.writes is not None or ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Merging projects changes every agent's memories. Run it where the store is.")
    with ctx.write(shared=[WHOLE_STORE]) as (db, _):
        old, new = _id_of(db, source), _id_of(db, target)
        if old == new:
            raise InvalidInput(f"{source} and {target} are one project already. Name two different ones.")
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
        feed.record(db, Event.UPDATED, moved)
        projects.absorb(db, old, new)
    return next(each for each in list_projects(ctx) if each.id == new)


def _id_of(db: Connection, name: str) -> str:
    if found := projects.stored(db, ProjectRef(required_text(name, "project"))):
        return found
    raise NotFound(f"There is no project {name!r}. `engram project list` shows them.")


def _project(db: Connection, view: View, id_: str) -> Project:
    aliases = db.rows("SELECT alias FROM project_aliases WHERE project = ? ORDER BY alias", [id_])
    return Project(
        id=id_,
        name=projects.name_of(db, id_) or id_,
        aliases=tuple(alias for (alias,) in aliases),
        memories=memories.count(db, view.any_memory().also(f"m.project = ? AND {CURRENT}", id_)),
        current=id_ == view.project,
    )
