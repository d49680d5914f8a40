"""What has happened, and taking it back."""

from engram.core.errors import InvalidInput, NotFound
from engram.core.kinds import Status
from engram.core.times import zone_named
from engram.features.review import timeline as past
from engram.features.review.actors import deed_of
from engram.memories.questions import quoted
from engram.web.visit import MOST_ROWS, SCREENFUL, Done, Notice, Values, Visit, action, further, page, url

_MOMENTS = 2 * SCREENFUL


@page("timeline", "timeline.html")
def timeline(visit: Visit) -> Values:
    start, only = visit.number("start", 0), visit.text("only")
    moments = visit.memory.run(past.timeline, only or past.Only.ALL, start=start, limit=_MOMENTS + 1)
    return {
        "moments": moments[:_MOMENTS],
        "only": only,
        "jobs": visit.memory.jobs(),
        "start": start,
        "later": max(start - _MOMENTS, 0),
        "earlier": start + _MOMENTS if moments[_MOMENTS:] else 0,
    }


@page("session", "session.html")
def session(visit: Visit) -> Values:
    name, marked, limit = visit.text("id"), visit.optional("turn"), visit.number("limit", 100, MOST_ROWS)
    if marked:
        turns, more = visit.memory.turns_around(marked, each_side=3), limit
    else:
        turns = visit.memory.turns(session=name, limit=limit + 1)
        turns, more = turns[-limit:], further(limit, len(turns))
    if not turns:
        raise NotFound("This project's log has no such session. Choose one in the timeline, or switch project.")
    points = [] if marked else visit.memory.summary(name).points
    return {"id": name, "turns": turns, "marked": marked, "points": points, "more": more}


@action("undo")
def undo(visit: Visit) -> Done:
    """A notice may name several entries, the latest first."""
    for name in visit.text("entry").split(" "):
        try:
            entry = visit.memory.undo(name)
        except (InvalidInput, NotFound):
            raise InvalidInput(_why_not(visit, name)) from None
    holding = next((each for each in entry.memories if each.status is Status.OPEN), entry.memories[0])
    return Done(visit.back(url("memory", id=holding.id)), Notice("Undone."))


def _why_not(visit: Visit, name: str) -> str:
    """In the timeline's words. The operation's own refusal gives ids, which the page does not show."""
    match visit.memory.run(past.entry_and_sequel, name):
        case []:
            return "This can no longer be undone: a memory that it concerned was erased. Reload the page."
        case [entry, *_] if entry.undone_at:
            return "This is undone already. Reload the page."
        case [_, later]:
            at = later.at.astimezone(zone_named(visit.memory.caller.timezone))
            when, text = f"{at.day} {at:%b at %H:%M}", quoted(later.memories[0].text)
            return f"A later change stands in the way. First undo “{deed_of(later)[0]}” of {when}, about {text}."
        case _:
            return "This can no longer be undone, since its memory has changed. Open the memory, and change it there."
