"""Backups as files: each is a whole SQLite store, checked before it gets its name."""

import hashlib
import os
import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from engram.core import plain_files
from engram.core.errors import MEND, InvalidInput, StoreDamaged, StoreError
from engram.core.paths import data_folder
from engram.core.plain_files import once_free
from engram.core.settings import Settings
from engram.db import meta
from engram.db.copy import copy_rows
from engram.db.database import WHOLE_STORE, Connection, Database, new_id
from engram.db.sqlite import APPLICATION_ID, SqliteDatabase, uri_of

BEFORE_RESTORE, BEFORE_UPGRADE = "-before-restore", "-before-upgrade"
COUNTS = "SELECT (SELECT count(*) FROM memories WHERE status <> 'superseded'), (SELECT count(*) FROM turns)"
REVISIONS = "SELECT coalesce(sum(revision), 0) FROM namespaces"
_PREFIX, _DIGITS = ".partial-", 16
_IN_USE = 32  # Windows' ERROR_SHARING_VIOLATION
_STAMP = "%Y%m%d-%H%M%S-%f"
_NAME = r"-(?P<at>\d{8}-\d{6}-\d{6})-(?P<store>[0-9a-f]{6})(?P<sort>-before-restore|-before-upgrade)?\.db"


@dataclass(frozen=True, kw_only=True)
class Backup:
    path: str
    at: datetime
    bytes: int
    memories: int
    """Current ones, of every agent."""
    turns: int


class BackupFolder:
    """Where one store's backups are kept."""

    def __init__(self, store: Path | str, settings: Settings) -> None:
        """`store` is a SQLite file's path, or a database's label."""
        if isinstance(store, Path):
            usual, self._prefix = store.parent / "backups", store.stem
        else:
            usual, self._prefix = data_folder() / "backups", f"postgres-{_short_hash(store)}"
        self.path = Path(settings.backup.folder).expanduser() if settings.backup.folder else usual
        self._settings = settings

    @classmethod
    def of(cls, database: Database, settings: Settings) -> "BackupFolder":
        return cls(database.path if isinstance(database, SqliteDatabase) else database.label, settings)

    def new_name(self, now: datetime, store: str, sort: str = "") -> Path:
        moment = now.astimezone(UTC)
        while (path := self.path / f"{self._prefix}-{moment:{_STAMP}}-{store}{sort}.db").exists():
            moment += datetime.resolution
        return path

    def files(self, store: str | None = None, sort: str | None = None) -> list[Path]:
        """Oldest first. `store` is an `identity`: a path may have held several stores in turn."""
        pattern = re.compile(re.escape(self._prefix) + _NAME)
        named = ((path, pattern.fullmatch(path.name)) for path in sorted(self.path.glob("*.db")))
        return [
            path
            for path, name in named
            if name and store in (None, name["store"]) and sort in (None, name["sort"] or "")
        ]

    def latest_first(self, store: str | None) -> list[Path]:
        """One store's, by default the last one's. By revision, since names go by a clock that may have been wrong."""
        if not store and (names := [re.search(_NAME, path.name) for path in self.files()]):
            store = names[-1]["store"] if names[-1] else None
        return sorted(self.files(store), key=lambda path: (BEFORE_RESTORE not in path.name, _revisions(path)))[::-1]

    def add(self, database: Database, now: datetime, sort: str = "") -> Backup:
        """Back up into this folder, from which the oldest of that sort then goes."""
        with database.read() as db:
            store = identity(db)
        with file_errors(self.path):
            path = self.new_name(now, store, sort)
        made = write(database, path, self._settings)
        self._rotate(path, store, sort)
        return made

    def _rotate(self, newest: Path, store: str, sort: str) -> None:
        """A new, empty store never pushes out the backups of the one that was lost."""
        others = [path for path in self.files(store, sort) if path != newest]
        if others and others[-1] > newest:  # the clock has been set back, so names do not tell their order
            others.sort(key=_revisions)
        with file_errors(self.path):
            for path in others[: max(len(others) - self._settings.backup.keep + 1, 0)]:
                plain_files.remove(str(path))
            sweep(self.path)


def identity(db: Connection) -> str:
    return identity_of(meta.secret(db))


def identity_of(secret: str) -> str:
    return _short_hash(secret)


def write(database: Database, target: Path, settings: Settings) -> Backup:
    with file_errors(target), scratch_file(target.parent) as partial:
        if isinstance(database, SqliteDatabase):
            with database.read() as db:
                db.copy_to(partial)
        else:
            copy = SqliteDatabase(partial, settings.store.busy_seconds, database.format)
            with closing(copy), database.read() as snapshot, copy.write([WHOLE_STORE]) as new:
                copy_rows(snapshot, new, version=database.format)
        if fault := _fault_in(partial):
            raise StoreDamaged(f"The copy of {database.label} is damaged ({fault}), and was not kept. {MEND}")
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        once_free(partial.replace, target)
        _sync_folder(target.parent)
    return described(target)


