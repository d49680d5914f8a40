"""What a store consists of, found by building the shared schema and looking at it."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

from engram.db import schema
from engram.db.sqlite import SqliteConnection

_TYPES = {"serial": "SERIAL", "key": "BIGINT", "blob": "BLOB"}


class Column(NamedTuple):
    name: str
    type: str
    is_required: bool
    place_in_key: int
    """From 1. 0 if it is no part of the primary key."""


class Table(NamedTuple):
    name: str
    columns: list[str]
    serial: str | None
    """The column that the database numbers by itself."""
    described: tuple[Column, ...] = ()

    @property
    def listed(self) -> str:
        """The columns, for SQL."""
        return ", ".join(f'"{name}"' for name in self.columns)

    @property
    def is_numbered(self) -> bool:
        """Whether it starts with a number, which is then its key."""
        return self.described[0].type != "TEXT"


def shared_tables(version: int = schema.FORMAT_VERSION) -> list[Table]:
    """In the order of their creation. A dialect's own tables, and other programs', are not among them."""
    with closing(sqlite3.connect(":memory:")) as raw:
        db = SqliteConnection(raw)
        schema.migrate(db, 0, "no-dialect", _TYPES, version)
        tables = []
        for (name,) in db.rows("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid"):
            found = db.rows('SELECT name, type, "notnull" OR pk, pk FROM pragma_table_info(?)', [name])
            columns = tuple(Column(*row) for row in found)
            serial = next((each.name for each in columns if each.type == "SERIAL"), None)
            tables.append(Table(name, [each.name for each in columns], serial, columns))
        return tables
