"""A store's tables, made by numbered migrations. The format of a store or an export is the number of its last one."""

import re
import secrets
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

FORMAT_VERSION = 2
SECRET = "fingerprint_key"
"""The name, in `meta`, of the store's own random number."""
_FOLDER = Path(__file__).with_name("migrations")
_NEUTRAL_TYPES = {"serial": "SERIAL", "key": "BIGINT", "blob": "BLOB"}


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


def migrate(run: Callable[..., object], version: int, to: int, dialect: str, types: Mapping[str, str]) -> None:
    """Runs the statements of the migrations after `version`.

    `types` fills in the {placeholders}, and may also stand in for the standard types that it names in capitals.
    """
    for number in range(version + 1, to + 1):
        for path in (_FOLDER / f"{number:04}.sql", _FOLDER / f"{number:04}.{dialect}.sql"):
            script = re.sub(r"(?m)^--.*\n", "", path.read_text("utf-8")) if path.exists() else ""
            script = re.sub(r"\b[A-Z]+\b", lambda word: types.get(word[0], word[0]), script)
            for statement in filter(str.strip, script.format_map(types).split(";\n")):
                run(statement)
    if version == 0:
        run("INSERT INTO meta (name, value) VALUES (?, ?)", [SECRET, secrets.token_hex(32)])


@cache
def shared_tables(version: int = FORMAT_VERSION) -> Mapping[str, Table]:
    """By name, in the order of their creation, found by building them. A dialect's own tables are not among them."""
    with closing(sqlite3.connect(":memory:")) as raw:
        migrate(raw.execute, 0, version, "no-dialect", _NEUTRAL_TYPES)
        columns = 'SELECT name, type, "notnull" OR pk, pk FROM pragma_table_info(?)'
        return {
            name: Table(name, tuple(Column(*row) for row in raw.execute(columns, [name])))
            for (name,) in raw.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        }
