"""Restoring a backup. It is one transaction on the store itself, so programs that have it open carry on."""

from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from engram.core.caller import Caller
from engram.core.curation import Backup, Restored, Work
from engram.core.errors import InvalidInput, StoreDamaged, StoreError
from engram.core.kinds import Event
from engram.core.settings import Settings
from engram.core.times import from_micros, to_micros
from engram.db import feed, jobs, snapshots
from engram.db.copying import copy_rows, is_empty
from engram.db.database import WHOLE_STORE, Connection, Row, new_id
from engram.db.holdings import Kept
from engram.db.snapshots import Folder
from engram.db.sqlite import SqliteDatabase
from engram.features.backup.repair import forget_as_in
from engram.features.forgetting.copies import carry_over, opened_copy, own_backups, purge_backups
from engram.features.forgetting.screening import screen_store
from engram.jobs import DAILY, Job, Reach
from engram.runtime import Context, Runtime, every_holding

# Making backups: by hand, and as a job.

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


# Restoring a backup. It is one transaction on the store itself, so programs that have it open carry on.

_RESTORER = Caller(agent="restore")
_MEMORIES = "SELECT id, namespace, project, revision FROM memories"


def restore(location: str, backup: Path, settings: Settings, now: datetime) -> Restored:
    file = None if "://" in location else Path(location).expanduser().absolute()
    if file and file.exists() and backup.exists() and backup.samefile(file):
        raise InvalidInput(f"{backup} is the store itself. Name a backup: `engram backup --list` shows them.")
    with snapshots.checked_copy(backup, Folder(file or location, settings).path) as staged:
        try:
            return _into(location, backup, staged, settings, now)
        except StoreDamaged:
            if not file:
                raise
        has_read = forget_as_in(file, staged, settings, now)
        aside = snapshots.replace_damaged(file.resolve(), None, now)
        warning = "The store was damaged, and is kept as it was. Restart any program that had it open."
        lost = "What it had forgotten could not be read, so the backup may have brought some of that back."
        restored = _into(location, backup, staged, settings, now)
        return replace(restored, kept=str(aside), warnings=[warning] if has_read else [warning, lost])


def _into(location: str, backup: Path, staged: Path, settings: Settings, now: datetime) -> Restored:
    with closing(Runtime(location, settings)) as runtime:
        ctx, database = Context(runtime, _RESTORER, now), runtime.database
        # The lock comes first, so that no write or erasure falls between the copy that is kept and the restore.
        with opened_copy(ctx, staged) as copy, database.write([WHOLE_STORE]) as db:
            still_forgotten = carry_over(db, copy)
            if copy.runtime.awaits_screening():
                screen_store(copy.runtime)
            kept = None if is_empty(db) else back_up(ctx, sort=snapshots.BEFORE_RESTORE).path
            with copy.runtime.database.read() as source:
                _replace_rows(source, db)
            if runtime.mirror:
                runtime.mirror.enqueue(db)
            feed.sign(db, _RESTORER.agent, now)
            ((memories, turns),) = db.rows(snapshots.COUNTS)
        if runtime.mirror:
            runtime.mirror.drain_soon()
    return Restored(
        store=database.label,
        backup=str(backup),
        kept=kept,
        memories=memories,
        turns=turns,
        still_forgotten=still_forgotten,
    )


def _replace_rows(source: Connection, db: Connection) -> None:
    before, revisions = db.rows(_MEMORIES), db.rows("SELECT name, revision FROM namespaces")
    heads = {name: feed.head(db, name) for name, _ in revisions}
    live = [name for name, holding in every_holding().items() if holding.kept is Kept.LIVE]
    copy_rows(source, db, leaving=() if is_empty(db) else live)
    db.run("DELETE FROM receipts")  # the writes that they vouch for may be gone
    # Revisions never run backwards, and a new epoch makes every process drop what it has cached.
    db.run_many(
        "INSERT INTO namespaces (name, revision, epoch) VALUES (?, ?, '') ON CONFLICT (name)"
        " DO UPDATE SET revision = excluded.revision WHERE namespaces.revision < excluded.revision",
        revisions,
    )
    db.run("UPDATE namespaces SET revision = revision + 1, epoch = ?", [new_id()])
    _tell_the_feed(db, before, heads)


def _tell_the_feed(db: Connection, before: list[Row], heads: dict[str, int]) -> None:
    """The differences go past every position that a reader of the feed may have reached."""
    old, new = ({row[0]: row for row in rows} for rows in (before, db.rows(_MEMORIES)))
    reached = {name: max(heads.get(name, 0), feed.head(db, name)) for (name,) in db.rows("SELECT name FROM namespaces")}
    rows = []
    for id_, (_, namespace, project, _) in (old | new).items():
        if old.get(id_) != new.get(id_):
            event = Event.ERASED if id_ not in new else Event.UPDATED if id_ in old else Event.CREATED
            reached[namespace] += 1
            rows.append((namespace, reached[namespace], project, str(event), id_))
    db.run_many("INSERT INTO changes (namespace, position, project, event, memory) VALUES (?, ?, ?, ?, ?)", rows)


JOB = Job("backup", keep_backups, DAILY, is_due=has_forgotten, reach=Reach.STORE)
