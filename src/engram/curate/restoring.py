"""Restoring a backup. It is one transaction on the store itself, so programs that have it open carry on."""

from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from engram.curate.backups import back_up
from engram.curate.repairing import forget_as_in
from engram.domain.caller import Caller
from engram.domain.curation import Restored
from engram.domain.errors import InvalidInput, StoreDamaged
from engram.domain.kinds import Event
from engram.domain.settings import Settings
from engram.runtime import Context, Runtime
from engram.store import feed, snapshots
from engram.store.copying import copy_rows, is_empty
from engram.store.database import WHOLE_STORE, Connection, Row, new_id
from engram.store.snapshots import Folder
from engram.write.purging import carry_over, opened_copy
from engram.write.screening import screen_store

_RESTORER = Caller(agent="restore")
# A revoked token must not come back, nor money that was spent, and leases belong to workers that run now.
_NEVER_REPLACED = ("tokens", "llm_usage", "jobs")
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
    unsent = db.rows("SELECT namespace, memory FROM outbox")
    copy_rows(source, db, leaving=() if is_empty(db) else _NEVER_REPLACED)
    db.run("DELETE FROM receipts")
    db.run_many("INSERT INTO outbox (namespace, memory) VALUES (?, ?)", unsent)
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
