"""Whether the store is sound and can be written to."""

from engram.domain.errors import ModelError, StoreDamaged, StoreError, StoreUnavailable
from engram.domain.records import StoreHealth
from engram.models.source import find_model
from engram.runtime import Context
from engram.store import memories, passages, soundness
from engram.store.database import Corpus, Database
from engram.write.screening import LEFT_IN_COPIES


def store_health(ctx: Context) -> StoreHealth:
    ctx.caller.require_store("Examining the store")
    database = ctx.runtime.database
    damage, index_faults = faults_of(database)
    if damage or index_faults:
        return StoreHealth(label=database.label, damage=damage, index_faults=index_faults)
    model = _model_identity(ctx)
    with ctx.read() as (db, view):
        count = memories.count(db, view.memories().also(memories.CURRENT))
        waiting = sum(passages.count_waiting(db, corpus, view.versions, model) for corpus in Corpus) if model else 0
        screened = sum(int(rows) for (rows,) in db.rows("SELECT value FROM meta WHERE name = ?", [LEFT_IN_COPIES]))
    fault = _write_fault(ctx)
    is_locked = isinstance(fault, StoreUnavailable)
    return StoreHealth(
        label=database.label,
        memories=count,
        screened=screened,
        unembedded=waiting,
        is_locked=is_locked,
        write_fault=str(fault) if fault and not is_locked else None,
    )


def faults_of(database: Database) -> tuple[list[str], list[str]]:
    """What is wrong with the file or the rows, and failing that, with the search index."""
    try:
        if damage := database.damage():
            return damage, []
        with database.read() as db:
            if damage := list(soundness.garbled_rows(db)):
                return damage, []
            return [], list(soundness.index_faults(db))
    except StoreDamaged:
        return ["Part of it cannot be read."], []


def _model_identity(ctx: Context) -> str | None:
    try:
        files = find_model(ctx.settings.encoder)
    except (ModelError, OSError):
        return None
    return files.identity if files else None


def _write_fault(ctx: Context) -> StoreError | None:
    """A read-only store lets a transaction begin, so only a statement shows it."""
    try:
        with ctx.runtime.database.write([ctx.caller.agent], wait=False) as db:
            db.run("UPDATE namespaces SET revision = revision WHERE 1 = 0")
    except StoreError as error:
        return error
    return None
