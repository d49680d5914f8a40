"""Stores the claims of a file: like `remember`, but a bad claim is reported, and nothing old comes back."""

from dataclasses import replace

from engram.domain.errors import InvalidInput, NotAllowed, NotFound
from engram.domain.kinds import Action, Layer, Origin, Scope
from engram.domain.records import Imported, Remembered
from engram.domain.requests import Draft
from engram.runtime import Context
from engram.store.fingerprints import Fingerprints
from engram.write.disputing import check_backdated
from engram.write.drafting import Candidate, origin_of, prepare
from engram.write.placing import destinations
from engram.write.reconciling import Batch, Reconciler


def import_drafts(ctx: Context, drafts: list[tuple[str, Draft]], embed: bool) -> Imported:
    """Each draft comes with the place in its file, for messages."""
    candidates: list[tuple[str, Candidate]] = []
    results: list[Remembered] = []
    problems, forgotten = [], 0
    for place, draft in drafts:
        try:
            origin = origin_of(ctx, draft.origin, Origin.IMPORT).capped_at(Origin.IMPORT)
            candidates.append((place, _kept_in_project(ctx, prepare(ctx, replace(draft, origin=origin)))))
        except (InvalidInput, NotAllowed) as error:
            problems.append(f"{place}: {error}")
    batch = Batch(ctx, [candidate for _, candidate in candidates], embed=embed, is_one_file=True)
    with ctx.write(shared=destinations([each for _, each in candidates])) as (db, view):
        reconciler = Reconciler(ctx, db, view, batch)
        erased = {name: Fingerprints(db, name) for name in {each.memory.namespace for _, each in candidates}}
        for place, candidate in candidates:
            if candidate.memory.text in erased[candidate.memory.namespace]:
                forgotten += 1
            elif outdated := reconciler.placer.outdated_twin(candidate):
                results.append(Remembered(memory=outdated, action=Action.DUPLICATE, redacted=candidate.redacted))
            else:
                try:
                    results.append(reconciler.place(candidate))
                except (InvalidInput, NotAllowed, NotFound) as error:  # raised before anything is written
                    problems.append(f"{place}: {error}")
        check_backdated(ctx, db, view, [result.memory for result in results])
        redacted = sorted({sort for _, candidate in candidates for sort in candidate.redacted})
        imported = Imported(results=results, forgotten=forgotten, problems=problems, redacted=redacted)
        ctx.conclude(db, imported)
    batch.indexer.finish()
    return imported


def _kept_in_project(ctx: Context, candidate: Candidate) -> Candidate:
    """Nobody checks an import claim by claim, so a guess at the kind must not carry one into every other project."""
    is_meant = candidate.stated & {"kind", "scope"} or candidate.memory.layer is Layer.INVARIANT
    return candidate if is_meant or ctx.caller.project is None else candidate.changed(scope=Scope.PROJECT)
