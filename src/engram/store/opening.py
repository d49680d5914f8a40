"""From a location to an open database."""

import os
from pathlib import Path

from engram.domain.errors import InvalidInput, StoreError
from engram.domain.installation import how_to_add
from engram.domain.settings import StoreSettings
from engram.store.database import Database
from engram.store.sqlite import SqliteDatabase


def open_database(location: str, settings: StoreSettings) -> Database:
    """In whatever format it has. `upgrading.open_store` is for using it."""
    if location.startswith(("postgresql://", "postgres://")):
        return _open_postgres(location, settings)
    if "://" in location or location == ":memory:" or "\0" in location:
        raise InvalidInput("The store must be a file or a database. Give a SQLite path or a postgresql:// URL.")
    try:
        path = Path(os.fsdecode(os.fsencode(location))).expanduser().absolute()
    except (OSError, RuntimeError, UnicodeError):  # a deleted working folder, an unknown ~user, a lone surrogate
        raise InvalidInput(f"Cannot find the store {location!r}. Give its full path.") from None
    return SqliteDatabase(path, settings.busy_seconds)


def _open_postgres(url: str, settings: StoreSettings) -> Database:
    try:
        from engram.store.postgres import PostgresDatabase
    except ImportError:
        raise StoreError(f"A PostgreSQL store needs its driver. {how_to_add('postgres')}") from None
    return PostgresDatabase(url, settings)
