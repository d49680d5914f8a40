"""Reading and writing the rows of the log."""

from engram.core.kinds import Origin, Role
from engram.core.records import Turn
from engram.core.times import from_micros, to_micros
from engram.db.database import Connection, Row, decoded, marks
from engram.db.view import Where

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
    return int(db.rows(f"INSERT INTO turns ({columns}) VALUES {marks(values)} RETURNING seq", values)[0][0])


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
