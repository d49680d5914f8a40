"""Reading the SQLite database in which a client keeps its sessions. It may be in use, and is never changed."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from engram.core.errors import InvalidInput

_MAGIC = b"SQLite format 3\0"


def tables_in(path: Path) -> set[str]:
    """Empty if the file is no database."""
    if not is_database(path):
        return set()
    return {name for (name,) in rows(path, "SELECT name FROM sqlite_master WHERE type = 'table'")}


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def rows(path: Path, query: str) -> Iterator[tuple[Any, ...]]:
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            yield from database.execute(query)
    except sqlite3.Error as error:
        remedy = "If the client is running, close it and try again; if it is newer than Engram, upgrade Engram."
        raise InvalidInput(f"{path} cannot be read: {error}. {remedy}") from None
