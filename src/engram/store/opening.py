"""From a location to an open database."""

from pathlib import Path

from engram.domain.errors import InvalidInput
from engram.domain.settings import StoreSettings
from engram.store.database import Database
from engram.store.sqlite import SqliteDatabase


def open_database(location: str, settings: StoreSettings) -> Database:
    if "://" in location or location == ":memory:" or "\0" in location:
        raise InvalidInput("The store must be a file. Give the path of a SQLite file.")
    return SqliteDatabase(Path(location).expanduser().absolute(), settings.busy_seconds)
