"""The rows of evidence. Each takes its session, project and time from its turn, and goes when that turn does."""

from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple

from engram.db.database import Connection, chunks, marks
from engram.db.holdings import Holding, Kept, Words, declare
from engram.db.view import Where

_JOINED = "evidence e CROSS JOIN turns t WHERE t.id = e.turn"
_STORED = "turn, position, text, way, lesson, model, vector, is_cure, stage, memory"
_ONE = "turn = ? AND position = ?"


class Stage(IntEnum):
    NEW = 0
    GROUPED = 1
    REFLECTED = 2


class Evidence(NamedTuple):
    turn: str
    position: int
    text: str
    way: float = 0
    lesson: float = 0
    model: str = ""
    vector: bytes = b""
    is_cure: int = 0
    stage: int = 0
    memory: str | None = None
    """The version that it was found to support, which may have been superseded since."""
    session: str = ""
    at: int = 0
    origin: str = ""
    prompt_chars: int = 0


def in_project(namespace: str, project: str) -> Where:
    return Where("e.namespace = ? AND t.project = ?", (namespace, project))


def select(db: Connection, where: Where, limit: int | None = None) -> list[Evidence]:
    """The latest, oldest first."""
    columns = ", ".join(f"e.{name}" for name in _STORED.split(", "))
    sql = (
        f"SELECT {columns}, t.session, t.at, t.origin, length(t.text) FROM {_JOINED} AND {where.sql}"
        " ORDER BY t.at DESC, t.seq DESC, e.position DESC" + ("" if limit is None else f" LIMIT {limit:d}")
    )
    return [Evidence(*row) for row in reversed(db.rows(sql, where.parameters))]


def add(db: Connection, namespace: str, found: Iterable[Evidence]) -> None:
    names = ["namespace", *_STORED.split(", ")]
    sql = f"INSERT INTO evidence ({', '.join(names)}) VALUES {marks(names)} ON CONFLICT DO NOTHING"
    db.run_many(sql, [(namespace, *each[: len(names) - 1]) for each in found])


def change(db: Connection, rows: Iterable[Evidence], **values: object) -> None:
    sql = f"UPDATE evidence SET {', '.join(f'{name} = ?' for name in values)} WHERE {_ONE}"
    db.run_many(sql, [(*values.values(), each.turn, each.position) for each in rows])


def drop(db: Connection, rows: Iterable[Evidence]) -> None:
    db.run_many(f"DELETE FROM evidence WHERE {_ONE}", [(each.turn, each.position) for each in rows])


def supporting(db: Connection, ids: Collection[str]) -> list[Evidence]:
    return [each for some in chunks(list(ids)) for each in select(db, Where(f"e.memory IN {marks(some)}", tuple(some)))]


def projects_at(db: Connection, namespace: str, stage: Stage) -> dict[str, tuple[int, int]]:
    """The projects that have evidence at this stage, with its number of sessions and its earliest time."""
    sql = (
        f"SELECT t.project, count(DISTINCT t.session), min(t.at) FROM {_JOINED}"
        " AND e.namespace = ? AND e.stage = ? GROUP BY t.project ORDER BY t.project"
    )
    return {project: (sessions, since) for project, sessions, since in db.rows(sql, [namespace, int(stage)])}


def sessions_by_row(db: Connection, namespace: str) -> dict[int, int]:
    """As `sessions_behind`, for every memory that has evidence, by its row number."""
    sql = (
        f"WITH RECURSIVE said (id, session) AS (SELECT e.memory, t.session FROM {_JOINED}"
        " AND e.memory > '' AND t.namespace = ? AND e.is_cure = 0"
        " UNION SELECT m.superseded_by, s.session FROM said s CROSS JOIN memories m WHERE m.id = s.id)"
        " SELECT m.seq, count(*) FROM said s CROSS JOIN memories m WHERE m.id = s.id GROUP BY m.seq"
    )
    return dict(db.rows(sql, [namespace]))


def sessions_behind(db: Connection, namespace: str, ids: Collection[str]) -> dict[str, int]:
    """In how many sessions the user asked for what each of these memories says, in any of its versions."""
    sql = (
        f"WITH RECURSIVE version (id, latest) AS (SELECT id, id FROM memories WHERE id IN {marks(ids)}"
        " UNION SELECT m.id, v.latest FROM version v JOIN memories m ON m.superseded_by = v.id)"
        f" SELECT v.latest, count(DISTINCT t.session) FROM version v CROSS JOIN {_JOINED}"
        " AND e.memory = v.id AND t.namespace = ? AND e.is_cure = 0 GROUP BY v.latest"
    )
    return dict(db.rows(sql, [*ids, namespace]))


declare(
    Holding(
        "evidence",
        Kept.EXPORTED,
        Words("evidence for habits", "turn", ("text",), is_remade=True),
        goes_with={"memory": "memories", "turn": "turns"},
    )
)
