"""Restoring a backup. It is one transaction on the store itself, so programs that have it open carry on."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from engram.core.caller import Caller
from engram.core.errors import InvalidInput, StoreDamaged
from engram.core.kinds import Event
from engram.core.settings import Settings
from engram.core.times import system_clock
from engram.db import backup_files, feed
from engram.db.backup_files import BackupFolder
from engram.db.copy import copy_rows, is_empty
from engram.db.database import WHOLE_STORE, Connection, Row, new_id
from engram.db.holdings import Kept
from engram.features.backup.backups import Place, back_up, checked_path, file_of, held_store
from engram.features.backup.repair import forget_as_in
from engram.features.forgetting.copies import carry_over, opened_copy
from engram.features.forgetting.screening import screen_store
from engram.runtime import Context, Runtime, every_holding

_RESTORER = Caller(agent="restore")
_MEMORIES = "SELECT id, namespace, project, revision FROM memories"


@dataclass(frozen=True, kw_only=True)
class Restored:
    store: str
    backup: str
    kept: str | None
    """The file that holds what the restore replaced. None if the store was empty."""
    memories: int
    turns: int
    still_forgotten: int
    """How many of the backup's memories were left out, having been forgotten since."""
    warnings: list[str] = field(default_factory=list)


def restore(path: Place, *, store: Place | None = None) -> Restored:
    """Put a store back as it was in a backup, but for what was forgotten since. What it replaces is kept."""
    location, settings = held_store(store)
    backup, file = checked_path(path), file_of(location)
    if file and file.exists() and backup.exists() and backup.samefile(file):
        raise InvalidInput(f"{backup} is the store itself. Name a backup: `engram backup --list` shows them.")
    with backup_files.checked_copy(backup, BackupFolder(file or location, settings).path) as staged:
        try:
            return _into(location, backup, staged, settings)
        except StoreDamaged:
            if not file:
                raise
        warnings = ["The store was damaged, and is kept as it was. Restart any program that had it open."]
        if not forget_as_in(file, staged, settings):
            warnings.append(
                "What it had forgotten could not be read, so the backup may have brought some of that back."
            )
        aside = backup_files.replace_damaged(file.resolve(), None, system_clock())
        return replace(_into(location, backup, staged, settings), kept=str(aside), warnings=warnings)


def _into(location: str, backup: Path, staged: Path, settings: Settings) -> Restored:
    with closing(Runtime(location, settings)) as runtime:
        ctx, database = Context(runtime, _RESTORER, system_clock()), runtime.database
        # The lock comes first, so that no write or erasure falls between the copy that is kept and the restore.
        with opened_copy(ctx, staged) as copy, database.write([WHOLE_STORE]) as db:
            still_forgotten = carry_over(db, copy)
            if copy.runtime.awaits_screening():
                screen_store(copy.runtime)
            kept = None if is_empty(db) else back_up(ctx, backup_files.BEFORE_RESTORE).path
            with copy.runtime.database.read() as source:
                _replace_rows(source, db)
            if runtime.mirror:
                runtime.mirror.enqueue(db)
            feed.sign(db, _RESTORER.agent, ctx.now)
            ((memories, turns),) = db.rows(backup_files.COUNTS)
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
    reached = {name: max(heads.get(name, 0), feed.head(db, name)) for name in db.column("SELECT name FROM namespaces")}
    rows = []
    for id_, (_, namespace, project, _) in (old | new).items():
        if old.get(id_) != new.get(id_):
            event = Event.ERASED if id_ not in new else Event.UPDATED if id_ in old else Event.CREATED
            reached[namespace] += 1
            rows.append((namespace, reached[namespace], project, str(event), id_))
    db.run_many("INSERT INTO changes (namespace, position, project, event, memory) VALUES (?, ?, ?, ?, ?)", rows)
