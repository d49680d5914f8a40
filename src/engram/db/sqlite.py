"""The SQLite dialect: one file, shared by any number of processes and threads."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from engram.core import plain_files
from engram.core.errors import MEND, StoreDamaged, StoreError, StoreUnavailable
from engram.db import schema
from engram.db.database import WHOLE_STORE, Connection, Corpus, Database, Query, Row

APPLICATION_ID = 0x456E6772  # "Engr"
_OLDEST_SQLITE = (3, 35)
_WAL_BYTES = 768 * 2**10
_TYPES = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "key": "INTEGER PRIMARY KEY", "blob": "BLOB"}
_NOT_A_STORE = "is not an Engram store. It was left untouched; choose another path with --store or ENGRAM_STORE."
_DAMAGED = f"is damaged. {MEND}"
# Damage that SQLite reports as a plain error.
_SIGNS_OF_DAMAGE = re.compile(
    "unsupported file format|not decode to UTF-8|vtable constructor|fts5 file format|too big$"
)
_FAULTS = {
    sqlite3.SQLITE_NOTADB: f"{_NOT_A_STORE[:-1]}, or if it was one, run `engram doctor --fix`.",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. Free some space and try again.",
    sqlite3.SQLITE_READONLY: "is read-only. Make the file and its folder writable, or choose another store.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that it is a file, and that you may write to it and its folder.",
    sqlite3.SQLITE_IOERR: "could not be read or written: the disk is full or failing. Check it and try again.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
}
# Closing any descriptor of a file drops the process's locks on it, so no thread may connect during creation.
_creating = threading.Lock()


def uri_of(path: Path) -> str:
    """`Path.as_uri` makes a host of a Windows share's server, which SQLite refuses."""
    name = quote(os.fsencode(path.absolute().as_posix()), safe="/:")
    return f"file://{name}" if name.startswith("/") else f"file:///{name}"


class SqliteConnection(Connection):
    def __init__(self, raw: sqlite3.Connection) -> None:
        self._raw = raw

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._raw.execute(sql, parameters).fetchall()

    def batches(self, sql: str, parameters: Sequence[Any], size: int) -> Iterator[list[Row]]:
        cursor = self._raw.execute(sql, parameters)
        while batch := cursor.fetchmany(size):
            yield batch

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self._raw.execute(sql, parameters).rowcount

    def run_many(self, sql: str, parameters: Iterable[Sequence[Any]]) -> None:
        self._raw.executemany(sql, parameters)

    def migrate(self, version: int, to: int = schema.FORMAT_VERSION) -> None:
        schema.migrate(self.run, version, to, "sqlite", _TYPES)
        self.run(f"PRAGMA application_id = {APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {to:d}")

    def add_terms(self, corpus: Corpus, namespace: str, passage: int, terms: Collection[str]) -> None:
        self.run(f"INSERT INTO {corpus}_terms (rowid, terms) VALUES (?, ?)", [passage, " ".join(terms)])

    def drop_terms(self, corpus: Corpus, passages: Sequence[int]) -> None:
        self.run_many(f"DELETE FROM {corpus}_terms WHERE rowid = ?", [(passage,) for passage in passages])

    def postings(self, corpus: Corpus, namespaces: Sequence[str], term: str, after: int) -> str:
        sql = f"SELECT group_concat(rowid) FROM {corpus}_terms WHERE {corpus}_terms MATCH ? AND rowid > ?"
        return self.value(sql, [f'"{term}"', after]) or ""

    def nearest(self, corpus: Corpus, namespaces: Sequence[str], model: str, sketch: bytes, limit: int) -> list[int]:
        return []

    def copy_to(self, path: Path) -> None:
        """The whole database, page by page, as of one moment."""
        with closing(sqlite3.connect(path)) as copy:
            self._raw.backup(copy)


