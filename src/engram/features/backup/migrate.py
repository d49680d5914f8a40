"""Copies a whole store into an empty one: from one snapshot, in one transaction, verified before it commits."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from engram.core.errors import InvalidInput, StoreError
from engram.core.settings import Settings
from engram.core.settings_file import load_settings, store_location
from engram.db.copy import copy_rows, is_empty
from engram.db.database import WHOLE_STORE, Database
from engram.db.opening import open_store
from engram.db.sqlite import SqliteDatabase
from engram.features.backup.backups import Place
from engram.handle import Progress

_REVISIONS = "SELECT name, revision FROM namespaces ORDER BY name"


@dataclass(frozen=True, kw_only=True)
class Migrated:
    """What `migrate` copied and verified."""

    source: str
    target: str
    rows: dict[str, int]
    """By table."""
    source_changed: bool
    """Memories or turns were written to the source after the copy began, and are not in it."""


def migrate(source: Place | None, target: Place, *, progress: Progress | None = None) -> Migrated:
    """Copy a whole store, every agent's part of it, into an empty one, and verify the copy. None is your own store."""
    if "" in (source, target):
        raise InvalidInput("A store's address is empty. Give a SQLite path or a postgresql:// URL.")
    settings = load_settings()
    if _is_missing_file(location := store_location(source, settings)):
        raise InvalidInput(f"There is no store at {location!r}. Give the path or the URL of the one to copy.")
    with closing(open_store(location, settings)) as old:
        with old.read() as snapshot:
            if is_empty(snapshot):
                raise InvalidInput(f"{old.label} is empty, so there is nothing to copy. Name the source first.")
            with _opened_target(str(target), settings) as new, new.write([WHOLE_STORE]) as db:
                if not is_empty(db):
                    raise InvalidInput(
                        f"{new.label} is not empty, and was left untouched. Give a new file or database."
                    )
                rows, revisions = copy_rows(snapshot, db, progress), snapshot.rows(_REVISIONS)
        has_changed = True
        with suppress(StoreError), old.read() as db:  # the copy stands by now, so this may fail
            has_changed = db.rows(_REVISIONS) != revisions
    return Migrated(source=old.label, target=new.label, rows=rows, source_changed=has_changed)


@contextmanager
def _opened_target(location: str, settings: Settings) -> Iterator[Database]:
    """After a failure, a file that was made for the copy is removed, unless another program has written to it."""
    is_new = _is_missing_file(location)
    with closing(open_store(location, settings)) as database:
        try:
            yield database
        except BaseException:
            with suppress(StoreError, OSError):
                if is_new and isinstance(database, SqliteDatabase):
                    with database.read() as db:
                        is_unused = is_empty(db)
                    if is_unused:
                        database.close()
                        database.path.unlink()
            raise


def _is_missing_file(location: str) -> bool:
    try:
        return "://" not in location and not Path(location).expanduser().exists()
    except (OSError, RuntimeError):  # opening it will tell the cause
        return False
