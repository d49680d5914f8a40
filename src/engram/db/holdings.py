"""What each table holds, declared beside its SQL.

Forgetting, screening, merging projects, export, backup and repair name no feature's tables: they follow these
declarations, which `runtime.every_holding` gathers. A table without one is an error there.

A new version of a memory asks nothing of a table. A row names the version that it is about, and its reader follows
that to the latest. For words that a feature made of a memory or a turn, see the hooks in `memories/erasure.py`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from json import loads
from typing import Any

from engram.db.database import Connection
from engram.db.schema import Column, Table, shared_tables


class Kept(Enum):
    """How far a table's rows travel."""

    EXPORTED = auto()
    """In exports and backups."""
    BACKED_UP = auto()
    """In backups only, since they mean nothing to another store."""
    LIVE = auto()
    """No backup brings them back: a revoked token must stay so, and a lease is for a worker that runs now."""
    DERIVED = auto()
    """Made again from other rows."""


@dataclass(frozen=True)
class Words:
    """Where a table has users' words, so that a text can be found and erased wherever it stands."""

    called: str
    """What the user is told that the rows are."""
    key: str
    """The column that finds a row within its namespace."""
    columns: tuple[str, ...]
    is_remade: bool = False
    """Whether a row that holds the text can simply go."""
    rewrite: Callable[[Connection, Any, int, Mapping[str, str]], None] | None = None
    """In place of a plain UPDATE. It gets the row's key, the new revision, and the columns that change."""


@dataclass(frozen=True)
class Holding:
    name: str
    kept: Kept
    words: Words | None = None

    goes_with: Mapping[str, str] = field(default_factory=dict)
    """For each column with the id of a memory, a turn or another row, that row's table. The row is deleted with it."""
    outlives: tuple[str, ...] = ()
    """The columns with such an id, whose rows stay when it goes."""
    drop: Callable[[Connection, str], None] | None = None
    """In place of deleting the rows that go with this memory."""
    on_merge: Callable[[Connection, str, str, str], None] | None = None
    """In place of changing the column `project`. It gets the old project's id, the new one's, and the old name."""

    json: Mapping[str, type] = field(default_factory=dict)
    """The columns that hold JSON, each with the type that an export gives it. With `str` it stays text there."""
    checks: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)
    """For a column, what raises `ValueError` unless Engram could have written the value. An enum does."""
    sizes: tuple[str, ...] = ()
    """The columns that end in `_at` and are no times."""
    mend: str = ""
    """SQL for SQLite that puts the table right after a repair has lost rows. It runs until it changes nothing."""

    exported_if: str = "1 = 1"
    turn_numbers: tuple[str, ...] = ()
    """The columns with the row number of a turn of the row's session, which an export gives as that turn's id."""
    check_imported: Callable[[Mapping[str, Any]], object] | None = None
    """Raises `ValueError` for a row of an export that must not get in, though it passes `checks`."""

    @property
    def table(self) -> Table:
        return shared_tables()[self.name]

    def check(self, column: str, value: Any) -> None:
        """Raises `ValueError` unless Engram could have stored the value there."""
        if column in self.json:
            loads(value)
        if column in self.checks:
            self.checks[column](value)

    def is_time(self, column: Column) -> bool:
        return column.type == "BIGINT" and column.name.rpartition("_")[2] == "at" and column.name not in self.sizes


DECLARED: dict[str, Holding] = {}
"""By table, those whose modules are imported."""


def declare(*holdings: Holding) -> None:
    DECLARED.update((each.name, each) for each in holdings)


def stays(db: Connection, old: str, new: str, name: str) -> None:
    """For `on_merge`: the rows keep the old project."""


def drop_with(db: Connection, holdings: Iterable[Holding], table: str, ids: Collection[str]) -> None:
    """Delete all that goes with these rows of `memories` or `turns`."""
    for holding in holdings:
        for column in (name for name, target in holding.goes_with.items() if target == table):
            if holding.drop and table == "memories":
                for id_ in ids:
                    holding.drop(db, id_)
            else:
                db.run_many(f"DELETE FROM {holding.name} WHERE {column} = ?", [(id_,) for id_ in ids])


# The store's own tables, and those of the ways in, which lie above all that read these declarations.
declare(Holding("meta", Kept.BACKED_UP), Holding("namespaces", Kept.BACKED_UP), Holding("receipts", Kept.LIVE))
