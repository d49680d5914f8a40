"""Opens a store for use. One in an older format is backed up, and only then migrated."""

import logging

from engram.domain.errors import StoreDamaged, StoreError, StoreUnavailable
from engram.domain.settings import Settings
from engram.domain.times import system_clock
from engram.store.database import Database
from engram.store.opening import open_database
from engram.store.schema import FORMAT_VERSION

logger = logging.getLogger("engram")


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
    from engram.store.snapshots import BEFORE_UPGRADE, Folder

    kept = []

    def back_up() -> None:
        if not is_copy:
            kept.append(Folder.of(database, settings).add(database, system_clock(), settings, BEFORE_UPGRADE))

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
