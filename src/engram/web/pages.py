"""What each page asks of `Engram`. None of them changes a memory, or reads more than a screenful."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from engram.api import Engram
from engram.core.corrections import given_concerns
from engram.core.errors import InvalidInput, NotFound
from engram.core.kinds import Kind, Status
from engram.core.records import CONCERNS, Activity, LoggedSession, Memory, Turn
from engram.features.graph.neighbours import Neighbour
from engram.features.tree.branches import Branch
from engram.language.shape import count_tokens
from engram.web.logins import Login, Notice

# What a page or an action is given, and what it gives back.


@dataclass(frozen=True)
class Visit:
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


@dataclass(frozen=True)
class Page:
    template: str
    values: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Done:
    """Where the browser goes after an action, and what it is told there."""

    to: str
    notice: Notice | None = None


def url(page: str = "", /, **query: object) -> str:
    """Users' text goes in the query, never in the path."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"/ui/{page}{'?' * bool(given)}{given}"


# The geometry of the graph and the charts. Templates turn it into SVG.

_NEAR, _FAR = (225, 125), (320, 215)
_MOST_ON_RING = 8


@dataclass(frozen=True)
class Node:
    neighbour: Neighbour
    at: tuple[int, int]
    parent: tuple[int, int]
    lines: list[str]


def graph(neighbours: Sequence[Neighbour]) -> list[Node]:
    """Around the origin: direct neighbours on a ring, and theirs fanned out behind them."""
    direct = [each for each in neighbours if each.depth == 1][:_MOST_ON_RING]
    nodes = []
    for position, near in enumerate(direct):
        sector = math.tau / len(direct)
        angle = sector * position + (math.pi / len(direct) if len(direct) > 2 else 0)
        inner = _node(near, angle, _NEAR, (0, 0))
        behind = [each for each in neighbours if each.via == near.memory.id][: 6 // len(direct)]
        for place, far in enumerate(behind):
            turn = (place - (len(behind) - 1) / 2) * min(sector / len(behind), 0.5)
            nodes.append(_node(far, angle + turn + 0.25, _FAR, inner.at))
        nodes.append(inner)
    return nodes


def _node(neighbour: Neighbour, angle: float, radii: tuple[int, int], parent: tuple[int, int]) -> Node:
    at = round(radii[0] * math.cos(angle)), round(radii[1] * math.sin(angle))
    return Node(neighbour, at, parent, textwrap.wrap(neighbour.memory.title, 24, max_lines=2, placeholder="…"))


def share(value: float, whole: float) -> float:
    """As a percentage."""
    return round(100 * min(max(value / whole, 0), 1), 2) if whole else 0


def line(values: Sequence[int]) -> str:
    """The points of a line in a box of 100 by 100, with zero at the bottom."""
    most, steps = max(values, default=0), max(len(values) - 1, 1)
    return " ".join(f"{share(step, steps)},{100 - share(value, most):.2f}" for step, value in enumerate(values))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"


# A memory as the fields of its edit form, and the form as changes to it.

_PLAIN = ("text", "why", "kind", "layer", "scope", "trigger", "until")
_LISTS = ("steps", "tools", CONCERNS)
"""Kept in `data`, and edited one a line."""


def fields_of(memory: Memory) -> dict[str, str]:
    fields = {name: getattr(memory, name) or "" for name in _PLAIN}
    if memory.kind is Kind.SKILL:
        fields |= {name: _as_text(memory.data.get(name)) for name in ("steps", "tools", "script")}
    if memory.kind is Kind.FEEDBACK or given_concerns(memory.data):
        fields[CONCERNS] = "\n".join(given_concerns(memory.data))
    return fields


def changes_to(memory: Memory, visit: Visit) -> dict[str, Any]:
    """Only what differs, so that a new kind still implies its layer."""
    changes: dict[str, Any] = {
        name: visit.text(name) if name == "script" else visit.text(name).strip()
        for name, shown in fields_of(memory).items()
        if name in visit.fields and visit.text(name).strip() != shown.replace("\r\n", "\n").strip()
    }
    changes |= {name: _as_lines(changes[name]) for name in _LISTS if name in changes}
    if parts := {name: changes.pop(name) for name in ("steps", "tools", "script") if name in changes}:
        changes["data"] = {name: value for name, value in (memory.data | parts).items() if value or name not in parts}
    return changes


def _as_text(part: object) -> str:
    return "\n".join(map(str, part)) if isinstance(part, list) else str(part or "")


def _as_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


# What each page asks of `Engram`. None of them changes a memory, or reads more than a screenful.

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
        "fields": fields_of(shown),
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
