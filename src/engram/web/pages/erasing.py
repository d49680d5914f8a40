"""Erasing, which cannot be undone. Every way to it is a link to `erase`, whose form alone is taken by `forget`."""

from engram.core.errors import InvalidInput, NotFound
from engram.features.forgetting.preview import Doomed, preview_erasure
from engram.web.visit import Done, Notice, Values, Visit, action, fingerprint, page, url


@page("erase", "erase.html")
def erase(visit: Visit) -> Values:
    """It takes one `id` or many, and where to go `back` to."""
    doomed = _doomed(visit)
    kept = url("memory", id=doomed.named[0].id) if len(doomed.named) == 1 else url("search")
    return {"doomed": doomed, "seen": _seen(doomed), "if_kept": visit.back(kept), "back": visit.back(url())}


@action("forget")
def forget(visit: Visit) -> Done:
    doomed = _doomed(visit)
    if visit.text("seen") != _seen(doomed):
        raise InvalidInput("Nothing was erased: what would go has changed since the page was loaded. Reload it.")
    remains = visit.memory.forget_many(doomed.named).remains
    held = (
        f" The same words are still in: {remains[0].where}. `engram forget --everywhere` takes them." if remains else ""
    )
    return Done(visit.back(url()), Notice(f"Erased for good.{held}"))


def _doomed(visit: Visit) -> Doomed:
    if not (ids := visit.fields.getlist("id")):
        raise InvalidInput("No memory is selected. Select those to erase.")
    try:
        return visit.memory.run(preview_erasure, ids)
    except NotFound:
        raise NotFound("A memory that you chose is erased already, or in another project. Choose again.") from None


def _seen(doomed: Doomed) -> str:
    return fingerprint([*doomed.named, *doomed.earlier, *doomed.derived], [each.turn.id for each in doomed.log])
