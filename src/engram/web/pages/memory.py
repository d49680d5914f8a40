"""One memory: its page, changing it, and its links."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from engram.core.errors import NotFound
from engram.core.kinds import Link, Status
from engram.core.records import Memory, Remembered, Turn
from engram.features.graph.neighbours import links_of
from engram.features.moving import branch_of, branch_paths
from engram.features.review.actors import makers
from engram.web import graph
from engram.web.editor import changes_to, fields_of
from engram.web.visit import MOST_ROWS, SCREENFUL, Done, Notice, Values, Visit, action, further, page, told, url

_STATED = (Link.RELATES_TO, Link.DEPENDS_ON, Link.CONTRADICTS, Link.DERIVED_FROM)
_MOST_NEIGHBOURS, _TARGETS, _VERSIONS = 60, 8, 50


@page("memory", "memory.html")
def memory(visit: Visit) -> Values:
    shown = visit.memory.get(visit.text("id"))
    source_id = shown.source.removeprefix("turn:") if shown.source and shown.source.startswith("turn:") else None
    source: list[Turn] = []
    with suppress(NotFound):
        source = visit.memory.turns_around(source_id, each_side=1) if source_id else []
    versions = visit.memory.history(shown.id)
    home = visit.elsewhere(shown)
    is_current = not home and shown.status is not Status.SUPERSEDED
    return {
        "memory": shown,
        "fields": fields_of(shown),
        "is_current": is_current,
        "home": home,
        "branch": visit.memory.run(branch_of, shown.id),
        "branches": visit.memory.run(branch_paths),
        "versions": versions,
        "makers": visit.memory.run(makers, [each.id for each in versions[-_VERSIONS:]]),
        "activity": visit.memory.activity(shown.id),
        "source": source,
        "source_id": source_id,
    } | (_neighbourhood(visit, shown) if is_current else {})


def _neighbourhood(visit: Visit, shown: Memory) -> Values:
    links, limit = visit.memory.run(links_of, shown.id), visit.number("limit", SCREENFUL, MOST_ROWS)
    most = max(limit + 1, _MOST_NEIGHBOURS)
    found = visit.memory.neighbours(shown.id, depth=2, limit=most)
    walked = [each for each in found if each.memory.status is not Status.SUPERSEDED]  # those are in the history
    linked = {each.memory.id for each in links}
    direct = [*links, *(each for each in walked if each.depth == 1 and each.memory.id not in linked)]
    return {
        "direct": direct[:limit],
        "more": further(limit, len(direct)),
        "nodes": graph.laid_out(walked),
        "nearby": len(linked | {each.memory.id for each in walked}),
        "is_cut": len(found) == most,
    }


@action("edit")
def edit(visit: Visit) -> Done:
    seen = visit.as_seen()
    changes = changes_to(seen, visit.fields)
    if visit.text("branch").strip() != visit.text("was_in"):  # not the present one, since a job may have moved it
        changes["branch"] = visit.text("branch")
    if not changes:
        return Done(url("memory", id=seen.id), Notice("Nothing was changed."))
    return _changed(visit, seen, "Saved.", partial(visit.memory.update, seen.id, **changes))


@action("status")
def set_status(visit: Visit) -> Done:
    seen, status = visit.as_seen(), Status.parse(visit.text("status"))
    return _changed(visit, seen, f"It is {status} now.", partial(visit.memory.update, seen.id, status=status))


@action("exception")
def add_exception(visit: Visit) -> Done:
    seen = visit.as_seen()
    return _changed(visit, seen, "Added.", partial(visit.memory.add_exception, seen.id, visit.text("exception")))


def _changed(visit: Visit, seen: Memory, outcome: str, change: Callable[[], Remembered]) -> Done:
    before, result = own_entries(visit, seen), change()
    now, said = result.memory, [told(outcome, result)]
    if now.project != seen.project and not result.conflicts:
        was = f"every project, and not only in {seen.project}"
        said.append(f"It now holds {f'only in {now.project}' if now.project else f'in {was}'}.")
    made = [each for each in own_entries(visit, now) if each not in before]
    return Done(url("memory", id=now.id), Notice(" ".join(said), " ".join(made)))


def own_entries(visit: Visit, about: Memory) -> list[str]:
    """The ids of what the visitor decided about it, the latest first."""
    return [each.id for each in visit.memory.activity(about.id) if each.actor == visit.memory.agent_id]


@page("link", "link.html")
@page("link-targets", "_targets.html")
def link_targets(visit: Visit) -> Values:
    """Until something is typed: those like it, then the latest."""
    shown, query = visit.as_seen(), visit.optional("q")
    found: list[Memory] = [*visit.memory.search(query or shown.title, limit=_TARGETS + 1)]
    found += [] if query else visit.memory.list(limit=_TARGETS + 1)[::-1]
    others = list({each.id: each for each in found if each.id != shown.id}.values())[:_TARGETS]
    return {"memory": shown, "others": others, "query": query or "", "sorts": _STATED}


@action("link")
def link(visit: Visit) -> Done:
    seen, other = visit.as_seen(), visit.as_seen(visit.text("other"))
    visit.memory.link(seen.id, other.id, visit.text("link"))
    return Done(url("memory", id=seen.id), Notice("Linked."))


@action("unlink")
def unlink(visit: Visit) -> Done:
    seen = visit.as_seen()
    visit.memory.unlink(visit.text("source"), visit.text("target"), visit.text("link"))
    return Done(url("memory", id=seen.id), Notice("The link is removed."))
