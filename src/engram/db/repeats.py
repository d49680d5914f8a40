"""The statements with which the user repeated a correction. Each counts for the latest version that it leads to."""

from engram.core.records import Memory
from engram.db.database import Connection
from engram.db.holdings import Holding, Kept, declare
from engram.db.view import View


def add(db: Connection, statement: Memory) -> None:
    db.run("INSERT INTO repeats (namespace, memory) VALUES (?, ?)", [statement.namespace, statement.id])


def drop(db: Connection, statement: str) -> None:
    db.run("DELETE FROM repeats WHERE memory = ?", [statement])


def counts(db: Connection, view: View) -> dict[str, int]:
    """By the id of the current memory."""
    readable = view.readable("r")
    sql = (
        "WITH RECURSIVE chain (statement, id, successor) AS ("
        " SELECT m.id, m.id, m.superseded_by FROM repeats r CROSS JOIN memories m"
        f" WHERE m.id = r.memory AND {readable.sql}"
        " UNION SELECT c.statement, m.id, m.superseded_by FROM chain c JOIN memories m ON m.id = c.successor"
        ") SELECT id, count(*) FROM chain WHERE successor IS NULL GROUP BY id"
    )
    return {memory: int(times) for memory, times in db.rows(sql, readable.parameters)}


declare(Holding("repeats", Kept.EXPORTED, goes_with={"memory": "memories"}))
