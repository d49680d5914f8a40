"""The operation `sync_meilisearch`, and how far Meilisearch has got."""

from engram.domain.errors import NotAllowed, SettingsError
from engram.domain.records import MirrorState
from engram.runtime import Context
from engram.store.meilisearch.mirror import Mirror


def sync_meilisearch(ctx: Context, rebuild: bool) -> MirrorState:
    """Send Meilisearch what waits in the outbox, or everything anew."""
    mirror = _mirror(ctx)
    (mirror.rebuild if rebuild else mirror.drain)()
    return meilisearch_state(ctx)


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
