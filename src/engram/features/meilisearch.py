"""Bringing Meilisearch up to date by hand, and how far it has got."""

from dataclasses import dataclass

from engram.core.errors import NotAllowed, SettingsError
from engram.db.meilisearch import Mirror
from engram.runtime import Context, operation


@dataclass(frozen=True, kw_only=True)
class MirrorState:
    """Meilisearch's index beside the store. The counts are of every version of every agent's memories."""

    label: str
    stored: int
    indexed: int
    waiting: int

    @property
    def has_drifted(self) -> bool:
        """The index differs by more than the outbox explains."""
        return abs(self.stored - self.indexed) > self.waiting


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