@contextmanager
def checked_copy(backup: Path, folder: Path) -> Iterator[Path]:
    """A copy to work on, so that the backup itself is only read."""
    if not backup.is_file():
        raise InvalidInput(f"There is no backup at {backup}. `engram backup --list` shows them.")
    with file_errors(folder), scratch_file(folder) as partial:
        try:
            with _reading(backup) as source, closing(sqlite3.connect(partial)) as copy:
                source.backup(copy)
            fault = _fault_in(partial)
        except sqlite3.Error as error:
            fault = str(error)
        if fault:
            raise InvalidInput(f"{backup} is not a sound backup ({fault}), so nothing was changed. Choose another.")
        yield partial


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """For a copy in the making. One that a killed process left holds memories, so `forget` sweeps them away."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _owned(path := folder / f"{_PREFIX}{secrets.token_hex(_DIGITS // 2)}"):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        yield path


def sweep(folder: Path) -> None:
    """Delete the copies whose makers have died."""
    for path in folder.glob(_PREFIX + "[0-9a-f]" * _DIGITS):
        with suppress(TimeoutError), _owned(path):
            pass


@contextmanager
def _owned(path: Path) -> Iterator[None]:
    """The lock is on a file of its own, since SQLite locks the copy. Everything of that name goes afterwards."""
    from filelock import FileLock

    lock = FileLock(f"{path}.lock", timeout=0, mode=0o600)
    lock.acquire()
    try:
        yield
    finally:
        try:
            for suffix in ("-wal", "-shm", "-journal", ""):  # a sweep looks for the last
                plain_files.remove(f"{path}{suffix}")
        finally:
            lock.release()
            with suppress(OSError):
                Path(lock.lock_file).unlink()


def damaged_holding(database: Database, text: str) -> list[Path]:
    """The files that a repair moved aside and whose bytes hold the text. Nothing can erase from them."""
    if not isinstance(database, SqliteDatabase):
        return []
    file, pattern = database.path.resolve(), re.compile(re.escape(text.encode()), re.IGNORECASE)
    aside = (each for each in file.parent.iterdir() if each.name.startswith(f"{file.name}.damaged-"))
    return [each for each in aside if pattern.search(each.read_bytes())]


def replace_damaged(file: Path, new: Path | None, now: datetime) -> Path | None:
    """Give the file and its log another name, which is returned, and put `new` in its place."""
    aside = file.with_name(f"{file.name}.damaged-{now:%Y%m%d-%H%M%S}-{new_id(4)}")
    with file_errors(file):
        for suffix in ("-wal", "-shm"):
            with suppress(FileNotFoundError):
                once_free(os.rename, f"{file}{suffix}", f"{aside}{suffix}")
        with suppress(OSError):
            if new:  # with a second name the path is never empty, which would start a new store
                aside.hardlink_to(file)
        if file.exists() and not aside.exists():
            once_free(file.rename, aside)
        if new:
            once_free(new.replace, file)
        _sync_folder(file.parent)
    return aside if aside.exists() else None


def described(path: Path) -> Backup:
    with file_errors(path), _reading(path) as raw:
        memories, turns = raw.execute(COUNTS).fetchone()
        status, name = path.stat(), re.search(f"{_NAME}$", path.name)
    at = (
        datetime.strptime(name["at"], _STAMP).replace(tzinfo=UTC)
        if name
        else datetime.fromtimestamp(status.st_mtime, UTC)
    )
    return Backup(path=str(path), at=at, bytes=status.st_size, memories=memories, turns=turns)


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "winerror", None) == _IN_USE:
            raise StoreError(f"Cannot use {path}: another program has it open. Close that, and try again.") from None
        cause = getattr(error, "strerror", None) or error
        raise StoreError(f"Cannot use {path}: {cause}. Check that it is yours, and that the disk has room.") from None


def _sync_folder(folder: Path) -> None:
    """So that a new name outlasts a power cut. Windows and some file systems cannot do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _reading(path: Path) -> closing[sqlite3.Connection]:
    """Without a log beside it the file is whole, and reading it as immutable leaves no side files."""
    mode = "ro" if Path(f"{path}-wal").exists() else "ro&immutable=1"
    return closing(sqlite3.connect(f"{uri_of(path)}?mode={mode}", uri=True))


def _revisions(path: Path) -> int:
    with suppress(OSError, sqlite3.Error), _reading(path) as raw:
        return int(raw.execute(REVISIONS).fetchone()[0])
    return -1


def _fault_in(path: Path) -> str | None:
    with _reading(path) as raw:
        if raw.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            return "it is not an Engram store"
        try:
            verdict = raw.execute("PRAGMA integrity_check(1)").fetchone()[0]
        except sqlite3.DatabaseError as error:
            verdict = str(error)
    return None if verdict == "ok" else " ".join(verdict.split())


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]
