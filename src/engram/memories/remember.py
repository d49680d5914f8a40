"""The operation `remember`."""

from engram.core import limits
from engram.core.checks import checked_list
from engram.core.errors import InvalidInput
from engram.core.records import Draft, Remembered
from engram.db.fingerprints import Fingerprints
from engram.memories.disputes import check_backdated
from engram.memories.drafts import explained, prepare, with_dates
from engram.memories.off_record import refuse_if_withheld
from engram.memories.placing import destinations, with_requests
from engram.memories.reconcile import Batch, Reconciler
from engram.runtime import Context, operation


@operation()
def remember(ctx: Context, drafts: list[Draft], embed: bool = True, reconcile: bool = True) -> list[Remembered]:
    candidates = [prepare(ctx, draft) for draft in checked_list(drafts, "items", limits.BATCH_ITEMS)]
    candidates = [each.changed(data=with_dates(ctx, each.memory).data) for each in candidates]
    if not isinstance(reconcile, bool):
        raise InvalidInput(f"reconcile cannot be {reconcile!r}. Use True or False.")
    refuse_if_withheld(ctx, [each.memory for each in candidates])
    batch = Batch(ctx, candidates, embed=embed, reconcile=reconcile)
    with ctx.write(shared=destinations(candidates)) as (db, view):
        reconciler = Reconciler(ctx, db, view, batch)
        results = [reconciler.place(candidate) for candidate in candidates]
        # Saying it anew lifts the ban on importing and capturing it.
        forgotten = {name: Fingerprints(db, name) for name in {result.memory.namespace for result in results}}
        for result in results:
            forgotten[result.memory.namespace].discard(result.memory.text)
        if reconcile:
            check_backdated(ctx, db, view, [result.memory for result in results])
        results = [explained(ctx, db, view, result) for result in results]
        results = [with_requests(result, each.memory) for result, each in zip(results, candidates, strict=True)]
        ctx.conclude(db, results)
    batch.indexer.finish()
    return results
