"""The turns that wait at the gate."""

import platform
from pathlib import Path
from typing import NamedTuple

from engram.domain.records import Turn
from engram.store import projects, turns
from engram.store.database import Connection, marks
from engram.store.view import Where

_WAITING = "t.namespace = ? AND t.distilled = 0"


class Place(NamedTuple):
    namespace: str
    session: str
    project: str
    seq: int

    @property
    def in_session(self) -> Where:
        return Where("t.namespace = ? AND t.session = ? AND t.project = ?", self[:3])


def count(db: Connection, namespace: str, up_to: int | None = None) -> int:
    limit = "" if up_to is None else f" LIMIT {up_to:d}"
    return int(db.rows(f"SELECT count(*) FROM (SELECT 1 FROM turns t WHERE {_WAITING}{limit}) w", [namespace])[0][0])


def any_ripe(db: Connection, namespace: str, overdue: int) -> bool:
    sql = (
        "SELECT 1 FROM turns t LEFT JOIN sessions s ON s.namespace = t.namespace AND s.session = t.session"
        f" WHERE {_WAITING} AND (t.at <= ? OR t.at <= s.ended_at OR t.at <= s.compacted_at) LIMIT 1"
    )
    return bool(db.rows(sql, [namespace, overdue]))


def first(db: Connection, namespace: str) -> Place | None:
    sql = f"SELECT t.namespace, t.session, t.project, t.seq FROM turns t WHERE {_WAITING} ORDER BY t.seq LIMIT 1"
    return next((Place(*row) for row in db.rows(sql, [namespace])), None)


def starting_at(db: Connection, place: Place, size: int) -> list[Turn]:
    return turns.select(db, place.in_session.also("t.seq >= ? AND t.distilled = 0", place.seq), limit=size)


def before(db: Connection, place: Place, size: int) -> list[Turn]:
    return turns.select(db, place.in_session.also("t.seq < ?", place.seq), "t.seq DESC", size)[::-1]


def take(db: Connection, read: list[Turn]) -> bool:
    """Mark these turns as distilled, unless another worker has, or `forget` has changed one since it was read."""
    texts = {turn.id: turn.text for turn in read}
    rows = db.rows(f"SELECT id, text, distilled FROM turns WHERE id IN {marks(texts)}", list(texts))
    if {id_: text for id_, text, is_distilled in rows if not is_distilled} != texts:
        return False
    db.run(f"UPDATE turns SET distilled = 1 WHERE id IN {marks(texts)}", list(texts))
    return True


def checkouts(db: Connection, project: str) -> list[Path]:
    """The project's folders on this machine, as those who hold the store itself have registered them."""
    here, aliases = f"path:{platform.node()}:", sorted(projects.aliases_of(db, projects.COMMON, project))
    return [Path(alias.removeprefix(here)) for alias in aliases if alias.startswith(here)]
