"""From a location to an open database."""

import os
from pathlib import Path

from engram.domain.errors import InvalidInput
from engram.domain.settings import StoreSettings
from engram.store.database import Database
from engram.store.sqlite import SqliteDatabase


def open_database(location: str, settings: StoreSettings) -> Database:
    if "://" in location or location == ":memory:" or "\0" in location:
        raise InvalidInput("The store must be a file. Give the path of a SQLite file.")
    try:
        path = Path(os.fsdecode(os.fsencode(location))).expanduser().absolute()
    except (OSError, RuntimeError, UnicodeError):  # a deleted working folder, an unknown ~user, a lone surrogate
        raise InvalidInput(f"Cannot find the store {location!r}. Give its full path.") from None
    return SqliteDatabase(path, settings.busy_seconds)
