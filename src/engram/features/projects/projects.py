"""Listing projects, and merging two into one."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from engram.core.caller import ProjectRef
from engram.core.checkouts import LOCAL, worktree_at
from engram.core.checks import free_text, required_text
from engram.core.errors import Ambiguous, InvalidInput, NotFound
from engram.core.handoffs import worktree_of
from engram.core.kinds import Event
from engram.core.times import to_micros
from engram.db import feed, memories, projects
from engram.db.database import WHOLE_STORE, Connection, new_id
from engram.db.lapsed import lapsed
from engram.db.memories import LATEST, LIVE
from engram.db.schema import Table
from engram.db.view import GLOBAL, View, Where, new_epoch, next_revision
from engram.runtime import Context, every_holding, operation

_LATEST = 20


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
    worktrees: list[str]
    """Its checkouts that are known: the caller's own, else the one that was worked in last, and then the others."""


@operation(reads=True)
def list_projects(ctx: Context) -> list[Project]:
    """A token learns only of the projects that its own agent has written in, or whose shared memories it reads."""
    with ctx.read() as (db, view):
        known = _registered(ctx, db, view)
        sizes = _sizes(ctx, db, view, known)
        found = [_project(ctx, db, view, id_, registers, sizes.get(id_, 0)) for id_, registers in known.items()]
    return sorted(found, key=lambda each: each.name)


@operation(reads=True)
def place(ctx: Context, id: str | None = None) -> Place:
    """The project of `list_projects` with this id, or with "" none. By default the caller's, which may be unstored."""
    with ctx.read() as (db, view):
        id_, ref = view.project if id is None else free_text(id, "project"), ctx.caller.project
        registers = _registered(ctx, db, view, id_).get(id_)
        if id_ not in (view.project, GLOBAL) and not registers:
            raise NotFound("There is no such project. It may have been merged into another. Choose one again.")
        name = projects.name_of(db, registers[0], id_) if registers else None
        if id_ != view.project or (ref and name and name != ref.name):  # a folder may be called otherwise
            ref = projects.by_id(id_, name) if name else None
        own = [ctx.caller.worktree] if id_ in (view.project, GLOBAL) else []
        return Place(id_, ref, [each for each in dict.fromkeys([*own, *_worktrees(ctx, db, view, id_)]) if each])


@operation(reads=True)
def home_of(ctx: Context, id: str) -> str:
    """The id of a memory's project, or "" for a global one. Names do not tell, since each agent has its own."""
    with ctx.read() as (db, view):
        where = view.any_memory().also("m.id = ?", required_text(id, "id"))
        if not (found := db.column(f"SELECT m.project FROM memories m WHERE {where.sql}", where.parameters)):
            raise NotFound(f"There is no memory {id}. It may have been erased.")
    return str(found[0])


def _worktrees(ctx: Context, db: Connection, view: View, project: str) -> list[str | None]:
    """Those of the agent's latest sessions and of the handoffs that wait, the latest first; then the main checkouts."""
    sessions = (
        "SELECT last_at, worktree FROM session_progress WHERE namespace = ? AND project = ? ORDER BY 1 DESC LIMIT ?"
    )
    used = [tuple(row) for row in db.rows(sessions, [view.agent, project, _LATEST])]
    handoffs = Where("m.namespace = ? AND m.kind = 'handoff' AND m.project = ?", (view.agent, project))
    waiting = memories.select(db, handoffs.also(LIVE), memories.newest_first(ctx.now), _LATEST)
    used += [(to_micros(each.observed_at), worktree_of(each)) for each in waiting]
    aliases = {it for each in projects.registers_of(ctx.caller) for it in projects.aliases_of(db, each, project)}
    homes = [worktree_at(each) for each in sorted(aliases) if each.startswith("path:")]
    return [*(worktree for _, worktree in sorted(used, key=lambda each: -each[0])), *homes]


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


def _sizes(ctx: Context, db: Connection, view: View, ids: Collection[str]) -> dict[str, int]:
    """Of the live memories, as `stats` counts them."""
    ended = {it: seq for id_ in ids for it, seq in lapsed(db, replace(view, project=id_), ctx.now, ctx.zone).items()}
    live = view.any_memory().also(f"m.project <> '' AND {LIVE} AND NOT {replace(view, lapsed=ended).is_lapsed}")
    return dict(db.rows(f"SELECT m.project, count(*) FROM memories m WHERE {live.sql} GROUP BY 1", live.parameters))


def _project(ctx: Context, db: Connection, view: View, id_: str, namespaces: list[str], size: int) -> Project:
    own = [each for each in namespaces if ctx.caller.holds_store or each == view.agent]
    aliases = {alias for each in own for alias in projects.aliases_of(db, each, id_)}
    return Project(
        id=id_,
        name=projects.name_of(db, namespaces[0], id_) or id_,
        aliases=tuple(sorted(each for each in aliases if not each.startswith(("birth:", "first:", LOCAL)))),
        memories=size,
        current=id_ == view.project,
    )
