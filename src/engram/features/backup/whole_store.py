"""Backups, repair and migrating. They concern a whole store and this machine's files, so no server offers them."""

import os
from contextlib import closing
from pathlib import Path

from engram.core.caller import Caller
from engram.core.credentials import is_server
from engram.core.curation import Backup, Repaired, Restored
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.records import Migrated
from engram.core.settings import Settings
from engram.core.settings_file import load_settings
from engram.core.times import system_clock
from engram.db.copying import copy_store
from engram.db.opening import open_database, open_store
from engram.db.snapshots import Folder
from engram.features.backup import backups as backup_backups
from engram.features.backup import repair as backup_repair
from engram.handle import Progress, store_location
from engram.runtime import Context, Runtime

Place = str | os.PathLike[str]


def backup(path: Place | None = None, *, store: Place | None = None) -> Backup:
    """Copy a store, by default your own, to a verified SQLite file: at `path`, or among its rotating backups."""
    location, settings = _held(store)
    if "://" not in location and not _path(location).exists():
        raise InvalidInput(f"There is no store at {location!r} yet, so there is nothing to back up. Check --store.")
    with closing(Runtime(location, settings)) as runtime:
        ctx = Context(runtime, Caller(agent="backup"), system_clock())
        return backup_backups.back_up(ctx, None if path is None else _path(path))


def backups(*, store: Place | None = None) -> list[Backup]:
    """A store's rotating backups, oldest first."""
    location, settings = _held(store)
    if "://" not in location:  # it may be lost or damaged
        return backup_backups.listed(Folder(_path(location), settings))
    with closing(open_database(location, settings.store)) as database:
        return backup_backups.listed(Folder.of(database, settings))


def restore(path: Place, *, store: Place | None = None) -> Restored:
    """Put a store back as it was in a backup, but for what was forgotten since. What it replaces is kept."""
    location, settings = _held(store)
    return backup_backups.restore(location, _path(path), settings, system_clock())


def migrate(
    source: str | os.PathLike[str] | None, target: str | os.PathLike[str], *, progress: Progress | None = None
) -> Migrated:
    """Copy a whole store, every agent's part of it, into an empty one, and verify the copy. None is your own store."""
    if "" in (source, target):
        raise InvalidInput("A store's address is empty. Give a SQLite path or a postgresql:// URL.")
    settings = load_settings()
    return copy_store(store_location(source, settings), str(target), lambda at: open_store(at, settings), progress)


def repair(*, store: Place | None = None) -> Repaired | None:
    """Mend a store that is damaged or lost, from what can be read of it and from its backups. None if it is sound."""
    location, settings = _held(store)
    return backup_repair.repair(location, settings, system_clock())


def embed(*, store: Place | None = None, anew: bool = False) -> int:
    """Embed what waits in every agent's memory, or with `anew` all of it. Returns how many passages that was."""
    location, settings = _held(store)
    return backup_repair.embed_all(location, settings, system_clock(), anew=anew)


def _held(store: Place | None) -> tuple[str, Settings]:
    settings = load_settings()
    if is_server(location := store_location(store, settings)):
        raise NotAllowed("Backups concern every agent, so no token allows them. Run this where the store is.")
    return location, settings


def _path(given: Place) -> Path:
    try:
        if (name := os.fspath(given)) and "\0" not in name:
            return Path(name).expanduser().absolute()
    except (OSError, RuntimeError, TypeError):
        pass
    raise InvalidInput(f"{given!r} cannot name a file. Give a full path.")