class SqliteDatabase(Database):
    def __init__(self, path: Path, busy_seconds: float, new_format: int = schema.FORMAT_VERSION) -> None:
        """`new_format` is for a store that does not exist yet."""
        self.path = path
        self.label = str(path)
        self._busy_seconds = busy_seconds
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        self._frozen = False
        # Threads queue here instead of polling SQLite's lock.
        self._writer = threading.Lock()
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(f"This Python has SQLite {sqlite3.sqlite_version}. Use one with SQLite 3.35 or later.")
        self._create_file()
        self._log = Path(f"{path.resolve()}-wal")
        self.snapshots = Path(f"{path.resolve()}-search")
        """A folder for what searches derive from the rows."""
        try:
            self._open(new_format)
        except StoreError:
            self.close()
            raise

    @contextmanager
    def read(self, expected: Sequence[Query] = ()) -> Iterator[SqliteConnection]:
        with self._borrowed() as raw:
            raw.execute("BEGIN")
            self._readable_format(db := SqliteConnection(raw))
            yield db

    def damage(self) -> list[str]:
        with self.read() as db:
            if faults := [" ".join(each.split()) for each in db.column("PRAGMA integrity_check(5)") if each != "ok"]:
                return faults
        try:
            # Before 3.44 that check leaves out the keyword index, whose own check needs the write lock.
            with self.write(wait=False) as db:
                for corpus in Corpus:
                    db.run(f"INSERT INTO {corpus}_terms ({corpus}_terms) VALUES ('integrity-check')")
        except StoreError as error:
            return ["The keyword index is malformed."] if isinstance(error, StoreDamaged) else []
        return []

    def scrub(self) -> None:
        # FTS5 keeps deleted terms until its segments merge, and pages keep stale copies of rows that once moved.
        with self.write() as db:
            self._drop_snapshots()
            for corpus in Corpus:
                db.run(f"INSERT INTO {corpus}_terms ({corpus}_terms) VALUES ('optimize')")
        with self._sole_writer(wait=True) as raw:
            raw.execute("VACUUM")
            deadline = time.monotonic() + self._busy_seconds
            while raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise self._busy()
                time.sleep(0.02)

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _locked(
        self, namespaces: Collection[str], wait: bool, is_long: bool = False, expected: Sequence[Query] = ()
    ) -> Iterator[SqliteConnection]:
        with self._sole_writer(wait) as raw:
            raw.execute("BEGIN IMMEDIATE")
            self._check_same_file()
            yield SqliteConnection(raw)
            raw.commit()
            self._checkpoint(raw)

    def _drop_snapshots(self) -> None:
        try:
            for file in self.snapshots.iterdir() if self.snapshots.is_dir() else ():
                plain_files.remove(str(file))
        except OSError as error:
            raise StoreError(f"Cannot empty the folder {self.snapshots}: {error.strerror}. Delete it.") from None

    def _checkpoint(self, writer: sqlite3.Connection) -> None:
        """Holds the write lock, as SQLite's automatic checkpoints do not.

        Before 3.51.3, a checkpoint that overlaps a commit can lose transactions: sqlite.org/wal.html#the_wal_reset_bug
        """
        with suppress(OSError, sqlite3.Error, StoreError):  # the write is safe in the log, and the next one tries again
            if self._log.stat().st_size > _WAL_BYTES:
                with self._without_waiting(writer):
                    writer.execute("BEGIN IMMEDIATE")
                with self._borrowed() as other:
                    other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _create_file(self) -> None:
        """SQLite gives its side files the main file's permissions, so only that one needs them."""
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _creating:
                if not self.path.exists():
                    os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._opened = self.path.stat()
        except OSError as error:
            raise StoreError(
                f"Cannot create {self.label}: {error.strerror}. Choose a writable place with --store or ENGRAM_HOME."
            ) from None
        # On a read-only disk SQLite cannot make the side files that reading in WAL mode needs.
        self._frozen = not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-wal").exists()

    def _check_same_file(self) -> None:
        """A long-lived process may outlast the file. SQLite would write on regardless."""
        with suppress(OSError):
            if os.path.samestat(self._opened, self.path.stat()):
                return
        raise StoreError(f"{self.label} was deleted or replaced while in use, so nothing was written. Open it again.")

    def _open(self, new_format: int) -> None:
        self.format = self._found_format()
        if not self.format:
            with self._locked([WHOLE_STORE], wait=True) as db:
                if not self._readable_format(db):  # another process may have been quicker
                    db.migrate(0, new_format)
                self.format = self._readable_format(db)

    def _found_format(self) -> int:
        """Only a file that is a store, or empty, is switched to WAL."""
        deadline = time.monotonic() + self._busy_seconds
        while True:
            try:
                with self.read() as db:
                    version = self._stored_format(db)
                if not self._frozen:
                    with self._borrowed() as raw:
                        raw.execute("PRAGMA journal_mode = WAL")
            except StoreUnavailable:  # the switch ignores the busy timeout
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
            else:
                return version

    def _stored_format(self, db: Connection) -> int:
        """0 for an empty file."""
        if db.value("PRAGMA application_id") == APPLICATION_ID:
            return int(db.value("PRAGMA user_version"))
        if db.rows("SELECT 1 FROM sqlite_master WHERE name = 'memories_passages'"):
            raise StoreDamaged(f"{self.label} {_DAMAGED}")
        # SQLite takes a file of one byte for an empty database.
        if db.rows("SELECT 1 FROM sqlite_master LIMIT 1") or self.path.stat().st_size == 1:
            raise StoreError(f"{self.label} {_NOT_A_STORE}")
        with suppress(OSError):
            self.path.chmod(0o600)
        return 0

    def _connect(self) -> sqlite3.Connection:
        address = f"{uri_of(self.path)}?mode={'ro&immutable=1' if self._frozen else 'rw'}"
        raw = sqlite3.connect(
            address, timeout=self._busy_seconds, uri=True, isolation_level=None, check_same_thread=False
        )
        try:
            for pragma in (
                "synchronous = FULL",
                "fullfsync = ON",
                "secure_delete = ON",
                "wal_autocheckpoint = 0",
                f"journal_size_limit = {_WAL_BYTES}",
            ):
                raw.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            raw.close()
            raise
        return raw

    @contextmanager
    def _borrowed(self) -> Iterator[sqlite3.Connection]:
        if self._closed:
            raise StoreError(f"The store {self.label} is closed. Make a new Engram to use it again.")
        try:
            try:
                raw = self._idle.pop()
            except IndexError:
                raw = self._connect()
            try:
                yield raw
            finally:
                raw.rollback()
                self._idle.append(raw)
                if self._closed:
                    self.close()
        except sqlite3.Error as error:
            raise self._translated(error) from error
        except UnicodeDecodeError as error:
            if not error.object.startswith(b"malformed database schema"):  # SQLite's message quotes the garbage
                raise
            raise StoreDamaged(f"{self.label} {_DAMAGED}") from None

    @contextmanager
    def _sole_writer(self, wait: bool) -> Iterator[sqlite3.Connection]:
        if not self._writer.acquire(timeout=self._busy_seconds if wait else 0):
            raise self._busy()
        try:
            with self._borrowed() as raw, nullcontext() if wait else self._without_waiting(raw):
                yield raw
        finally:
            self._writer.release()

    @contextmanager
    def _without_waiting(self, raw: sqlite3.Connection) -> Iterator[None]:
        raw.execute("PRAGMA busy_timeout = 0")
        try:
            yield
        finally:
            raw.execute(f"PRAGMA busy_timeout = {int(self._busy_seconds * 1000)}")

    def _busy(self) -> StoreUnavailable:
        return StoreUnavailable(f"{self.label} is locked by another program. Try again when that has finished.")

    def _translated(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            return self._busy()
        if _SIGNS_OF_DAMAGE.search(str(error)):
            code = sqlite3.SQLITE_CORRUPT
        fault = _FAULTS.get(code, f"failed: {error}. If this recurs, run `engram doctor --fix`.")
        sort = StoreDamaged if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) else StoreError
        return sort(f"{self.label} {fault}")
