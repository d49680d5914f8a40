"""Erasing, which cannot be undone."""

from engram.web.visit import Done, Notice, Visit, action, url


@action("forget")
def forget(visit: Visit) -> Done:
    visit.memory.forget(visit.as_seen().id)
    return Done(url(), Notice("Erased for good."))
