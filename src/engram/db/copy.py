"""Copies every row of one store into another, of either dialect, and verifies the copy."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from engram.core.errors import StoreError
from engram.db.database import Connection, Corpus, Row, marks
from engram.db.schema import FORMAT_VERSION, Table, shared_tables
from engram.db.sqlite import SqliteConnection

Progress = Callable[[int, int], None]
# Few, because one row may hold megabytes.
_BATCH = 100
_TERMS = {f"{corpus}_terms": corpus for corpus in Corpus}


@dataclass
class _Summary:
    """Equal for the same rows in any order."""

    rows: int = 0
    hashes: int = 0

    def add(self, batch: list[Row]) -> None:
        self.rows += len(batch)
        self.hashes += sum(int.from_bytes(hashlib.sha256(repr(row).encode()).digest()) for row in batch)


def copy_rows(
    old: Connection,
    new: Connection,
    progress: Progress | None = None,
    *,
    leaving: Collection[str] = (),
    version: int = FORMAT_VERSION,
) -> dict[str, int]:
    """Replace the rows of every table but those in `leaving`, and verify them. Returns how many each has."""
    tables = [each for each in shared_tables(version).values() if each.name not in leaving]
    tables += [Table(name) for name in _TERMS]
    total, done = sum(old.value(f"SELECT count(*) FROM {table.name}") for table in tables), 0
    copied = {table.name: _Summary() for table in tables}
    for table in tables:
        new.run(f"DELETE FROM {table.name}")
    with _indexed_afterwards(new):
        for table in tables:
            for batch in _read(old, table):
                _write(new, table, batch)
                copied[table.name].add(batch)
                done += len(batch)
                if progress:
                    progress(done, total)
    for table in tables:
        _verify(new, table, copied[table.name])
        _number_on(old, new, table)
    return {name: summary.rows for name, summary in copied.items()}


def _read(db: Connection, table: Table) -> Iterator[list[Row]]:
    if not (corpus := _TERMS.get(table.name)):
        return db.batches(f"SELECT {table.listed} FROM {table.name}", [], _BATCH)
    passage, terms = ("t.rowid", "t.terms") if _is_sqlite(db) else ("t.passage", "array_to_string(t.terms, ' ')")
    joined = f"{table.name} t JOIN {corpus}_passages p ON p.seq = {passage}"
    return db.batches(f"SELECT p.namespace, p.seq, {terms} FROM {joined} ORDER BY {passage}", [], _BATCH)


def _write(db: Connection, table: Table, batch: list[Row]) -> None:
    if corpus := _TERMS.get(table.name):
        for namespace, passage, terms in batch:
            db.add_terms(corpus, namespace, passage, terms.split(" "))
    else:
        db.run_many(f"INSERT INTO {table.name} ({table.listed}) VALUES {marks(table.columns)}", batch)


def _verify(db: Connection, table: Table, expected: _Summary) -> None:
    found = _Summary()
    for batch in _read(db, table):
        found.add(batch)
    if found != expected:
        raise StoreError(
            f"The copy of the table {table.name} differs from the original, so nothing was kept. "
            "Run `engram doctor` on the source, and check that nothing else changes the target."
        )


@contextmanager
def _indexed_afterwards(db: Connection) -> Iterator[None]:
    """PostgreSQL builds its search indexes much faster at once than row by row. It then needs statistics."""
    if _is_sqlite(db):
        yield
        return
    names = [*_TERMS, *(f"{corpus}_passages" for corpus in Corpus)]
    indexes = db.rows(
        "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = current_schema()"
        f" AND tablename IN {marks(names)} AND indexdef ~ 'USING (hnsw|gin)'",
        names,
    )
    for name, _ in indexes:
        db.run(f'DROP INDEX "{name}"')
    yield
    # A parallel build needs more shared memory than containers have by default.
    db.run("SET LOCAL max_parallel_maintenance_workers = 0")
    for _, definition in indexes:
        db.run(definition)
    db.run(f"ANALYZE {', '.join([*_TERMS, *shared_tables()])}")


def _number_on(old: Connection, new: Connection, table: Table) -> None:
    """No number is given out twice, even that of a deleted row: jobs remember how far they have read."""
    if not table.serial or not (last := max(_last_number(old, table), _last_number(new, table))):
        return
    if _is_sqlite(new):
        new.run("DELETE FROM sqlite_sequence WHERE name = ?", [table.name])
        new.run("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", [table.name, last])
    else:
        new.rows("SELECT setval(pg_get_serial_sequence(?, ?), ?)", [table.name, table.serial, last])


def _last_number(db: Connection, table: Table) -> int:
    if _is_sqlite(db):
        return db.value("SELECT max(seq) FROM sqlite_sequence WHERE name = ?", [table.name]) or 0
    return db.value("SELECT pg_sequence_last_value(pg_get_serial_sequence(?, ?))", [table.name, table.serial]) or 0


def is_empty(db: Connection) -> bool:
    return not any(db.rows(f"SELECT 1 FROM {name} LIMIT 1") for name in shared_tables() if name != "meta")


def _is_sqlite(db: Connection) -> bool:
    return isinstance(db, SqliteConnection)
