"""Whether the store is sound and can be written to."""

from engram.domain.errors import ModelError, StoreUnavailable
from engram.domain.records import StoreHealth
from engram.models.source import find_model
from engram.runtime import Context
from engram.store import memories, passages
from engram.store.database import Corpus


def store_health(ctx: Context) -> StoreHealth:
    ctx.caller.require_store("Examining the store")
    database = ctx.runtime.database
    if damage := database.damage():
        return StoreHealth(label=database.label, damage=damage)
    model = _model_identity(ctx)
    with ctx.read() as (db, view):
        count = memories.count(db, view.memories().also(memories.CURRENT))
        waiting = sum(passages.count_waiting(db, corpus, view.versions, model) for corpus in Corpus) if model else 0
    return StoreHealth(label=database.label, memories=count, unembedded=waiting, is_locked=_is_locked(ctx))


def _model_identity(ctx: Context) -> str | None:
    try:
        files = find_model(ctx.settings.encoder)
    except ModelError:
        return None
    return files.identity if files else None


def _is_locked(ctx: Context) -> bool:
    try:
        with ctx.runtime.database.write([ctx.caller.agent], wait=False):
            return False
    except StoreUnavailable:
        return True
