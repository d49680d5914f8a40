"""Reading and writing the rows of the log."""

from engram.core.kinds import Origin, Role
from engram.core.records import Turn
from engram.core.times import from_micros, to_micros
from engram.db.database import Connection, Row, decoded, marks
from engram.db.holdings import Holding, Kept, Words, declare
from engram.db.view import View, Where

_SELECT = (
    "SELECT t.seq, t.id, t.text, t.session, t.role, t.speaker, t.at, t.ref, t.namespace, t.origin,"
    " (SELECT name FROM projects WHERE namespace = t.namespace AND id = t.project) FROM turns t"
)


def select(db: Connection, where: Where, order: str = "t.seq", limit: int | None = None) -> list[Turn]:
    return list(numbered(db, where, order, limit).values())


def numbered(db: Connection, where: Where, order: str = "t.seq", limit: int | None = None) -> dict[int, Turn]:
    """Turns by their row number, which is how passages refer to them."""
    sql = f"{_SELECT} WHERE {where.sql} ORDER BY {order}" + ("" if limit is None else f" LIMIT {limit:d}")
    return decoded(db.rows(sql, where.parameters), _turn)


def insert(db: Connection, turn: Turn, project: str, revision: int, event: str | None) -> int:
    values = [turn.namespace, revision, project, turn.session, str(turn.role), turn.speaker, str(turn.origin)]
    values += [to_micros(turn.at), turn.id, event, turn.ref, turn.text]
    columns = "namespace, revision, project, session, role, speaker, origin, at, id, event, ref, text"
    return int(db.value(f"INSERT INTO turns ({columns}) VALUES {marks(values)} RETURNING seq", values))


def note_sessions(db: Connection, view: View, worktree: str | None, logged: dict[int, Turn]) -> None:
    """Where each session works and how far it has come, from turns by their row numbers."""
    latest = {turn.session: (number, to_micros(turn.at)) for number, turn in logged.items()}
    db.run_many(
        "INSERT INTO session_progress (namespace, project, session, worktree, last_turn, last_at, summarised, handed,"
        " marked_at) VALUES (?, ?, ?, ?, ?, ?, 0, 0, 0) ON CONFLICT (namespace, project, session) DO UPDATE SET"
        " worktree = excluded.worktree, last_turn = excluded.last_turn, last_at = excluded.last_at",
        [(view.agent, view.project, session, worktree, *last) for session, last in latest.items()],
    )


def _turn(row: Row) -> Turn:
    _, id_, text, session, role, speaker, at, ref, namespace, origin, project = row
    return Turn(
        id=id_,
        text=text,
        session=session,
        role=Role(role),
        speaker=speaker,
        at=from_micros(at),
        ref=ref,
        namespace=namespace,
        origin=Origin(origin),
        project=project,
    )


declare(
    Holding(
        "turns",
        Kept.EXPORTED,
        Words("turns of the log", "seq", ("text", "speaker", "ref")),
        checks={"role": Role, "origin": Origin},
    )
)
