"""Mends a store: a wrong search index in place, and a damaged file by building a new one beside it."""

import os
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from engram.core.caller import Caller
from engram.core.errors import InvalidInput, StoreDamaged, StoreError
from engram.core.settings import Settings
from engram.core.times import system_clock
from engram.db import backup_files, memories
from engram.db.backup_files import Backup, BackupFolder, scratch_file
from engram.db.copy import is_empty
from engram.db.database import WHOLE_STORE, Connection, Corpus
from engram.db.opening import open_store
from engram.db.sqlite import SqliteDatabase
from engram.features.backup.backups import Place, file_of, held_store
from engram.features.backup.damaged import hold_still
from engram.features.backup.health import altered_texts, faults_of
from engram.features.backup.salvage import COUNTED, Salvage, tie_up
from engram.features.forgetting.copies import carry_over, copy_runtime, opened_copy
from engram.runtime import Context, Runtime
from engram.search.index import drop_vectors, embed_some, reindex

_REPAIRER = Caller(agent="repair")
_EMBEDDED_AT_ONCE = 1024


@dataclass(frozen=True, kw_only=True)
class Repaired:
    store: str
    memories: int
    turns: int
    is_rebuilt: bool = False
    """False if only the search index was wrong."""
    kept: str | None = None
    """Where the damaged file is now."""
    incomplete: list[str] = field(default_factory=list)
    """The tables of which not every row could be read."""
    backup: Backup | None = None
    from_backup: dict[str, int] = field(default_factory=dict)
    """How many rows of each table came from it."""
    missing: dict[str, int] = field(default_factory=dict)
    """How many memories, turns and items are known to be lost."""
    missing_keys: list[str] = field(default_factory=list)
    may_miss_more: bool = False
    may_have_unforgotten: bool = False
    """Whether the record of erasures was lost in part, and memories or turns came from the backup."""
    outdated_keys: list[str] = field(default_factory=list)
    """Their latest version is lost, so an earlier one is current."""
    garbled_ids: list[str] = field(default_factory=list)


def repair(*, store: Place | None = None) -> Repaired | None:
    """Mend a store that is damaged or lost, from what can be read of it and from its backups. None if it is sound."""
    location, settings = held_store(store)
    file = file_of(location)
    try:
        if file and is_lost(file, settings):
            return _rebuild(file, settings, is_emptied=True)
        return _in_place(location, settings) if not file or file.exists() else None
    except StoreDamaged as damage:
        if not file:
            raise StoreError(f"{str(damage).rpartition('. ')[0]}. Put a backup back with `engram restore`.") from None
    return _rebuild(file, settings)


def embed(*, store: Place | None = None, anew: bool = False) -> int:
    """Embed what waits in every agent's memory, or with `anew` all of it. Returns how many passages that was."""
    with closing(Runtime(*held_store(store))) as runtime:
        if anew:
            with runtime.database.write([WHOLE_STORE]) as db:
                drop_vectors(db)
        with runtime.database.read() as db:
            names = db.column("SELECT name FROM namespaces")
        embedded = 0
        for name in names:
            while done := embed_some(Context(runtime, Caller(agent=name), system_clock()), _EMBEDDED_AT_ONCE).done:
                embedded += done
        return embedded


def is_lost(file: Path, settings: Settings) -> bool:
    """Whether the store is gone or empty, and there are backups of one that was not."""
    return bool(orphaned_backups(file, settings)) and _looked_at(file, settings)[1]


def orphaned_backups(file: Path, settings: Settings) -> list[Path]:
    """The backups of stores that had this path before, oldest first."""
    folder = BackupFolder(file, settings)
    if not (rotating := folder.files(sort="")):
        return []
    own = folder.files(identity) if (identity := _looked_at(file, settings)[0]) else []
    return [path for path in rotating if path not in own]


def forget_as_in(file: Path, backup: Path, settings: Settings) -> bool:
    """Erase from a backup's copy what a damaged store had forgotten. False unless all of that could be read."""
    with backup_files.file_errors(file), scratch_file(backup.parent) as new, ExitStack() as held:
        salvage = Salvage(hold_still(file.resolve(), backup.parent, settings.store.busy_seconds, held))
        with (
            closing(_read_into(new, salvage, settings)) as runtime,
            opened_copy(Context(runtime, _REPAIRER, system_clock()), backup) as copy,
            runtime.database.write() as db,
        ):
            _clear_of_forgotten(copy, db, salvage)
    return "fingerprints" not in salvage.incomplete


def _looked_at(file: Path, settings: Settings) -> tuple[str | None, bool]:
    """The store's identity, and whether it is empty."""
    if not file.exists() or not file.stat().st_size:
        return None, True
    with closing(open_store(str(file), settings)) as database, database.read() as db:
        return backup_files.identity(db), is_empty(db)


