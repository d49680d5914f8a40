"""What has happened, and taking it back."""

from datetime import datetime

from engram.core.errors import NotFound
from engram.core.kinds import Status
from engram.core.records import Activity
from engram.search.lookup import LoggedSession
from engram.web.visit import MOST_ROWS, SCREENFUL, Done, Notice, Values, Visit, action, further, page, url


@page("timeline", "timeline.html")
def timeline(visit: Visit) -> Values:
    limit, only = visit.number("limit", 2 * SCREENFUL, MOST_ROWS), visit.text("only")
    moments: list[tuple[datetime, Activity | LoggedSession]] = []
    if only != "sessions":
        moments += [(each.at, each) for each in visit.memory.activity(limit=limit + 1)]
    if only != "decisions":
        moments += [(each.latest_at, each) for each in visit.memory.sessions(limit=limit + 1)]
    moments.sort(key=lambda pair: pair[0], reverse=True)
    more = further(limit, len(moments))
    return {"moments": moments[:limit], "only": only, "jobs": visit.memory.jobs(), "more": more}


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
    *_, entry = [visit.memory.undo(each) for each in visit.text("entry").split(" ")]
    holding = next((each for each in entry.memories if each.status is Status.OPEN), entry.memories[0])
    return Done(visit.back(url("memory", id=holding.id)), Notice("Undone."))
