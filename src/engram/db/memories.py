"""Reading and writing the rows of memories."""

import hashlib
import json
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from typing import Any

from engram.core.errors import NotFound
from engram.core.fields import COLUMNS, TEXTS
from engram.core.kinds import Event, Kind, Layer, Origin, Scope, Status
from engram.core.records import Memory, made
from engram.core.times import from_micros, to_micros
from engram.db import entities, feed, placements
from engram.db.database import Connection, Row, decoded, marks
from engram.db.holdings import Holding, Kept, Words, declare
from engram.db.view import View, Where, new_epoch
from engram.language.shape import canonical

LATEST = "m.status <> 'superseded'"
"""The latest version, even if it is resolved or archived. It is the one that holds its key."""
LIVE = "m.status IN ('open', 'stale')"
"""What agents are told unasked, and `stats` counts. `list` and `recall` give the resolved too."""
_LISTED = ", ".join(f'"{name}"' for name in COLUMNS)
# How the columns are read that do not come from the database as they are.
_DECODERS: dict[type, Callable[[Any], Any]] = {datetime: from_micros, dict: json.loads}
_DECODERS |= {sort: {each.value: each for each in sort}.__getitem__ for sort in (Kind, Layer, Origin, Status)}
_READERS = {name: _DECODERS.get(sort, sort) for name, sort in COLUMNS.items() if sort not in (str, int, float)}
_SELECT = (
    "SELECT m.seq,"
    " coalesce((SELECT name FROM projects WHERE namespace = m.author AND id = m.project), nullif(m.project, '')), "
    + ", ".join(f'm."{name}"' for name in COLUMNS)
    + " FROM memories m"
)
# In one query, since a habit gets a new version in many a session.
_END_OF_CHAIN = (
    "WITH RECURSIVE later (id, successor) AS (SELECT id, superseded_by FROM memories WHERE id = ?"
    " UNION SELECT n.id, n.superseded_by FROM later l JOIN memories n ON n.id = l.successor)"
    " SELECT l.id FROM later l WHERE NOT EXISTS (SELECT 1 FROM memories n WHERE n.id = l.successor)"
)


def digest(text: str) -> str:
    """Equal for exact repeats."""
    return hashlib.blake2b(canonical(text).encode(), digest_size=12).hexdigest()


def select(db: Connection, where: Where, order: str = "m.seq", limit: int | None = None) -> list[Memory]:
    return list(numbered(db, where, order, limit).values())


def numbered(db: Connection, where: Where, order: str = "m.seq", limit: int | None = None) -> dict[int, Memory]:
    """Memories by their row number, which is how passages refer to them."""
    sql = f"{_SELECT} WHERE {where.sql} ORDER BY {order}" + ("" if limit is None else f" LIMIT {limit:d}")
    return decoded(db.rows(sql, where.parameters), _memory)


def count(db: Connection, where: Where) -> int:
    return int(db.value(f"SELECT count(*) FROM memories m WHERE {where.sql}", where.parameters))


def is_shadowed(db: Connection, view: View) -> str:
    """The opposite of `view.unshadowed`, for reading every row: only keys that both scopes use are tested, once."""
    if not view.project:
        return "1 = 0"
    names = tuple(view.versions)
    # The condition on p.key is always true; it makes the planner read the index of keys instead of the table.
    contested = Where(
        "m.seq IN (SELECT g.seq FROM memories p CROSS JOIN memories g"
        f" WHERE p.namespace IN {marks(names)} AND p.key > '' AND p.project = ? AND p.status <> 'superseded'"
        f" AND g.namespace IN {marks(names)} AND g.key = p.key AND g.project = '' AND g.status <> 'superseded')",
        (*names, view.project, *names),
    ).tested(view.unshadowed(), holds=False)
    hidden = db.column(f"SELECT m.seq FROM memories m WHERE {contested.sql}", contested.parameters)
    return f"m.seq IN ({', '.join(map(str, hidden))})" if hidden else "1 = 0"


def with_ids(ids: Collection[str]) -> Where:
    return Where(f"m.id IN {marks(ids)}", tuple(ids))


def newest_first(now: datetime) -> str:
    """An order. What was recorded under a clock that has since been set back comes last."""
    return f"m.recorded_at > {to_micros(now + timedelta(days=1))}, m.observed_at DESC, m.seq DESC"


def reread(db: Connection, memory: Memory) -> Memory:
    if not (found := select(db, with_ids([memory.id]))):
        raise NotFound(f"{memory.id} was erased meanwhile. Try again.")
    return found[0]


