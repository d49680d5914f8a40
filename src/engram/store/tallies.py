"""Counts over a caller's memories and log, made by the database."""

from typing import NamedTuple

from engram.store import memories
from engram.store.database import Connection
from engram.store.view import View, Where

SLOT = 15 * 60 * 1_000_000
"""A quarter of an hour. Every time zone's days begin on one."""


class Group(NamedTuple):
    kind: str
    layer: str
    status: str
    size: int
    used: int


def live(view: View) -> Where:
    return view.memories().also(f"{memories.LIVE} AND NOT {view.is_lapsed}")


def groups(db: Connection, view: View) -> list[Group]:
    where, status = view.memories(), f"CASE WHEN {view.is_lapsed} THEN 'resolved' ELSE m.status END"
    sql = f"SELECT m.kind, m.layer, {status}, count(*), count(m.used_at) FROM memories m WHERE {where.sql}"
    return [Group(*row) for row in db.rows(f"{sql} GROUP BY 1, 2, 3", where.parameters)]


def turns(db: Connection, view: View) -> int:
    where = view.turns()
    return int(db.rows(f"SELECT count(*) FROM turns t WHERE {where.sql}", where.parameters)[0][0])


def said_since(db: Connection, view: View, start: int) -> dict[int, int]:
    """Live memories by slot."""
    return _by_slot(db, "memories m", "m.observed_at", live(view), start)


def logged_since(db: Connection, view: View, start: int) -> dict[int, int]:
    """Turns by slot."""
    return _by_slot(db, "turns t", "t.at", view.turns(), start)


def _by_slot(db: Connection, table: str, column: str, where: Where, start: int) -> dict[int, int]:
    sql = f"SELECT {column} / {SLOT}, count(*) FROM {table} WHERE {where.sql} AND {column} >= ? GROUP BY 1"
    return dict(db.rows(sql, [*where.parameters, start]))
