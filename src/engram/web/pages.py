"""What each page asks of `Engram`. None of them changes a memory, or reads more than a screenful."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from engram.api import Engram
from engram.core.errors import InvalidInput, NotFound
from engram.core.kinds import Status
from engram.core.records import Activity, Memory, Turn
from engram.features.tree.branches import Branch
from engram.language.shape import count_tokens
from engram.search.lookup import LoggedSession
from engram.web.editor import fields_of
from engram.web.logins import Login

Values = dict[str, Any]
_SCREENFUL = 20
_MOST_ROWS = 2000


@dataclass(frozen=True)
class Visit:
    """What a page or an action is given."""

    memory: Engram
    login: Login
    fields: QueryParams
    """The query of a GET, or the form of a POST."""

    def text(self, name: str) -> str:
        return self.fields.get(name, "").replace("\r\n", "\n")

    def optional(self, name: str) -> str | None:
        return self.text(name).strip() or None

    def number(self, name: str, default: int, most: int = 1_000_000) -> int:
        given = self.optional(name) or str(default)
        if not re.fullmatch("[0-9]{1,18}", given):
            raise InvalidInput(f"The {name} is not a whole number from 0 up. Give one, such as {default}.")
        return min(int(given), most)


def url(page: str = "", /, **query: object) -> str:
    """Users' text goes in the query, never in the path."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"/ui/{page}{'?' * bool(given)}{given}"


def search(visit: Visit) -> Values:
    query, within, kind = visit.optional("q"), visit.text("in"), visit.optional("kind")
    filters = {"kind": kind, "status": Status.ARCHIVED if within == "archived" else None}
    limit = visit.number("limit", _SCREENFUL, _MOST_ROWS)
    found: Sequence[Memory | Turn]
    if within == "log":
        found = visit.memory.search_log(query, limit=limit + 1) if query else []
    elif query:
        found = visit.memory.search(query, limit=limit + 1, **filters)
    else:
        found = visit.memory.list(limit=limit + 1, **filters)[::-1]
    more = _further(limit, len(found))
    return {"query": query or "", "within": within, "kind": kind, "found": found[:limit], "more": more}


def tree(visit: Visit) -> Values:
    page = visit.number("page", 1)
    opened = visit.memory.tree(visit.text("path"), depth=2, page=page)
    branches: list[tuple[Branch, list[Branch]]] = []
    for branch in opened.branches:
        if branches and branch.path.casefold().startswith(f"{branches[-1][0].path.casefold()}/"):
            branches[-1][1].append(branch)
        else:
            branches.append((branch, []))
    return {"tree": opened, "branches": branches, "page": page}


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
        "neighbours": visit.memory.neighbours(shown.id, depth=2, limit=_SCREENFUL),
        "source": source,
        "source_id": source_id,
    }


def inbox(visit: Visit) -> Values:
    # Looking for new questions can take a second after a large import, which is too long between two answers.
    everything = visit.memory.review(held=True, catch_up="at" not in visit.fields)
    with_held = visit.text("held")
    items = [each for each in everything if with_held or not each.is_held]
    shown, held = items[:_SCREENFUL], len(everything) - len(items)
    at = min(visit.number("at", 0), len(shown) - 1)
    return {"items": shown, "total": len(items), "held": held, "at": at, "with_held": with_held}


def inbox_count(visit: Visit) -> Values:
    return {"count": len(visit.memory.review(catch_up=False))}


def consolidate(visit: Visit) -> Values:
    named = [visit.memory.get(name) for name in visit.fields.getlist("id") or [""]]
    chosen = {each.id: each for each in named}
    query = visit.optional("q")
    found = visit.memory.search(query or named[0].text[:500], limit=8 + len(chosen))
    others = [hit for hit in found if hit.id not in chosen]
    tokens = {each.id: count_tokens(each.text + (each.why or "")) for each in (*named, *others)}
    return {"chosen": list(chosen.values()), "others": others, "tokens": tokens, "query": query or ""}


def timeline(visit: Visit) -> Values:
    limit, only = visit.number("limit", 2 * _SCREENFUL, _MOST_ROWS), visit.text("only")
    moments: list[tuple[datetime, Activity | LoggedSession]] = []
    if only != "sessions":
        moments += [(each.at, each) for each in visit.memory.activity(limit=limit + 1)]
    if only != "decisions":
        moments += [(each.latest_at, each) for each in visit.memory.sessions(limit=limit + 1)]
    moments.sort(key=lambda pair: pair[0], reverse=True)
    more = _further(limit, len(moments))
    return {"moments": moments[:limit], "only": only, "jobs": visit.memory.jobs(), "more": more}


def session(visit: Visit) -> Values:
    name, marked, limit = visit.text("id"), visit.optional("turn"), visit.number("limit", 100, _MOST_ROWS)
    if marked:
        turns, more = visit.memory.turns_around(marked, each_side=3), limit
    else:
        turns = visit.memory.turns(session=name, limit=limit + 1)
        turns, more = turns[-limit:], _further(limit, len(turns))
    if not turns:
        raise NotFound("This project's log has no such session. Choose one in the timeline, or switch project.")
    points = [] if marked else visit.memory.summary(name).points
    return {"id": name, "turns": turns, "marked": marked, "points": points, "more": more}


def briefing(visit: Visit) -> Values:
    task, audience = visit.optional("task"), visit.optional("audience") or "private"
    budget = visit.number("budget", visit.memory.settings.hooks.briefing_tokens)
    text = visit.memory.boot(task=task, budget=budget, audience=audience, preview=True)
    return {"briefing": text, "task": task, "budget": budget, "audience": audience}


def stats(visit: Visit) -> Values:
    days = visit.number("days", 30)
    return {"stats": visit.memory.stats(days=days), "days": days}


def projects(visit: Visit) -> Values:
    return {"projects": visit.memory.projects()}


def _further(limit: int, found: int) -> int:
    """The limit of the next, longer page, or 0 if there is none."""
    return 3 * limit if limit < min(found, _MOST_ROWS) else 0


# By its path under /ui: its template, and what gives the template its values. `_` marks a part of a page.
PAGES: dict[str, tuple[str, Callable[[Visit], Values]]] = {
    "": ("search.html", search),
    "results": ("_results.html", search),
    "tree": ("tree.html", tree),
    "memory": ("memory.html", memory),
    "inbox": ("inbox.html", inbox),
    "inbox/count": ("_count.html", inbox_count),
    "consolidate": ("consolidate.html", consolidate),
    "consolidate/others": ("_others.html", consolidate),
    "timeline": ("timeline.html", timeline),
    "session": ("session.html", session),
    "briefing": ("briefing.html", briefing),
    "briefing/text": ("_briefing.html", briefing),
    "stats": ("stats.html", stats),
    "projects": ("projects.html", projects),
}
