"""The rows of the change feed. They name memories by id and hold no text, so erasing a memory erases it here too."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from engram.core.kinds import Event
from engram.core.times import to_micros
from engram.db.database import Connection
from engram.db.holdings import Holding, Kept, declare, stays

UNSIGNED = "changes WHERE agent IS NULL"
"""The current transaction's changes."""


class Entry(NamedTuple):
    namespace: str
    position: int
    event: str
    memory: str
    agent: str
    at: int


def record(db: Connection, event: Event, memory_ids: Iterable[str]) -> None:
    """Call while the memories exist, and after `next_revision`: its lock makes positions follow the commits' order."""
    db.run_many(
        "INSERT INTO changes (namespace, position, project, event, memory) SELECT m.namespace,"
        " (SELECT coalesce(max(c.position), 0) + 1 FROM changes c WHERE c.namespace = m.namespace), m.project, ?, m.id"
        " FROM memories m WHERE m.id = ?",
        [(str(event), each) for each in memory_ids],
    )


def sign(db: Connection, agent: str, now: datetime) -> None:
    """Say who made this transaction's changes, and when."""
    db.send("UPDATE changes SET agent = ?, at = ? WHERE agent IS NULL", [agent, to_micros(now)])


def head(db: Connection, namespace: str) -> int:
    return int(db.value("SELECT coalesce(max(position), 0) FROM changes WHERE namespace = ?", [namespace]))


def following(db: Connection, namespace: str, position: int, limit: int) -> list[Entry]:
    rows = db.rows(
        "SELECT namespace, position, event, memory, agent, at FROM changes"
        " WHERE namespace = ? AND position > ? ORDER BY position LIMIT ?",
        [namespace, position, limit],
    )
    return [Entry(*row) for row in rows]


declare(Holding("changes", Kept.BACKED_UP, outlives=("memory",), on_merge=stays, checks={"event": Event}))
