"""The rows that say which sentence of the log disagrees with which memory. They are private to the log's owner."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from engram.core.records import Turn
from engram.core.times import from_micros, to_micros
from engram.db.database import Connection, marks
from engram.db.holdings import Holding, Kept, declare
from engram.db.view import View

# These are worked out on reading, so that they hold for a turn that is logged later, and end with an `undo`.
_SETTLED = (
    "EXISTS (SELECT 1 FROM journal_memories about JOIN journal j ON j.id = about.entry WHERE about.memory = d.memory"
    " AND j.at >= d.at AND j.undone_at IS NULL AND j.reason IN ('the user settled a conflict',"
    " 'the user said that both hold', 'the user chose to decline (replace)', 'the user chose to dismiss (conflict)'))"
)
_DECLINED = (
    "EXISTS (SELECT 1 FROM inbox i JOIN inbox_memories offer ON offer.item = i.id AND offer.position = 0"
    " JOIN memories m ON m.id = offer.memory WHERE i.namespace = d.namespace AND i.answer IN ('decline', 'dismiss')"
    " AND i.topic IN ('capture', 'replace', 'conflict') AND m.source = 'turn:' || d.turn)"
)


class Dispute(NamedTuple):
    at: datetime
    sentence: str


def add(db: Connection, memory: str, turn: Turn, start: int, stop: int) -> None:
    db.run(
        "INSERT INTO disputes (namespace, memory, turn, at, start, stop) VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO NOTHING",
        [turn.namespace, memory, turn.id, to_micros(turn.at), start, stop],
    )


def latest(db: Connection, view: View, ids: Collection[str]) -> dict[str, Dispute]:
    """For each of these memories that has one which the user has not answered."""
    visible = view.turns()
    rows = db.rows(
        f"SELECT d.memory, d.at, d.start, d.stop, t.text, {visible.sql} FROM disputes d JOIN turns t ON t.id = d.turn"
        f" WHERE d.memory IN {marks(ids)} AND NOT {_SETTLED} AND NOT {_DECLINED} ORDER BY d.at",
        [*visible.parameters, *ids],
    )
    return {id_: Dispute(from_micros(at), text[start:stop]) for id_, at, start, stop, text, seen in rows if seen}


def drop_until(db: Connection, namespace: str, memory: str, moment: datetime) -> None:
    """The user has said the memory again, which answers what they said before."""
    db.run(
        "DELETE FROM disputes WHERE memory = ? AND namespace = ? AND at <= ?", [memory, namespace, to_micros(moment)]
    )


def drop_in(db: Connection, turn: str) -> None:
    """For when the turn's text changes, since a row points into it."""
    db.run("DELETE FROM disputes WHERE turn = ?", [turn])


declare(Holding("disputes", Kept.EXPORTED, goes_with={"memory": "memories", "turn": "turns"}))