def _in_place(location: str, settings: Settings) -> Repaired | None:
    with closing(Runtime(location, settings)) as runtime:
        damage, index_faults = faults_of(runtime.database)
        if damage:
            raise StoreDamaged(f"{runtime.database.label} is damaged: {damage[0].rstrip('.')}. It needs rebuilding.")
        if not index_faults:
            return None
        with runtime.database.write([WHOLE_STORE]) as db:
            reindex(Context(runtime, _REPAIRER, system_clock()), db)
            ((current, turns),) = db.rows(backup_files.COUNTS)
        return Repaired(store=runtime.database.label, memories=current, turns=turns)


def _rebuild(file: Path, settings: Settings, *, is_emptied: bool = False) -> Repaired:
    """The damaged file is only read, and stays in its place until the new one is whole."""
    folder, real = BackupFolder(file, settings), file.resolve()
    with backup_files.file_errors(file), scratch_file(real.parent) as new, ExitStack() as held:
        salvage = Salvage(hold_still(None if is_emptied else real, real.parent, settings.store.busy_seconds, held))
        if not salvage.is_engrams and not folder.files():
            raise StoreError(
                f"Nothing in {file} looks like an Engram store, and {folder.path} has no backup of one. It was left "
                "untouched; move it away to start afresh, or run `engram restore PATH` with a backup from elsewhere."
            )
        with closing(_read_into(new, salvage, settings)) as runtime:
            with runtime.database.write() as db:
                repaired = _complete(Context(runtime, _REPAIRER, system_clock()), db, salvage, folder)
            runtime.database.scrub()
        if os.name == "nt":
            held.close()  # Windows cannot rename a file that is open
        kept = backup_files.replace_damaged(real, new, system_clock())
    return replace(repaired, store=str(file), kept=str(kept) if kept else None)


def _read_into(new: Path, salvage: Salvage, settings: Settings) -> Runtime:
    with closing(SqliteDatabase(new, settings.store.busy_seconds, salvage.format)) as fresh, fresh.write() as db:
        salvage.read_into(db)
    return copy_runtime(new, settings)


def _clear_of_forgotten(copy: Context, db: Connection, salvage: Salvage) -> None:
    with copy.runtime.database.read() as source:
        salvage.take_erasures(db, source)
    carry_over(db, copy)


def _complete(ctx: Context, db: Connection, salvage: Salvage, folder: BackupFolder) -> Repaired:
    with ExitStack() as stack:
        wanted = salvage.incomplete or altered_texts(db)
        backup, copy = _best_backup(ctx, db, salvage, folder, stack) if wanted else (None, None)
        if copy:
            _clear_of_forgotten(copy, db, salvage)
            with copy.runtime.database.read() as source:
                salvage.fill(db, source)
        else:
            salvage.take_erasures(db, None)
    garbled, outdated = _accept_altered_texts(db), tie_up(db)
    reindex(ctx, db)
    missing = {name: salvage.missing(db, name) for name in COUNTED}
    ((current, turns),) = db.rows(backup_files.COUNTS)
    return Repaired(
        store="",
        is_rebuilt=True,
        memories=current,
        turns=turns,
        backup=backup,
        from_backup=dict(+salvage.from_backup),
        incomplete=salvage.incomplete,
        missing={name: len(numbers) for name, numbers in missing.items() if numbers},
        missing_keys=salvage.keys_of(missing["memories"]),
        may_miss_more=not all(map(salvage.knows_all, missing)),
        may_have_unforgotten=salvage.may_have_unforgotten,
        outdated_keys=outdated,
        garbled_ids=garbled,
    )


def _accept_altered_texts(db: Connection) -> list[str]:
    """Most of such a text is usually right, so it is kept, and the user is told."""
    altered = altered_texts(db)
    for memory in memories.select(db, memories.with_ids(altered)):
        db.run("UPDATE memories SET digest = ? WHERE id = ?", [memories.digest(memory.text), memory.id])
    return altered


def _best_backup(
    ctx: Context, db: Connection, salvage: Salvage, folder: BackupFolder, stack: ExitStack
) -> tuple[Backup, Context] | tuple[None, None]:
    """The latest sound one of this very store, opened as a copy."""
    for path in folder.latest_first(backup_files.identity_of(salvage.secret) if salvage.secret else None):
        with suppress(InvalidInput), ExitStack() as attempt:
            staged = attempt.enter_context(backup_files.checked_copy(path, folder.path))
            copy = attempt.enter_context(opened_copy(ctx, staged))
            with copy.runtime.database.read() as source:
                if not salvage.secret and _is_another_store(db, source):
                    continue
            stack.push(attempt.pop_all())
            return backup_files.described(path), copy
    return None, None


def _is_another_store(db: Connection, backup: Connection) -> bool:
    """Within one store, a row's number is never given to another id."""
    for table in Corpus:
        ours: dict[int, str] = dict(db.rows(f"SELECT seq, id FROM {table}"))
        agreeing = [ours[seq] == id_ for seq, id_ in backup.rows(f"SELECT seq, id FROM {table}") if seq in ours]
        if agreeing:
            return not any(agreeing)
    return False
