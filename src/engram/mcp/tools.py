"""What each MCP tool does. A tool is the method of its name."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from engram.api import Engram
from engram.core.checks import checked_count
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.handoffs import KEY_PREFIX
from engram.core.kinds import Answer, Audience, Kind, Layer, Link, Origin, Topic
from engram.core.records import Memory, Remembered, ReviewItem, Turn
from engram.core.times import zone_named
from engram.mcp import wording
from engram.mcp.wording import Notes, section
from engram.memories.scope import holds_everywhere

_NEIGHBOURS_A_STEP, _MOST_NEIGHBOURS = 8, 30
_PAGE_ITEMS = 10
_MOST_HITS = 20
_EXCERPTS = 3
_VERSIONS = 5
_PAGE_LINES = 30
_PAGE_CHARS = 8000
_CONSOLIDABLE = (Topic.GROWING, Topic.FLIPPING, Topic.OVERLAP, Topic.CONFLICT)
_REQUESTS = (Topic.REPLACE, Topic.INVARIANT, Topic.STATUS)
_CLAIM = ("text", "title", "why", "trigger", "kind", "layer", "scope", "until", "key", "replaces")


@dataclass(frozen=True)
class Reply:
    text: str
    waiting: ReviewItem | None = None
    """A question to put to the user, if the client can."""


class Tools:
    """For one call. It acts as an agent, and as the user only on the user's word: a quote, or the answer to a form."""

    def __init__(self, memory: Engram, expects_project: bool = False) -> None:
        caller = memory.caller
        self._lacks_project = expects_project and not caller.project
        self._as_user = memory
        self._as_agent = memory.acting_as(replace(caller, trust=caller.trust.capped_at(Origin.AGENT)))
        self._notes = Notes(zone_named(caller.timezone))

    def remember(self, quote: str | None = None, **draft: Any) -> Reply:
        draft = {name: value for name, value in draft.items() if value or name == "text"}
        self._refuse_if_off()
        if draft.get("kind") == Kind.HANDOFF:
            state = draft["text"] + (f"\nWhy: {draft['why']}" if "why" in draft else "")
            saved = self._as_agent.handoff(
                state, name=draft.get("key"), replaces=draft.get("replaces"), until=draft.get("until")
            )
            return self._written(saved, None)
        if "," in draft.get("replaces", ""):
            draft["replaces"] = draft["replaces"].replace(",", " ").split()
        self._refuse_to_guess(draft)
        return self._write(quote, draft, lambda memory, **source: memory.remember(**draft, **source))

    def update(self, id: str, quote: str | None = None, link: str | None = None, **fields: Any) -> Reply:
        if link is not None:
            if any(fields.values()):
                raise InvalidInput("A link cannot be changed together with other fields. Make two calls.")
            return self._link(id, link)
        if [*filter(None, fields.values())] == [fields.get("status")] == ["resolved"] and self._is_handoff(id):
            taken = self._as_agent.pick_up(id)
            return _lines("Picked up, so it waits no longer:", *self._notes.in_full(taken.memory, taken.text))
        if any(fields.get(name) for name in ("text", "title", "why", "trigger")):
            self._refuse_if_off()
        if "text" not in fields or "status" in fields:  # a quote can only be compared with a text
            return self._written(self._as_agent.update(id, **fields), None)
        claim = {**fields, "replaces": id}
        return self._write(quote, claim, lambda memory, **source: memory.update(id, **fields, **source))

    def forget(self, id: str, quote: str | None = None) -> Reply:
        doomed = self._as_agent.get(id)
        turn, refusal = _vouched(quote, lambda words: self._as_agent.quoted_erasure(words, doomed.id))
        try:
            erased = (self._as_user if turn else self._as_agent).forget(doomed.id)
        except NotAllowed:
            if not (item := self._waiting_on(doomed, (Topic.ERASE,))):
                raise
            return Reply(refusal or "", item)
        return Reply(wording.erased(doomed, erased.remains))

    def recall(self, query: str, limit: int = 5, audience: str = "private", **filters: Any) -> Reply:
        if filters.pop("check", False):
            return self._check(query, limit, audience)
        if query.startswith("@") and not filters:
            with suppress(NotFound):
                return _lines(
                    *self._notes.page(self._as_agent.entity(query[1:] or query, limit=_PAGE_ITEMS, audience=audience))
                )
        hits = self._as_agent.recall(query, limit=min(limit, _MOST_HITS), audience=audience, **filters)
        with_log = not filters and Audience.parse(audience) is Audience.PRIVATE
        turns = self._as_agent.search_log(query, limit=_EXCERPTS) if with_log else []
        lines = section("Memories:", map(self._notes.hit, hits)) or ["No memory matches."]
        if hits and hits[0].missing:
            lines.append(f"None mentions: {', '.join(hits[0].missing)}")
        lines += section("From past conversations (may be outdated):", map(self._notes.turn, turns))
        return _lines(*lines)

    def read(self, id: str, page: int = 1, depth: int = 1) -> Reply:
        memory = self._as_agent.get(id)
        if memory.kind is Kind.SKILL and page == 1:
            self._as_agent.skill(memory.id, to_use=True)
        start, more = _page(page, len(memory.text), _PAGE_CHARS)
        lines = [*self._notes.in_full(memory, memory.text[start : start + _PAGE_CHARS]), *more]
        if page == 1:
            versions = self._as_agent.history(memory.id)
            others = [each for each in reversed(versions) if each.id != memory.id]
            heading = f"Other versions ({len(others)}), newest first:"
            lines += section(heading, map(self._notes.line, others[:_VERSIONS]))
            around = self._as_agent.neighbours(memory.id, depth=depth, limit=_MOST_NEIGHBOURS * 2)
            near = [self._notes.neighbour(each) for each in around if each.link is not Link.SUPERSEDES]
            lines += section("Neighbours:", near[: min(_NEIGHBOURS_A_STEP * depth, _MOST_NEIGHBOURS)])
        return _lines(*lines)

    def browse(self, branch: str = "", status: str | None = None, page: int = 1) -> Reply:
        try:
            opened = self._as_agent.tree(branch, status=status, page=page)
        except NotFound:
            if branch.strip().lower() in list(Kind):
                return self._of_kind(branch, status, page)
            raise NotFound(f"There is no branch {branch!r}. Call browse with no arguments to see them.") from None
        below = (f"- {each.path} ({each.size}){': ' * bool(each.summary)}{each.summary}" for each in opened.branches)
        lines = section("Branches; pass one as `branch`:", below) if page == 1 else []
        heading = "In none of these" if opened.branches else f"{opened.path or 'Memories'} ({opened.size})"
        lines += section(f"{heading}, newest first:", map(self._notes.line, opened.memories))
        return Reply("\n".join(lines + _page(page, opened.pages, 1)[1]) or "There are no memories.")

    def review(self, item: str = "", keep: str = "", principle: str = "", reflect: bool = False, **more: str) -> Reply:
        if reflect:
            return Reply(self._as_agent.reflect())
        if principle:
            self._refuse_if_off()
            return self._consolidate(item, principle, more.get("quote"))
        if keep == "undo":
            return Reply("", self._as_agent.ask_to_undo(item))
        if keep:
            return Reply(self._notes.settled(self._as_agent.settle(item, keep, more.get("other"))))
        items = self._as_agent.review(held=bool(item))
        if not item:
            heading = f"Waiting for the user ({len(items)}); pass one as `item` to ask them:"
            return Reply("\n".join(section(heading, map(self._notes.item, items[:_PAGE_LINES]))) or "Nothing waits.")
        if not (found := next((each for each in items if each.id == item), None)):
            raise NotFound(f"There is no open item {item!r}. Call review with no arguments to see them.")
        return Reply(self._notes.item(found), found)

    def boot(self, **options: Any) -> Reply:
        return Reply(self._as_agent.boot(**options).text or "The budget is too small for a briefing. Try 2000.")

    def settle(self, item: str, answer: Answer, principle: str | None = None) -> str:
        """Not a tool: only the user's answer to a form leads here."""
        return self._notes.settled(self._as_user.settle(item, answer, principle=principle))

    def _link(self, source: str, edit: str) -> Reply:
        """`edit` is a type and a target. The type `none` removes the links."""
        link, _, target = edit.strip().partition(" ")
        if not target.strip():
            raise InvalidInput("A link is a type and an id, such as 'depends_on ab12cd'. Give both.")
        if link == "none":
            return _lines(*(f"Unlinked: {wording.link(each)}" for each in self._as_agent.unlink(source, target)))
        return Reply(f"Linked: {wording.link(self._as_agent.link(source, target, link))}")

    def _is_handoff(self, name: str) -> bool:
        for known_as in (name, KEY_PREFIX + name):
            with suppress(NotFound):
                return self._as_agent.get(known_as).kind is Kind.HANDOFF
        return False

    def _refuse_to_guess(self, draft: dict[str, Any]) -> None:
        """The client may be working in a project that it has not named. With no projects at all, none is missed."""
        if not self._lacks_project or draft.keys() & {"scope", "replaces"} or draft.get("layer") == Layer.INVARIANT:
            return
        if not holds_everywhere(draft["text"], draft.get("kind")) and self._as_agent.projects():
            raise InvalidInput(
                "The project cannot be told, so nothing was saved. If this holds in every project, pass scope='global'."
                " Otherwise the user must name it: with --project or --folder, or the header Engram-Project."
            )

    def _refuse_if_off(self) -> None:
        if why := self._as_agent.why_not_kept():
            raise NotAllowed(f"Nothing was stored: {why}. The user can run `engram remember`.")

    def _consolidate(self, item: str, principle: str, quote: str | None) -> Reply:
        """`item` is an item of the inbox, or a list of ids."""
        asked = (each for each in self._as_agent.review(held=True) if each.id == item and each.topic in _CONSOLIDABLE)
        found = next(asked, None)
        names = [each.id for each in found.memories] if found else item.replace(",", " ").split()
        plan = self._as_agent.consolidate(names, principle, dry_run=True).memory
        claim = {"text": principle, "kind": plan.kind, "layer": plan.layer, "replaces": names}
        turn, refusal = _vouched(quote, lambda words: self._as_agent.quoted_claim(words, **claim))
        if turn:
            done = self._as_user.consolidate(names, principle, source=f"turn:{turn.id}")
            return Reply(self._notes.consolidated(done))
        return Reply(refusal or "", self._waiting_on(self._as_agent.consolidate(names, principle).memory))

    def _check(self, text: str, limit: int, audience: str) -> Reply:
        found = self._as_agent.check(text, limit=min(limit, _MOST_HITS), audience=audience)
        lines = section("Corrections and decisions that bear on this:", map(self._notes.bearing, found))
        return Reply("\n".join(lines) or "No correction or decision bears on this.")

    def _of_kind(self, kind: str, status: str | None, page: int) -> Reply:
        found = self._as_agent.list(kind=kind, status=status, limit=max(page, 1) * _PAGE_LINES + 1)[::-1]
        start, more = _page(page, len(found), _PAGE_LINES)
        lines = section(f"{kind}, newest first:", map(self._notes.line, found[start:][:_PAGE_LINES]))
        return Reply("\n".join(lines + [f"Pass page={page + 1} for more."] * len(more)) or "There are none.")

    def _write(self, quote: str | None, fields: dict[str, Any], write: Callable[..., Remembered]) -> Reply:
        claim = {name: fields[name] for name in _CLAIM if name in fields}
        turn, refusal = _vouched(quote, lambda words: self._as_agent.quoted_claim(words, **claim))
        return self._written(write(self._as_user, source=f"turn:{turn.id}") if turn else write(self._as_agent), refusal)

    def _written(self, result: Remembered, refusal: str | None) -> Reply:
        waiting = self._waiting_on(result.memory) if result.warnings else None
        lines = self._notes.written(result, is_waiting=waiting is not None)
        return Reply("\n".join([*lines, refusal] if refusal else lines), waiting)

    def _waiting_on(self, memory: Memory, topics: tuple[Topic, ...] = _REQUESTS) -> ReviewItem | None:
        """The request that holds a change back, and no other question about the memory."""
        items = reversed(self._as_agent.review())
        return next((each for each in items if each.memories[0].id == memory.id and each.topic in topics), None)


def _lines(*lines: str) -> Reply:
    return Reply("\n".join(lines))


def _vouched(quote: str | None, check: Callable[[str], Turn]) -> tuple[Turn | None, str | None]:
    """The user's turn that backs a change, or else why the quote does not."""
    if not quote or not quote.strip():
        return None, None
    try:
        return check(quote), None
    except NotAllowed as refusal:
        return None, f"The quote was not taken as the user's word. {refusal}"


def _page(page: int, total: int, size: int) -> tuple[int, list[str]]:
    """Where the page starts, and a line that leads to the next one if there is one."""
    last = max(1, -(-total // size))
    if checked_count(page, "page", least=1) > last:
        raise InvalidInput(f"There is no page {page}. The last is {last}.")
    return (page - 1) * size, [f"Page {page} of {last}; pass page={page + 1} for more."] if page < last else []
