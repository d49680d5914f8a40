"""Making backups: by hand, and as a job."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from engram.domain.curation import Backup, Work
from engram.domain.errors import InvalidInput, StoreError
from engram.domain.times import from_micros, to_micros
from engram.runtime import Context
from engram.store import jobs, snapshots
from engram.store.database import Connection
from engram.store.snapshots import Folder
from engram.store.sqlite import SqliteDatabase
from engram.write.purging import own_backups, purge_backups

_MADE_AT, _REVISIONS, _FORGOTTEN = "backup: made at", "backup: revisions", "backup: forgotten"


def back_up(ctx: Context, target: Path | None = None, sort: str = "") -> Backup:
    """Into the store's folder of backups, from which the oldest then goes, unless a target is given."""
    database, folder = ctx.runtime.database, Folder.of(ctx.runtime.database, ctx.settings)
    if not target:
        return folder.add(database, ctx.now, ctx.settings, sort)
    with snapshots.file_errors(target), database.read() as db:
        path = target / folder.new_name(ctx.now, snapshots.identity(db)).name if target.is_dir() else target
        if path.exists():
            raise InvalidInput(f"{path} exists already, and was left untouched. Give a new name, or a folder.")
    return snapshots.write(database, path, ctx.settings)


def listed(folder: Folder) -> list[Backup]:
    """Oldest first, without any that cannot be read."""
    found = []
    for path in folder.files():
        with suppress(StoreError):
            found.append(snapshots.described(path))
    return found


def has_forgotten(ctx: Context) -> bool:
    with ctx.runtime.database.read() as db:
        return _fingerprints(db) != jobs.cursor(db, "", _FORGOTTEN)


def keep_backups(ctx: Context) -> Work:
    database, counts = ctx.runtime.database, {}
    with database.read() as db:
        revisions = int(db.rows(snapshots.REVISIONS)[0][0])
        is_due, forgotten = _is_due(ctx, db, revisions), _fingerprints(db)
    if is_due:
        back_up(ctx)
        counts["made"] = 1
        with database.write() as db:
            jobs.set_cursor(db, "", _MADE_AT, to_micros(ctx.now))
            jobs.set_cursor(db, "", _REVISIONS, revisions)
    counts["forgotten memories erased"] = purge_backups(ctx, own_backups(ctx))
    with database.write() as db:
        jobs.set_cursor(db, "", _FORGOTTEN, forgotten)
    return Work(counts)


def _is_due(ctx: Context, db: Connection, revisions: int) -> bool:
    """A PostgreSQL store is not copied, unasked, to whichever machine happens to run the job."""
    settings = ctx.settings.backup
    if not settings.every_days or not (isinstance(ctx.runtime.database, SqliteDatabase) or settings.folder):
        return False
    age = abs(ctx.now - from_micros(jobs.cursor(db, "", _MADE_AT)))
    return age >= timedelta(days=settings.every_days) and revisions != jobs.cursor(db, "", _REVISIONS)


def _fingerprints(db: Connection) -> int:
    return int(db.rows("SELECT count(*) FROM fingerprints")[0][0])
