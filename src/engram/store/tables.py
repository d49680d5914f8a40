"""What a store consists of, found by building the shared schema and looking at it."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

from engram.store import schema
from engram.store.sqlite import SqliteConnection

_TYPES = {"serial": "SERIAL", "key": "BIGINT", "blob": "BLOB"}


class Table(NamedTuple):
    name: str
    columns: list[str]
    serial: str | None
    """The column that the database numbers by itself."""


def shared_tables() -> list[Table]:
    """In the order of their creation. A dialect's own tables, and other programs', are not among them."""
    with closing(sqlite3.connect(":memory:")) as raw:
        db = SqliteConnection(raw)
        schema.migrate(db, 0, "no-dialect", _TYPES)
        tables = []
        for (name,) in db.rows("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid"):
            types: dict[str, str] = dict(db.rows("SELECT name, type FROM pragma_table_info(?)", [name]))
            tables.append(Table(name, list(types), next((each for each in types if types[each] == "SERIAL"), None)))
        return tables
