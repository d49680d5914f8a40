"""What each page asks of `Engram`. None of them changes a memory, or reads more than a screenful."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from engram.domain.errors import NotFound
from engram.domain.kinds import Status
from engram.domain.records import Activity, LoggedSession, Memory, Turn
from engram.domain.tree import Branch
from engram.serve.web import editor
from engram.serve.web.visit import Page, Visit
from engram.text.shape import count_tokens

_SCREENFUL = 20
_MOST_ROWS = 2000


def search(visit: Visit) -> Page:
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
    values = {"query": query or "", "within": within, "kind": kind, "found": found[:limit]}
    return Page("search.html", values | {"more": _further(limit, len(found))})


def tree(visit: Visit) -> Page:
    page = visit.number("page", 1)
    opened = visit.memory.tree(visit.text("path"), depth=2, page=page)
    branches: list[tuple[Branch, list[Branch]]] = []
    for branch in opened.branches:
        if branches and branch.path.casefold().startswith(f"{branches[-1][0].path.casefold()}/"):
            branches[-1][1].append(branch)
        else:
            branches.append((branch, []))
    return Page("tree.html", {"tree": opened, "branches": branches, "page": page})


def memory(visit: Visit) -> Page:
    shown = visit.memory.get(visit.text("id"))
    source_id = shown.source.removeprefix("turn:") if shown.source and shown.source.startswith("turn:") else None
    source: list[Turn] = []
    with suppress(NotFound):
        source = visit.memory.turns_around(source_id, each_side=1) if source_id else []
    around = visit.memory.neighbours(shown.id, depth=2, limit=_SCREENFUL)
    values = {
        "memory": shown,
        "fields": editor.fields_of(shown),
        "versions": visit.memory.history(shown.id),
        "activity": visit.memory.activity(shown.id),
        "neighbours": around,
    }
    return Page("memory.html", values | {"source": source, "source_id": source_id})


def inbox(visit: Visit) -> Page:
    # Looking for new questions can take a second after a large import, which is too long between two answers.
    everything = visit.memory.review(held=True, catch_up="at" not in visit.fields)
    with_held = bool(visit.text("held"))
    items = [each for each in everything if with_held or not each.is_held]
    values = {"items": items[:_SCREENFUL], "total": len(items), "held": len(everything) - len(items)}
    at = min(visit.number("at", 0), len(items[:_SCREENFUL]) - 1)
    return Page("inbox.html", values | {"at": at, "with_held": visit.text("held")})


def inbox_count(visit: Visit) -> Page:
    return Page("_count.html", {"count": len(visit.memory.review(catch_up=False))})


def consolidate(visit: Visit) -> Page:
    named = [visit.memory.get(name) for name in visit.fields.getlist("id") or [""]]
    chosen = {each.id: each for each in named}
    query = visit.optional("q")
    found = visit.memory.search(query or named[0].text[:500], limit=8 + len(chosen))
    others = [hit for hit in found if hit.id not in chosen]
    tokens = {each.id: count_tokens(each.text + (each.why or "")) for each in (*named, *others)}
    values = {"chosen": list(chosen.values()), "others": others, "tokens": tokens}
    return Page("consolidate.html", values | {"query": query or ""})


def timeline(visit: Visit) -> Page:
    limit, only = visit.number("limit", 2 * _SCREENFUL, _MOST_ROWS), visit.text("only")
    moments: list[tuple[datetime, Activity | LoggedSession]] = []
    if only != "sessions":
        moments += [(each.at, each) for each in visit.memory.activity(limit=limit + 1)]
    if only != "decisions":
        moments += [(each.latest_at, each) for each in visit.memory.sessions(limit=limit + 1)]
    moments.sort(key=lambda pair: pair[0], reverse=True)
    values = {"moments": moments[:limit], "only": only, "jobs": visit.memory.jobs()}
    return Page("timeline.html", values | {"more": _further(limit, len(moments))})


def session(visit: Visit) -> Page:
    name, marked, limit = visit.text("id"), visit.optional("turn"), visit.number("limit", 100, _MOST_ROWS)
    if marked:
        turns, more = visit.memory.turns_around(marked, each_side=3), limit
    else:
        turns = visit.memory.turns(session=name, limit=limit + 1)
        turns, more = turns[-limit:], _further(limit, len(turns))
    if not turns:
        raise NotFound("This project's log has no such session. Choose one in the timeline, or switch project.")
    points = [] if marked else visit.memory.summary(name).points
    return Page("session.html", {"id": name, "turns": turns, "marked": marked, "points": points, "more": more})


def briefing(visit: Visit) -> Page:
    task, audience = visit.optional("task"), visit.optional("audience") or "private"
    budget = visit.number("budget", visit.memory.settings.hooks.briefing_tokens)
    text = visit.memory.boot(task=task, budget=budget, audience=audience, preview=True)
    return Page("briefing.html", {"briefing": text, "task": task, "budget": budget, "audience": audience})


def stats(visit: Visit) -> Page:
    days = visit.number("days", 30)
    return Page("stats.html", {"stats": visit.memory.stats(days=days), "days": days})


def projects(visit: Visit) -> Page:
    return Page("projects.html", {"projects": visit.memory.projects()})


def _further(limit: int, found: int) -> int:
    """The limit of the next, longer page, or 0 if there is none."""
    return 3 * limit if limit < min(found, _MOST_ROWS) else 0


PAGES: dict[str, Callable[[Visit], Page]] = {
    "": search,
    "results": lambda visit: replace(search(visit), template="_results.html"),
    "tree": tree,
    "memory": memory,
    "inbox": inbox,
    "inbox/count": inbox_count,
    "consolidate": consolidate,
    "consolidate/others": lambda visit: replace(consolidate(visit), template="_others.html"),
    "timeline": timeline,
    "session": session,
    "briefing": briefing,
    "briefing/text": lambda visit: replace(briefing(visit), template="_briefing.html"),
    "stats": stats,
    "projects": projects,
}
