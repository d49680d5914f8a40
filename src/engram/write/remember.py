"""The operation `remember`."""

from engram.domain.records import Remembered
from engram.domain.requests import Draft
from engram.recall.embedding import Indexer
from engram.runtime import Context
from engram.store.fingerprints import Fingerprints
from engram.write.drafting import prepare
from engram.write.placing import Placer, destinations


def remember(ctx: Context, drafts: list[Draft], embed: bool) -> list[Remembered]:
    candidates = [prepare(ctx, draft) for draft in drafts]
    indexer = Indexer(ctx, [candidate.memory for candidate in candidates], embed)
    with ctx.write(shared=destinations(candidates)) as (db, view):
        placer = Placer(ctx, db, view, indexer)
        results = [placer.place(candidate) for candidate in candidates]
        # Saying it anew lifts the ban on importing and capturing it.
        forgotten = {name: Fingerprints(db, name) for name in {result.memory.namespace for result in results}}
        for result in results:
            forgotten[result.memory.namespace].discard(result.memory.text)
        ctx.conclude(db, results)
    indexer.finish()
    return results
