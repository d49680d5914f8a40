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


@dataclass(frozen=True)
class Place:
    """A project, and what a caller needs to work in it."""

    id: str
    ref: ProjectRef | None
    worktree: str | None


@operation(reads=True)
def list_projects(ctx: Context) -> list[Project]:
    """A token learns only of the projects that its own agent has written in, or whose shared memories it reads."""
    with ctx.read() as (db, view):
        found = [_project(ctx, db, view, *each) for each in _registered(ctx, db, view).items()]
    return sorted(found, key=lambda each: each.name)


@operation(reads=True)
def place(ctx: Context, id: str | None = None) -> Place:
    """The project of `list_projects` with this id, by default the caller's own, which need not be stored yet."""
    with ctx.read() as (db, view):
        if id is None or id == view.project:
            return Place(view.project, ctx.caller.project, ctx.caller.worktree)
        if not (registers := _registered(ctx, db, view, required_text(id, "project")).get(id)):
            raise NotFound("There is no such project. It may have been merged into another. Choose one from the list.")
        return Place(id, projects.by_id(id, projects.name_of(db, registers[0], id) or id), None)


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


def _registered(ctx: Context, db: Connection, view: View, only: str | None = None) -> dict[str, list[str]]:
    """For each project that the caller may know of, the registers that have it, the common or its own one first."""
    where = Where("TRUE") if only is None else Where("p.id = ?", (only,))
    if not ctx.caller.holds_store:
        # A shared memory bears the name that its author has for the project.
        shared = view.any_memory().also("m.project = p.id AND m.author = p.namespace")
        known = f"(p.namespace = ? OR p.namespace <> '' AND EXISTS (SELECT 1 FROM memories m WHERE {shared.sql}))"
        where = where.also(known, view.agent, *shared.parameters)
    rows = db.rows(f"SELECT id, namespace FROM projects p WHERE {where.sql} ORDER BY 2", where.parameters)
    found: dict[str, list[str]] = {}
    for id_, namespace in sorted(rows, key=lambda row: row[1] not in (projects.COMMON, view.agent)):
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


def _project(ctx: Context, db: Connection, view: View, id_: str, namespaces: list[str]) -> Project:
    own = [each for each in namespaces if ctx.caller.holds_store or each == view.agent]
    aliases = {alias for each in own for alias in projects.aliases_of(db, each, id_)}
    return Project(
        id=id_,
        name=projects.name_of(db, namespaces[0], id_) or id_,
        aliases=tuple(sorted(each for each in aliases if not each.startswith(("birth:", "first:", LOCAL)))),
        memories=memories.count(db, view.any_memory().also(f"m.project = ? AND {LATEST}", id_)),
        current=id_ == view.project,
    )
