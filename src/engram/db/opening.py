"""Opens a store for use. One in an older format is backed up, and only then migrated."""

import logging
import os
import sys
from pathlib import Path

from engram.core.errors import InvalidInput, StoreDamaged, StoreError, StoreUnavailable
from engram.core.installation import how_to_add
from engram.core.settings import Settings, StoreSettings
from engram.core.times import system_clock
from engram.db.database import Database
from engram.db.schema import FORMAT_VERSION
from engram.db.sqlite import SqliteDatabase

logger = logging.getLogger("engram")


def open_database(location: str, settings: StoreSettings) -> Database:
    """In whatever format it has. `open_store` is for using it."""
    if location.startswith(("postgresql://", "postgres://")):
        return _open_postgres(location, settings)
    if "://" in location or location == ":memory:" or "\0" in location:
        raise InvalidInput("The store must be a file or a database. Give a SQLite path or a postgresql:// URL.")
    try:
        name = location.encode(sys.getfilesystemencoding(), "surrogateescape")  # on Windows, fsencode takes anything
        path = Path(os.fsdecode(name)).expanduser().absolute()
    except (OSError, RuntimeError, UnicodeError):  # a deleted working folder, an unknown ~user, a lone surrogate
        raise InvalidInput(f"Cannot find the store {location!r}. Give its full path.") from None
    return SqliteDatabase(path, settings.busy_seconds)


def _open_postgres(url: str, settings: StoreSettings) -> Database:
    try:
        from engram.db.postgres import PostgresDatabase
    except ImportError:
        raise StoreError(f"A PostgreSQL store needs its driver. {how_to_add('postgres')}") from None
    return PostgresDatabase(url, settings)


def open_store(location: str, settings: Settings, *, is_copy: bool = False) -> Database:
    """A backup, or a copy of one, gets no backup of its own."""
    database = open_database(location, settings.store)
    try:
        if database.format < FORMAT_VERSION:
            _upgrade(database, settings, is_copy)
    except BaseException:
        database.close()
        raise
    return database


def _upgrade(database: Database, settings: Settings, is_copy: bool) -> None:
    from engram.db.backup_files import BEFORE_UPGRADE, BackupFolder

    kept = []

    def back_up() -> None:
        if not is_copy:
            kept.append(BackupFolder.of(database, settings).add(database, system_clock(), BEFORE_UPGRADE))

    try:
        database.upgrade(back_up)
    except (StoreUnavailable, StoreDamaged):
        raise
    except StoreError as error:
        step = "migrating it" if kept or is_copy else "the backup that comes first"
        raise StoreError(
            f"{database.label} is still in format {database.format}, and unchanged. "
            f"This Engram needs format {FORMAT_VERSION}, but {step} failed. {error}"
        ) from None
    for backup in kept:
        logger.warning("Upgraded %s to format %d. It was backed up to %s", database.label, FORMAT_VERSION, backup.path)
