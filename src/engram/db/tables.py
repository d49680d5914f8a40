"""What a store consists of, found by building the shared schema and looking at it."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from functools import cache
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
    described: tuple[Column, ...] = ()

    @property
    def columns(self) -> list[str]:
        return [each.name for each in self.described]

    @property
    def listed(self) -> str:
        """The columns, for SQL."""
        return ", ".join(f'"{name}"' for name in self.columns)

    @property
    def key(self) -> list[str]:
        return [each.name for each in sorted(self.described, key=lambda each: each.place_in_key) if each.place_in_key]

    @property
    def serial(self) -> str | None:
        """The column that the database numbers by itself."""
        return next((each.name for each in self.described if each.type == "SERIAL"), None)

    @property
    def is_numbered(self) -> bool:
        """Whether it starts with a number, which is then its key."""
        return self.described[0].type != "TEXT"


@cache
def shared_tables(version: int = schema.FORMAT_VERSION) -> Mapping[str, Table]:
    """By name, in the order of their creation. A dialect's own tables, and other programs', are not among them."""
    with closing(sqlite3.connect(":memory:")) as raw:
        db = SqliteConnection(raw)
        schema.migrate(db, 0, "no-dialect", _TYPES, version)
        columns = 'SELECT name, type, "notnull" OR pk, pk FROM pragma_table_info(?)'
        return {
            name: Table(name, tuple(Column(*row) for row in db.rows(columns, [name])))
            for (name,) in db.rows("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        }
