"""Mends a store: a wrong search index in place, and a damaged file by building a new one beside it."""

import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from pathlib import Path

from engram.core.caller import Caller
from engram.core.curation import Backup, Repaired
from engram.core.errors import InvalidInput, StoreDamaged, StoreError, StoreUnavailable
from engram.core.settings import MeilisearchSettings, Settings
from engram.db import memories, snapshots
from engram.db.copying import is_empty
from engram.db.database import WHOLE_STORE, Connection
from engram.db.opening import open_store
from engram.db.snapshots import Folder, scratch_file
from engram.db.sqlite import SqliteDatabase
from engram.features.backup import salvage as backup_salvage
from engram.features.backup.health import faults_of
from engram.features.backup.pages import Pages
from engram.features.backup.salvage import Salvage
from engram.features.backup.soundness import altered_texts
from engram.features.forgetting.copies import carry_over, opened_copy
from engram.runtime import Context, Runtime
from engram.search.index import drop_vectors, embed_some, reindex

_REPAIRER = Caller(agent="repair")
_EMBEDDED_AT_ONCE = 1024


def repair(location: str, settings: Settings, now: datetime) -> Repaired | None:
    """None if the store is sound."""
    file = None if "://" in location else Path(location).expanduser().absolute()
    try:
        if file and is_lost(file, settings):
            return _rebuild(file, settings, now, is_emptied=True)
        return _in_place(location, settings, now) if not file or file.exists() else None
    except StoreDamaged as damage:
        if not file:
            raise StoreError(f"{str(damage).rpartition('. ')[0]}. Put a backup back with `engram restore`.") from None
    return _rebuild(file, settings, now)


def is_lost(file: Path, settings: Settings) -> bool:
    """Whether the store is gone or empty, and there are backups of one that was not."""
    return bool(orphaned_backups(file, settings)) and _looked_at(file, settings)[1]


def orphaned_backups(file: Path, settings: Settings) -> list[Path]:
    """The backups of stores that had this path before, oldest first."""
    folder = Folder(file, settings)
    if not (rotating := folder.files(sort="")):
        return []
    own = folder.files(identity) if (identity := _looked_at(file, settings)[0]) else []
    return [path for path in rotating if path not in own]


def embed_all(location: str, settings: Settings, now: datetime, *, anew: bool) -> int:
    """What waits in any namespace, or with `anew` everything. Returns how many passages that was."""
    with closing(Runtime(location, settings)) as runtime:
        if anew:
            with runtime.database.write([WHOLE_STORE]) as db:
                drop_vectors(db)
        with runtime.database.read() as db:
            names = [name for (name,) in db.rows("SELECT name FROM namespaces")]
        embedded = 0
        for name in names:
            while done := embed_some(Context(runtime, Caller(agent=name), now), _EMBEDDED_AT_ONCE).done:
                embedded += done
        return embedded


def _looked_at(file: Path, settings: Settings) -> tuple[str | None, bool]:
    """The store's identity, and whether it is empty."""
    if not file.exists() or not file.stat().st_size:
        return None, True
    with closing(open_store(str(file), settings)) as database, database.read() as db:
        return snapshots.identity(db), is_empty(db)


def _in_place(location: str, settings: Settings, now: datetime) -> Repaired | None:
    with closing(Runtime(location, settings)) as runtime:
        damage, index_faults = faults_of(runtime.database)
        if damage:
            raise StoreDamaged(f"{runtime.database.label} is damaged: {damage[0].rstrip('.')}. It needs rebuilding.")
        if not index_faults:
            return None
        with runtime.database.write([WHOLE_STORE]) as db:
            reindex(Context(runtime, _REPAIRER, now), db)
            ((current, turns),) = db.rows(snapshots.COUNTS)
        return Repaired(store=runtime.database.label, memories=current, turns=turns)


def _rebuild(file: Path, settings: Settings, now: datetime, *, is_emptied: bool = False) -> Repaired:
    """The damaged file is only read, and stays in its place until the new one is whole."""
    folder, real = Folder(file, settings), file.resolve()
    with snapshots.file_errors(file), scratch_file(real.parent) as new, ExitStack() as held:
        salvage = Salvage(Pages(BytesIO(), None) if is_emptied else _held_still(real, settings, held))
        if not salvage.is_engrams and not folder.files():
            raise StoreError(
                f"Nothing in {file} looks like an Engram store, and {folder.path} has no backup of one. It was left "
                "untouched; move it away to start afresh, or run `engram restore PATH` with a backup from elsewhere."
            )
        with closing(_read_into(new, salvage, settings)) as runtime:
            with runtime.database.write() as db:
                repaired = _complete(Context(runtime, _REPAIRER, now), db, salvage, folder)
            runtime.database.scrub()
        if os.name == "nt":
            held.close()  # Windows cannot rename a file that is open
        kept = snapshots.replace_damaged(real, new, now)
    return replace(repaired, store=str(file), kept=str(kept) if kept else None)


