"""Whether the store is sound and can be written to."""

from engram.core.errors import ModelError, NotAllowed, SettingsError, StoreDamaged, StoreError, StoreUnavailable
from engram.core.records import MirrorState, StoreHealth
from engram.db import memories
from engram.db.database import Corpus, Database
from engram.db.meilisearch import Mirror
from engram.features.backup import soundness
from engram.features.forgetting.screening import LEFT_IN_COPIES
from engram.language.source import find_model
from engram.runtime import Context, operation
from engram.search import passages


@operation()
def store_health(ctx: Context) -> StoreHealth:
    """Whether the store is sound and can be written to. It reads the whole file."""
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


# The operation `sync_meilisearch`, and how far Meilisearch has got.


@operation()
def sync_meilisearch(ctx: Context, *, rebuild: bool = False) -> MirrorState:
    """Send Meilisearch what waits for it, or with `rebuild` everything anew. Writes do the former by themselves."""
    mirror = _mirror(ctx)
    (mirror.rebuild if rebuild else mirror.drain)()
    return meilisearch_state(ctx)


@operation()
def meilisearch_state(ctx: Context) -> MirrorState:
    """How Meilisearch's index compares with the store."""
    index = _mirror(ctx).index
    with ctx.runtime.database.read() as db:
        ((stored, waiting),) = db.rows("SELECT (SELECT count(*) FROM memories), count(DISTINCT memory) FROM outbox")
    return MirrorState(label=index.label, stored=stored, indexed=index.count(), waiting=waiting)


def _mirror(ctx: Context) -> Mirror:
    if not ctx.caller.holds_store:
        raise NotAllowed("Meilisearch holds every agent's memories. Manage it where the store is.")
    if not ctx.runtime.mirror:
        raise SettingsError("Meilisearch is not configured. Put its url in the [meilisearch] table of the settings.")
    return ctx.runtime.mirror
