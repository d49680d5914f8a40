"""The operation `remember`."""

from engram.domain import limits
from engram.domain.checks import checked_list
from engram.domain.errors import InvalidInput
from engram.domain.records import Remembered
from engram.domain.requests import Draft
from engram.runtime import Context
from engram.store.fingerprints import Fingerprints
from engram.write.correcting import with_requests
from engram.write.disputing import check_backdated
from engram.write.drafting import prepare
from engram.write.placing import destinations
from engram.write.reconciling import Batch, Reconciler
from engram.write.until import explained, with_dates
from engram.write.withholding import refuse_if_withheld


def remember(ctx: Context, drafts: list[Draft], embed: bool, reconcile: bool = True) -> list[Remembered]:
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
