"""Copies a whole store into an empty one: from one snapshot, in one transaction, verified before it commits."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from engram.core.errors import InvalidInput, StoreError
from engram.core.records import Migrated
from engram.db.database import WHOLE_STORE, Connection, Corpus, Database, Row, marks
from engram.db.schema import FORMAT_VERSION, Table, shared_tables
from engram.db.sqlite import SqliteConnection, SqliteDatabase

Progress = Callable[[int, int], None]
Opener = Callable[[str], Database]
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


def copy_store(source: str, target: str, open_store: Opener, progress: Progress | None) -> Migrated:
    if _is_missing_file(source):
        raise InvalidInput(f"There is no store at {source!r}. Give the path or the URL of the one to copy.")
    with ExitStack() as stack:
        old = stack.enter_context(closing(open_store(source)))
        with old.read() as snapshot:
            if is_empty(snapshot):
                raise InvalidInput(f"{old.label} is empty, so there is nothing to copy. Name the source first.")
            new = stack.enter_context(_opened_target(target, open_store))
            with new.write([WHOLE_STORE]) as db:
                if not is_empty(db):
                    raise InvalidInput(
                        f"{new.label} is not empty, and was left untouched. Give a new file or database."
                    )
                rows = copy_rows(snapshot, db, progress)
            revisions = _revisions(snapshot)
        return Migrated(source=old.label, target=new.label, rows=rows, source_changed=_has_moved(old, revisions))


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
    total, done = sum(old.rows(f"SELECT count(*) FROM {table.name}")[0][0] for table in tables), 0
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
        rows = db.rows("SELECT max(seq) FROM sqlite_sequence WHERE name = ?", [table.name])
    else:
        rows = db.rows("SELECT pg_sequence_last_value(pg_get_serial_sequence(?, ?))", [table.name, table.serial])
    return int(rows[0][0] or 0)


@contextmanager
def _opened_target(location: str, open_store: Opener) -> Iterator[Database]:
    """After a failure, a file that was made for the copy is removed."""
    is_new = _is_missing_file(location)
    with closing(open_store(location)) as database:
        try:
            yield database
        except BaseException:
            if is_new and isinstance(database, SqliteDatabase):
                _remove_if_empty(database)
            raise


def _remove_if_empty(database: SqliteDatabase) -> None:
    with suppress(StoreError, OSError):
        with database.read() as db:
            if not is_empty(db):
                return
        database.close()
        database.path.unlink()


def _is_missing_file(location: str) -> bool:
    try:
        return "://" not in location and not Path(location).expanduser().exists()
    except (OSError, RuntimeError):  # opening it will tell the cause
        return False


def is_empty(db: Connection) -> bool:
    return not any(db.rows(f"SELECT 1 FROM {name} LIMIT 1") for name in shared_tables() if name != "meta")


def _revisions(db: Connection) -> list[Row]:
    return db.rows("SELECT name, revision FROM namespaces ORDER BY name")


def _has_moved(database: Database, revisions: list[Row]) -> bool:
    """The copy stands by now, so a source that cannot be read is no failure. It may have changed, though."""
    with suppress(StoreError), database.read() as db:
        return _revisions(db) != revisions
    return True


def _is_sqlite(db: Connection) -> bool:
    return isinstance(db, SqliteConnection)
