"""Listing projects, and merging two into one."""

from dataclasses import dataclass

from engram.core.caller import ProjectRef
from engram.core.checkouts import LOCAL
from engram.core.checks import required_text
from engram.core.errors import Ambiguous, InvalidInput, NotFound
from engram.core.kinds import Event
from engram.db import feed, memories, projects
from engram.db.database import WHOLE_STORE, Connection, new_id
from engram.db.memories import LATEST
from engram.db.schema import Table
from engram.db.view import View, Where, new_epoch, next_revision
from engram.runtime import Context, every_holding, operation


@dataclass(frozen=True, kw_only=True)
class Project:
    id: str
    name: str
    aliases: tuple[str, ...]
    memories: int
    current: bool


@operation(reads=True)
def list_projects(ctx: Context) -> list[Project]:
    """A token learns only of the projects that its own agent has written in."""
    with ctx.read() as (db, view):
        found = [_project(db, view, id_, namespaces) for id_, namespaces in _registered(ctx, db).items()]
    return sorted(found, key=lambda each: each.name)


@operation()
def merge_projects(ctx: Context, source: str, target: str) -> Project:
    """Move one project's memories and log into another, which is then found from the folders of both."""
    ctx.caller.require_store("Merging projects")
    with ctx.write(shared=[WHOLE_STORE]) as (db, _):
        old, new = _id_of(db, source), _id_of(db, target)
        if old == new:
            raise InvalidInput(f"{source} and {target} are one project already. Name two different ones.")
        merge(db, old, new, source)
    return next(each for each in list_projects(ctx) if each.id == new)


def merge(db: Connection, old: str, new: str, source: str) -> None:
    for namespace in db.column("SELECT name FROM namespaces ORDER BY name"):
        next_revision(db, namespace)
        new_epoch(db, namespace)
    # Both memories stay when their keys clash: the moved one gets a suffix.
    db.run(
        "UPDATE memories SET key = key || ? WHERE project = ? AND status <> 'superseded' AND EXISTS"
        f" (SELECT 1 FROM memories m WHERE m.namespace = memories.namespace AND m.key = memories.key"
        f" AND m.project = ? AND {LATEST})",
        [f"-{new_id(4)}", old, new],
    )
    moved = db.column("SELECT id FROM memories WHERE project = ? ORDER BY seq", [old])
    for holding in every_holding().values():
        if holding.on_merge:
            holding.on_merge(db, old, new, source)
        elif "project" in holding.table.columns:
            move_rows(db, holding.table, Where("project = ?", (old,)), new)
    feed.record(db, Event.UPDATED, moved)


def move_rows(db: Connection, table: Table, which: Where, new: str) -> None:
    """Where the new project has a row with the same key, that one stays."""
    if "project" in table.key:
        same = " AND ".join(f"twin.{name} = {table.name}.{name}" for name in table.key if name != "project")
        twin = f"SELECT 1 FROM {table.name} twin WHERE twin.project = ? AND {same or 'TRUE'}"
        db.run(f"DELETE FROM {table.name} WHERE {which.sql} AND EXISTS ({twin})", [*which.parameters, new])
    db.run(f"UPDATE {table.name} SET project = ? WHERE {which.sql}", [new, *which.parameters])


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
    found = tuple(db.column("SELECT DISTINCT id FROM projects WHERE ? IN (name, id)", [name]))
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
        memories=memories.count(db, view.any_memory().also(f"m.project = ? AND {LATEST}", id_)),
        current=id_ == view.project,
    )