def find(db: Connection, view: View, name: str) -> Memory | None:
    """By id, else by key: project before global, own before shared."""
    found = select(db, view.any_memory().also("m.id = ?", name)) or select(
        db, view.memories().also(f"m.key = ? AND {LATEST}", name)
    )
    return min(found, key=lambda m: (m.scope == Scope.GLOBAL, m.namespace != view.agent), default=None)


def numbers_among(db: Connection, where: Where, ids: Collection[str]) -> dict[str, int]:
    """The row numbers of those of these memories that meet the condition."""
    # As a column, the condition cannot tempt the planner away from the index on id.
    sql = f"SELECT m.id, m.seq, {where.sql} FROM memories m WHERE m.id IN {marks(ids)}"
    return {id_: number for id_, number, meets in db.rows(sql, [*where.parameters, *ids]) if meets}


def shadowing(db: Connection, view: View, global_ones: Collection[Memory]) -> dict[str, Memory]:
    """For each global memory's id, the project's memory that hides it."""
    keys = {memory.key for memory in global_ones}
    where = view.any_memory().also(f"m.key IN {marks(keys)} AND m.project = ? AND {LATEST}", *keys, view.project)
    local = {(each.namespace, each.key): each for each in select(db, where) if each.status is not Status.ARCHIVED}
    pairs = ((m.id, local.get((view.agent, m.key)) or local.get((m.namespace, m.key))) for m in global_ones)
    rules = {
        m.id
        for m in global_ones
        if m.origin.trust > Origin.AGENT.trust and (m.kind is Kind.FEEDBACK or m.layer is Layer.INVARIANT)
    }
    return {id_: it for id_, it in pairs if it and not (id_ in rules and it.origin.trust <= Origin.AGENT.trust)}


def earlier_versions(db: Connection, memory: Memory) -> list[Memory]:
    found: list[Memory] = []
    generation = [memory]
    while generation:
        ids = [each.id for each in generation]
        generation = select(db, Where(f"m.superseded_by IN {marks(ids)}", tuple(ids)))
        found = generation + found
    return found


def latest_version(db: Connection, memory: Memory) -> Memory:
    last = select(db, Where(f"m.id IN ({_END_OF_CHAIN})", (memory.superseded_by,))) if memory.superseded_by else []
    return last[0] if last else memory


def insert(db: Connection, memory: Memory, project: str, revision: int) -> int:
    values = [revision, project, digest(memory.text), *(_stored(getattr(memory, name)) for name in COLUMNS)]
    sql = f"INSERT INTO memories (revision, project, digest, {_LISTED}) VALUES {marks(values)} RETURNING seq"
    number = int(db.value(sql, values))
    entities.add(db, memory, number)
    feed.record(db, Event.CREATED, [memory.id])
    return number


def change(db: Connection, memory: Memory, revision: int, **values: Any) -> None:
    assignments = "".join(f', "{name}" = ?' for name in values)
    parameters = [revision, *map(_stored, values.values()), memory.id]
    db.run(f"UPDATE memories SET revision = ?{assignments} WHERE id = ?", parameters)
    if "project" in values:  # it leaves its tree, and what readers have cached
        placements.take_out(db, memory.id)
        new_epoch(db, memory.namespace)
    if successor := values.get("superseded_by"):
        placements.hand_down(db, memory.id, successor)
    feed.record(db, Event.SUPERSEDED if values.get("status") == Status.SUPERSEDED else Event.UPDATED, [memory.id])


def state(memory: Memory, names: Collection[str]) -> dict[str, Any]:
    """These fields as they are stored, which is fit for JSON and for `change`."""
    return {name: _stored(getattr(memory, name)) for name in names}


def _stored(value: Any) -> Any:
    if isinstance(value, datetime):
        return to_micros(value)
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):
        return str(value)
    return int(value) if isinstance(value, bool) else value


def _memory(row: Row) -> Memory:
    project, values = row[1], dict(zip(COLUMNS, row[2:], strict=True))
    for name, read in _READERS.items():
        if values[name] is not None:
            values[name] = read(values[name])
    kind, scope = values["kind"], Scope.GLOBAL if project is None else Scope.PROJECT
    return made(Memory, values, type=kind.type, domain=kind.domain, project=project, scope=scope, notes=())


declare(
    Holding(
        "memories",
        Kept.EXPORTED,
        Words("memories", "id", (*TEXTS, "key", "data")),
        json={"data": dict},
        checks={"kind": Kind, "layer": Layer, "status": Status, "origin": Origin},
    )
)