def forget_as_in(file: Path, backup: Path, settings: Settings, now: datetime) -> bool:
    """Erase from a backup's copy what a damaged store had forgotten. False unless all of that could be read."""
    with snapshots.file_errors(file), scratch_file(backup.parent) as new, ExitStack() as held:
        salvage = Salvage(_held_still(file.resolve(), settings, held))
        with (
            closing(_read_into(new, salvage, settings)) as runtime,
            opened_copy(Context(runtime, _REPAIRER, now), backup) as copy,
            runtime.database.write() as db,
        ):
            _clear_of_forgotten(copy, db, salvage)
    return "fingerprints" not in salvage.incomplete


def _read_into(new: Path, salvage: Salvage, settings: Settings) -> Runtime:
    with closing(SqliteDatabase(new, settings.store.busy_seconds, salvage.format)) as fresh, fresh.write() as db:
        salvage.read_into(db)
    return Runtime(str(new), replace(settings, meilisearch=MeilisearchSettings()), is_copy=True)


def _clear_of_forgotten(copy: Context, db: Connection, salvage: Salvage) -> None:
    with copy.runtime.database.read() as source:
        salvage.take_forgetting(db, source)
    carry_over(db, copy)


def _held_still(file: Path, settings: Settings, stack: ExitStack) -> Pages:
    """Its pages, while no other program writes. If it is too damaged to be locked, none can."""
    # Opened first and closed last, since closing any descriptor of a file drops the process's locks on it.
    content, log = stack.enter_context(file.open("rb")), Path(f"{file}-wal")
    _lock(stack, file, settings)
    return Pages(content, stack.enter_context(log.open("rb")) if log.exists() else None)


def _lock(stack: ExitStack, file: Path, settings: Settings) -> None:
    try:
        raw = sqlite3.connect(f"{file.as_uri()}?mode=rw", settings.store.busy_seconds, uri=True, isolation_level=None)
        stack.callback(raw.close)
        raw.execute("PRAGMA writable_schema = ON")  # so that a garbled schema does not keep it from locking
        raw.execute("BEGIN IMMEDIATE")
    except (sqlite3.Error, UnicodeError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            raise StoreUnavailable(f"A program is writing to {file}, so it was not mended. End that one.") from None


def _complete(ctx: Context, db: Connection, salvage: Salvage, folder: Folder) -> Repaired:
    with ExitStack() as stack:
        wanted = salvage.incomplete or altered_texts(db)
        backup, copy = _best_backup(ctx, db, salvage, folder, stack) if wanted else (None, None)
        if copy:
            _clear_of_forgotten(copy, db, salvage)
            with copy.runtime.database.read() as source:
                salvage.fill(db, source)
        else:
            salvage.take_forgetting(db, None)
    garbled, outdated = _accept_altered_texts(db), backup_salvage.tie_up(db)
    reindex(ctx, db)
    missing = {name: salvage.missing(db, name) for name in ("memories", "turns", "items")}
    ((current, turns),) = db.rows(snapshots.COUNTS)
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
    ctx: Context, db: Connection, salvage: Salvage, folder: Folder, stack: ExitStack
) -> tuple[Backup, Context] | tuple[None, None]:
    """The latest sound one of this very store, opened as a copy."""
    for path in folder.latest_first(snapshots.identity_of(salvage.secret) if salvage.secret else None):
        with suppress(InvalidInput), ExitStack() as attempt:
            copy = attempt.enter_context(
                opened_copy(ctx, attempt.enter_context(snapshots.checked_copy(path, folder.path)))
            )
            with copy.runtime.database.read() as source:
                if not salvage.secret and _is_another_store(db, source):
                    continue
            stack.push(attempt.pop_all())
            return snapshots.described(path), copy
    return None, None


def _is_another_store(db: Connection, backup: Connection) -> bool:
    """Within one store, a row's number is never given to another id."""
    for table in ("memories", "turns"):
        ours: dict[int, str] = dict(db.rows(f"SELECT seq, id FROM {table}"))
        agreeing = [ours[seq] == id_ for seq, id_ in backup.rows(f"SELECT seq, id FROM {table}") if seq in ours]
        if agreeing:
            return not any(agreeing)
    return False
