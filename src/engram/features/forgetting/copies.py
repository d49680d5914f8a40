"""Carries what was forgotten in a store over to a copy of it: a backup, or one that is about to be restored."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from engram.core.caller import Caller, is_shared
from engram.core.errors import StoreError
from engram.core.settings import MeilisearchSettings, Settings
from engram.db import backup_files, feed, fingerprints, memories, meta
from engram.db.backup_files import BackupFolder
from engram.db.database import Connection, chunks
from engram.db.fingerprints import Fingerprints, of_id
from engram.db.opening import open_database
from engram.db.sqlite import SqliteDatabase
from engram.features.forgetting.blanks import Edit, apply_edit, holders
from engram.memories.echoes import BLANK, blanked
from engram.memories.erasure import SCRUB_DUE, after_erasing, erase, note_scrub_due, rewrite_turns, scrub_if_due
from engram.runtime import Context, Runtime

logger = logging.getLogger("engram")
_BATCH = 500
Change = Callable[[Context, Connection], object]
_ERASE_AT_ONCE_MB = 40  # `forget` erases from backups up to this total size; a job, from more


def copy_runtime(path: Path, settings: Settings) -> Runtime:
    """What is done to a copy must not reach the store's search server."""
    return Runtime(str(path), replace(settings, meilisearch=MeilisearchSettings()), is_copy=True)


@contextmanager
def opened_copy(ctx: Context, path: Path) -> Iterator[Context]:
    with closing(copy_runtime(path, ctx.settings)) as runtime:
        yield Context(runtime, ctx.caller, ctx.now)


def carry_over(live: Connection, copy: Context) -> int:
    """Forget in the copy whatever the store has forgotten since. Returns how many memories that was."""
    erased = 0
    with copy.runtime.database.write() as db:
        new = _forgotten_since(live, db)
        for namespace, hashes in sorted(new.items()):
            prints = Fingerprints(live, namespace)
            forgotten = prints.among(hashes)
            doomed = [
                id_
                for rows in db.batches("SELECT id, text FROM memories WHERE namespace = ?", [namespace], _BATCH)
                for id_, text in rows
                # The same words may have been forgotten in one project and kept in another.
                if forgotten(of_id(id_)) or (forgotten(text) and not _is_stored(live, id_))
            ]
            erased += erase_again(copy, db, doomed)
            blank_again(copy, db, namespace, forgotten)
            if literals := hashes & prints.literals:
                edit = Edit.of_fingerprints(prints, literals)
                apply_edit(copy, db, edit, holders(db, edit, [namespace]))
        if backup_files.identity(live) == backup_files.identity(db):  # another store's hashes have another key
            fingerprints.copy(live, db, new)
        if new:
            note_scrub_due(db)
        feed.sign(db, copy.caller.agent, copy.now)
    return erased


def erase_again(ctx: Context, db: Connection, ids: list[str]) -> int:
    """With their earlier versions, and from their authors' logs. Returns how many memories that was."""
    doomed = [memory for some in chunks(ids) for memory in memories.select(db, memories.with_ids(some))]
    whole = {each.id: each for memory in doomed for each in (memory, *memories.earlier_versions(db, memory))}
    for memory in whole.values():
        if _is_stored(db, memory.id):  # erasing one memory takes with it what was made of it
            whose_log = memory.author if is_shared(memory.namespace) else memory.namespace
            erase(replace(ctx, caller=Caller(agent=whose_log)), db, [memory])
    return len(whole)


def blank_again(ctx: Context, db: Connection, namespace: str, is_forgotten: Callable[[str], bool]) -> None:
    """In a copy of a log, blank the sentences that were blanked in the original."""
    texts = {}
    for rows in db.batches("SELECT seq, text FROM turns WHERE namespace = ?", [namespace], _BATCH):
        for number, said in rows:
            text, removed = blanked(said, is_forgotten)
            if removed or is_forgotten(said):
                texts[number] = text if removed else BLANK
    rewrite_turns(ctx, db, namespace, texts)


def own_backups(ctx: Context) -> list[Path]:
    with ctx.runtime.database.read() as db:
        return BackupFolder.of(ctx.runtime.database, ctx.settings).files(backup_files.identity(db))


def purge_backups(ctx: Context, also: Change | None = None) -> int:
    """Erase from the backups what was forgotten, bytes and all, and make the change `also`. A fault stops no other."""
    erased, faults = 0, []
    for path in own_backups(ctx):
        try:
            erased += _purge(ctx, path, also) if path.exists() and (also or _is_behind(ctx, path)) else 0
        except StoreError as fault:
            faults.append(f"The backup {path} may hold what was forgotten: delete it. {fault}")
    if faults:
        raise StoreError(faults[0])
    return erased


@after_erasing
def _purge_small_backups(ctx: Context) -> None:
    """For `forget`, which must stay quick. The backup job sees to large ones, and to any that fail here."""
    try:
        _sweep_copies(ctx)
        if sum(path.stat().st_size for path in own_backups(ctx)) <= _ERASE_AT_ONCE_MB * 1e6:
            purge_backups(ctx)
        else:
            logger.warning("Erased from the store. The backups follow in the background, or at `engram curate`.")
    except (StoreError, OSError) as fault:
        logger.warning("Erased from the store. %s", fault)


def _forgotten_since(live: Connection, copy: Connection) -> dict[str, set[str]]:
    return fingerprints.by_namespace(live, beyond=fingerprints.by_namespace(copy))


def _is_stored(db: Connection, memory_id: str) -> bool:
    return bool(memories.count(db, memories.with_ids([memory_id])))


def _is_behind(ctx: Context, path: Path) -> bool:
    """Purging upgrades a backup, so one with nothing to erase is left in its format."""
    with (
        closing(open_database(str(path), ctx.settings.store)) as backup,
        backup.read() as db,
        ctx.runtime.database.read() as live,
    ):
        return bool(_forgotten_since(live, db)) or bool(meta.get(db, SCRUB_DUE))


def _purge(ctx: Context, path: Path, also: Change | None) -> int:
    with opened_copy(ctx, path) as copy:
        if also:
            with copy.runtime.database.write() as db:
                also(copy, db)
                note_scrub_due(db)
                feed.sign(db, copy.caller.agent, copy.now)
        with ctx.runtime.database.read() as live:
            erased = carry_over(live, copy)
        scrub_if_due(copy)
    return erased


def _sweep_copies(ctx: Context) -> None:
    database = ctx.runtime.database
    backup_files.sweep(BackupFolder.of(database, ctx.settings).path)
    if isinstance(database, SqliteDatabase):  # a repair works beside the store
        backup_files.sweep(database.path.resolve().parent)
