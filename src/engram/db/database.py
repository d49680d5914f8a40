"""What a dialect supplies: connections, locks, keyword search and vector search. The rest of the SQL is shared."""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum
from typing import Any, Protocol, TypeVar

from engram.core.errors import MEND, StoreDamaged, StoreError
from engram.db import schema

T = TypeVar("T")
Row = tuple[Any, ...]
Query = tuple[str, Sequence[Any]]
"""SQL with its parameters."""
WHOLE_STORE = "*"
ALL_SHARED = "shared/*"
"""What a write can take besides namespaces by name."""
_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"


class Corpus(StrEnum):
    """The two things that can be searched. The value is the table's name, and the prefix of its index tables."""

    MEMORIES = "memories"
    TURNS = "turns"


class Connection(Protocol):
    """One transaction. SQL uses `?` for parameters."""

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """Of a query that gives one row with one column."""
        return self.rows(sql, parameters)[0][0]

    def column(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return [each for (each,) in self.rows(sql, parameters)]

    def batches(self, sql: str, parameters: Sequence[Any], size: int) -> Iterator[list[Row]]: ...

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Returns how many rows changed."""

    def run_many(self, sql: str, parameters: Iterable[Sequence[Any]]) -> None:
        """Like `send`, for each row."""

    def send(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """Like `run`, but it may wait to share a round trip. A fault is then raised by a later call, or the commit."""
        self.run(sql, parameters)

    def expect(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """Says that `rows` will be asked for this, so that several queries may share a round trip."""
        return

    def migrate(self, version: int, to: int = schema.FORMAT_VERSION) -> None:
        """Applies the migrations after `version`, and records the new format."""

    def add_terms(self, corpus: Corpus, namespace: str, passage: int, terms: Collection[str]) -> None: ...

    def drop_terms(self, corpus: Corpus, passages: Sequence[int]) -> None: ...

    def postings(self, corpus: Corpus, namespaces: Sequence[str], term: str, after: int) -> str:
        """The passages above `after` that hold the term, separated by commas. Other namespaces' may be among them."""

    def expect_postings(self, corpus: Corpus, namespaces: Sequence[str], term: str, after: int) -> None:
        """Like `expect`."""
        return

    def nearest(self, corpus: Corpus, namespaces: Sequence[str], model: str, sketch: bytes, limit: int) -> list[int]:
        """Passages near the sketch, from a vector index. They may be too few; without an index there are none."""


class Database(Protocol):
    """A dialect inherits from this and from `Connection`, and fills in the methods that have no body."""

    label: str
    """Names the store in messages; never holds a password."""
    format: int
    """The format version in which it was opened. A write fails once the store has another."""

    def read(self, expected: Sequence[Query] = ()) -> AbstractContextManager[Connection]:
        """A consistent view that never waits for a writer. What is `expected` may be read as it begins."""

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """A read of one statement, which needs no transaction."""
        with self.read() as db:
            return db.rows(sql, parameters)

    def connection_limit(self) -> int | None:
        """How many connections all processes together may have."""
        return None

    @contextmanager
    def write(
        self, namespaces: Collection[str] = (), *, wait: bool = True, expected: Sequence[Query] = ()
    ) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. Without `wait`, a lock raises `StoreUnavailable`.

        From its start it is the only writer of `namespaces`. Other namespaces may change while it runs.
        """
        with self._locked(namespaces, wait, expected=expected) as db:
            if self._readable_format(db) != self.format:  # a long-lived process may outlast it
                raise StoreError(
                    f"{self.label} changed its format while in use, so nothing was written. Open it again."
                )
            yield db

    def upgrade(self, first: Callable[[], object]) -> None:
        """Migrate to the current format in one transaction. `first` runs under its lock, unless another got there."""
        with self._locked([WHOLE_STORE], wait=True, is_long=True) as db:
            self.format = self._readable_format(db)
            if self.format < schema.FORMAT_VERSION:
                first()
                db.migrate(self.format)
        self.format = schema.FORMAT_VERSION

    def damage(self) -> list[str]:
        """What the database's own check of its files finds wrong."""

    def scrub(self) -> None:
        """Remove what deleted rows left in the files, as far as the database allows."""

    def close(self) -> None: ...

    def _locked(
        self, namespaces: Collection[str], wait: bool, is_long: bool = False, expected: Sequence[Query] = ()
    ) -> AbstractContextManager[Connection]:
        """A transaction that commits when the block ends well. One that `is_long` may sit idle during a backup."""

    def _stored_format(self, db: Connection) -> int: ...

    def _readable_format(self, db: Connection) -> int:
        if (version := self._stored_format(db)) > schema.FORMAT_VERSION:
            raise StoreError(
                f"{self.label} was written by a newer Engram (format {version}; this one reads up to "
                f"{schema.FORMAT_VERSION}). Upgrade engram-agent to open it, and restart what is running."
            )
        return version


def decoded(rows: Iterable[Row], decode: Callable[[Row], T]) -> dict[int, T]:
    """By the number that each row starts with."""
    try:
        return {row[0]: decode(row) for row in rows}
    except (ValueError, TypeError, OverflowError, KeyError) as error:
        raise StoreDamaged(f"The store is damaged: a row is garbled. {MEND}") from error


def marks(values: Collection[Any]) -> str:
    """The placeholders of an `IN` list."""
    return f"({', '.join('?' * len(values))})" if values else "(NULL)"


def chunks(values: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Pieces short enough for an `IN` list."""
    return (values[start : start + size] for start in range(0, len(values), size))


def new_id(length: int = 10) -> str:
    number = secrets.randbits(5 * length)
    return "".join(_ID_LETTERS[number >> shift & 31] for shift in range(0, 5 * length, 5))
