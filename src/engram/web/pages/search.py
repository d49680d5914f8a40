"""Searching, and the lists of memories."""

from collections.abc import Sequence

from engram.core.kinds import Status
from engram.core.records import Memory, Turn
from engram.web.visit import MOST_ROWS, SCREENFUL, Values, Visit, further, page, url


@page("search", "search.html")
@page("results", "_results.html")
def search(visit: Visit) -> Values:
    query, within, kind = visit.optional("q"), visit.text("in"), visit.optional("kind")
    filters = {"kind": kind, "status": Status.ARCHIVED if within == "archived" else None}
    limit = visit.number("limit", SCREENFUL, MOST_ROWS)
    found: Sequence[Memory | Turn]
    if within == "log":
        found = visit.memory.search_log(query, limit=limit + 1) if query else []
    elif query:
        found = visit.memory.search(query, limit=limit + 1, **filters)
    else:
        found = visit.memory.list(limit=limit + 1, **filters)[::-1]
    more = further(limit, len(found))
    here = url("search", q=query, kind=kind, limit=visit.optional("limit"), **{"in": within})
    return {"query": query or "", "within": within, "kind": kind, "found": found[:limit], "more": more, "here": here}
