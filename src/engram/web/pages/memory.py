"""One memory: its page, making it and changing it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from engram.core.errors import NotFound
from engram.core.kinds import Status
from engram.core.records import Remembered, Turn
from engram.web.editor import changes_to, fields_of
from engram.web.visit import SCREENFUL, Done, Notice, Values, Visit, action, page, told, url


@page("memory", "memory.html")
def memory(visit: Visit) -> Values:
    shown = visit.memory.get(visit.text("id"))
    source_id = shown.source.removeprefix("turn:") if shown.source and shown.source.startswith("turn:") else None
    source: list[Turn] = []
    with suppress(NotFound):
        source = visit.memory.turns_around(source_id, each_side=1) if source_id else []
    return {
        "memory": shown,
        "fields": fields_of(shown),
        "versions": visit.memory.history(shown.id),
        "activity": visit.memory.activity(shown.id),
        "neighbours": visit.memory.neighbours(shown.id, depth=2, limit=SCREENFUL),
        "source": source,
        "source_id": source_id,
    }


@page("new", "new.html")
def new(visit: Visit) -> Values:
    return {}


@action("edit")
def edit(visit: Visit) -> Done:
    seen = visit.as_seen()
    if not (changes := changes_to(seen, visit.fields)):
        return Done(url("memory", id=seen.id), Notice("Nothing was changed."))
    return _changed(visit, "Saved.", partial(visit.memory.update, seen.id, **changes))


@action("status")
def set_status(visit: Visit) -> Done:
    status = Status.parse(visit.text("status"))
    return _changed(visit, f"It is {status} now.", partial(visit.memory.update, visit.as_seen().id, status=status))


@action("exception")
def add_exception(visit: Visit) -> Done:
    return _changed(visit, "Added.", partial(visit.memory.add_exception, visit.as_seen().id, visit.text("exception")))


def _changed(visit: Visit, outcome: str, change: Callable[[], Remembered]) -> Done:
    before = {each.id for each in visit.memory.activity(visit.text("id"))}
    result = change()
    made = visit.memory.activity(result.memory.id)
    entry = next((each.id for each in made if each.id not in before and each.actor == visit.memory.agent_id), None)
    return Done(url("memory", id=result.memory.id), Notice(told(outcome, result), entry))
