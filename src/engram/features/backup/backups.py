"""Making backups: by hand, and as a job. They concern a whole store and this machine's files, so no server does."""

import os
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

from engram.core.caller import Caller
from engram.core.credentials import is_server
from engram.core.errors import InvalidInput, NotAllowed, StoreError
from engram.core.settings import Settings
from engram.core.settings_file import load_settings, store_location
from engram.core.times import from_micros, system_clock, to_micros
from engram.db import backup_files, fingerprints, jobs
from engram.db.backup_files import Backup, BackupFolder
from engram.db.database import Connection
from engram.db.opening import open_database
from engram.db.sqlite import SqliteDatabase
from engram.features.forgetting.copies import purge_backups
from engram.jobs import DAILY, Job, Reach, Work
from engram.runtime import Context, Runtime

Place = str | os.PathLike[str]
_MADE_AT, _REVISIONS, _FORGOTTEN = "backup: made at", "backup: revisions", "backup: forgotten"


def backup(path: Place | None = None, *, store: Place | None = None) -> Backup:
    """Copy a store, by default your own, to a verified SQLite file: at `path`, or among its rotating backups."""
    location, settings = held_store(store)
    if (file := file_of(location)) and not file.exists():
        raise InvalidInput(f"There is no store at {location!r} yet, so there is nothing to back up. Check --store.")
    with closing(Runtime(location, settings)) as runtime:
        ctx, database = Context(runtime, Caller(agent="backup"), system_clock()), runtime.database
        if path is None:
            return back_up(ctx)
        with backup_files.file_errors(target := checked_path(path)), database.read() as db:
            if target.is_dir():
                target /= BackupFolder.of(database, settings).new_name(ctx.now, backup_files.identity(db)).name
            if target.exists():
                raise InvalidInput(f"{target} exists already, and was left untouched. Give a new name, or a folder.")
        return backup_files.write(database, target, settings)


def backups(*, store: Place | None = None) -> list[Backup]:
    """A store's rotating backups, oldest first."""
    location, settings = held_store(store)
    if file := file_of(location):  # it may be lost or damaged
        folder = BackupFolder(file, settings)
    else:
        with closing(open_database(location, settings.store)) as database:
            folder = BackupFolder.of(database, settings)
    readable = []
    for path in folder.files():
        with suppress(StoreError):
            readable.append(backup_files.described(path))
    return readable


def back_up(ctx: Context, sort: str = "") -> Backup:
    """Into the store's folder of backups, from which the oldest of that sort then goes."""
    return BackupFolder.of(ctx.runtime.database, ctx.settings).add(ctx.runtime.database, ctx.now, sort)


def held_store(store: Place | None) -> tuple[str, Settings]:
    settings = load_settings()
    if is_server(location := store_location(store, settings)):
        raise NotAllowed("Backups concern every agent, so no token allows them. Run this where the store is.")
    return location, settings


def file_of(location: str) -> Path | None:
    """None for a PostgreSQL store."""
    return None if "://" in location else checked_path(location)


def checked_path(given: Place) -> Path:
    with suppress(OSError, RuntimeError, TypeError):
        if (name := os.fspath(given)) and "\0" not in name:
            return Path(name).expanduser().absolute()
    raise InvalidInput(f"{given!r} cannot name a file. Give a full path.")


def keep_backups(ctx: Context) -> Work:
    """The job: a backup if one is due, and then what was forgotten goes from them all."""
    database, counts = ctx.runtime.database, {}
    with database.read() as db:
        revisions = int(db.value(backup_files.REVISIONS))
        is_due, forgotten = _is_due(ctx, db, revisions), fingerprints.count(db)
    if is_due:
        back_up(ctx)
        counts["made"] = 1
        with database.write() as db:
            jobs.set_cursor(db, "", _MADE_AT, to_micros(ctx.now))
            jobs.set_cursor(db, "", _REVISIONS, revisions)
    counts["forgotten memories erased"] = purge_backups(ctx)
    with database.write() as db:
        jobs.set_cursor(db, "", _FORGOTTEN, forgotten)
    return Work(counts)


def has_forgotten(ctx: Context) -> bool:
    with ctx.runtime.database.read() as db:
        return fingerprints.count(db) != jobs.cursor(db, "", _FORGOTTEN)


def _is_due(ctx: Context, db: Connection, revisions: int) -> bool:
    """A PostgreSQL store is not copied, unasked, to whichever machine happens to run the job."""
    settings = ctx.settings.backup
    if not settings.every_days or not (isinstance(ctx.runtime.database, SqliteDatabase) or settings.folder):
        return False
    age = abs(ctx.now - from_micros(jobs.cursor(db, "", _MADE_AT)))
    return age >= timedelta(days=settings.every_days) and revisions != jobs.cursor(db, "", _REVISIONS)


JOB = Job("backup", keep_backups, DAILY, is_due=has_forgotten, reach=Reach.STORE)
