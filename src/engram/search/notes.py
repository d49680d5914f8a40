"""The notes that a memory gets as it is read: what its dates mean, whether it still stands, what disagrees with it.

To add a sort of note, write a function that yields ids with notes, and list it in `with_notes`. A note is one line,
with no full stop.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from functools import cached_property
from typing import TypeVar

from engram.core.anchors import AnchorState
from engram.core.kinds import CORRECTIONS, Audience, Kind, Link, Status, Type
from engram.core.memory_marks import ASKED_FOR
from engram.core.records import DATES, Memory
from engram.db import disputes, evidence, inbox, marks, repeats
from engram.db.database import Connection, chunks
from engram.db.view import View
from engram.language.conditions import Awaits, stored_condition
from engram.language.dates import relative_dates
from engram.language.shape import clip, one_line
from engram.runtime import Context
from engram.search.disagreements import IN_USE, Ties, outranks

M = TypeVar("M", bound=Memory)
Notes = Iterator[tuple[str, str]]
_WORTH_A_REMARK = (AnchorState.GONE, AnchorState.MOVED)
_MOST_NAMED = 4
_QUOTED_CHARS = 120


@dataclass(frozen=True)
class Reading:
    """Who reads, and in which transaction."""

    ctx: Context
    db: Connection
    view: View
    audience: Audience = Audience.PRIVATE
    is_briefing: bool = False
    """Nobody asked, so only what matters is worth a remark."""

    @cached_property
    def ties(self) -> Ties:
        return Ties(self.db, self.view)

    def day(self, moment: datetime) -> str:
        return moment.astimezone(self.ctx.zone).date().isoformat()


def with_notes(reading: Reading, found: Sequence[M]) -> list[M]:
    """A memory whose `until` has come is shown as resolved."""
    found = [replace(each, status=Status.RESOLVED) if each.id in reading.view.lapsed else each for each in found]
    notes: dict[str, list[str]] = defaultdict(list)
    for some in chunks(found):
        for source in (_date_notes, _anchor_notes, _until_notes, _conflict_notes, _dispute_notes, _repeat_notes):
            for memory_id, note in source(reading, some):
                notes[memory_id].append(note)
    return [replace(memory, notes=tuple(notes[memory.id])) if memory.id in notes else memory for memory in found]


def dates_of(memory: Memory, zone: tzinfo) -> dict[str, str]:
    """The days that words such as "tomorrow" meant: as stored, or else by its own date. In a rule, "today" is any."""
    if memory.type is Type.PROCEDURAL or memory.kind in (Kind.PREFERENCE, Kind.HANDOFF):
        return {}
    found, stored = relative_dates(memory.text, memory.observed_at.astimezone(zone).date()), memory.data.get(DATES)
    for words in found if isinstance(stored, dict) else ():
        with suppress(KeyError, ValueError, AttributeError):  # `data` is free-form
            found[words] = "/".join(str(date.fromisoformat(each)) for each in stored[words].split("/", 1))  # type: ignore[index]
    return found


def date_remarks(memory: Memory, zone: tzinfo) -> Iterator[str]:
    for words, days in dates_of(memory, zone).items():
        named = days.replace("/", " to ") if "/" in days else f"{date.fromisoformat(days):%A} {days}"
        yield f'"{words}" means {named}'


def needs_judgement(memory: Memory) -> bool:
    """A global memory belongs to no repository, so no check can tell whether its branch is merged."""
    condition = stored_condition(memory.until or "")
    return condition.awaits is Awaits.JUDGEMENT or (condition.needs_checkout and memory.scope == "global")


def _date_notes(reading: Reading, found: Sequence[Memory]) -> Notes:
    zone = reading.ctx.zone
    return ((memory.id, remark) for memory in found for remark in date_remarks(memory, zone))


def _anchor_notes(reading: Reading, found: Sequence[Memory]) -> Notes:
    checkout = reading.ctx.caller.worktree
    ids = [memory.id for memory in found if memory.project]
    known = marks.of(reading.db, reading.view.agent, checkout, ids) if checkout and ids else {}
    for memory in found:
        own = known.get(memory.id, [])
        if changed := [str(mark) for mark in own if mark.state in _WORTH_A_REMARK]:
            more = f", and {len(changed) - _MOST_NAMED} more" if len(changed) > _MOST_NAMED else ""
            yield memory.id, f"In this checkout, {', '.join(changed[:_MOST_NAMED])}{more}"
        if memory.status is Status.STALE and all(mark.state is not AnchorState.GONE for mark in own):
            yield memory.id, "Something it names is gone from the default branch"


def _until_notes(reading: Reading, found: Sequence[Memory]) -> Notes:
    for memory in found:
        if memory.until and reading.is_briefing and needs_judgement(memory):
            yield memory.id, "Once that is so, `update` it to status resolved"


def _conflict_notes(reading: Reading, found: Sequence[Memory]) -> Notes:
    visible = reading.view.memories()
    if reading.audience is Audience.GROUP:
        visible = visible.also("m.personal = 0")
    tied = reading.ties.of(found, visible, (Link.CONTRADICTS, Link.AMENDS))
    asked = inbox.open_conflicts(reading.db, list(tied)) if tied else {}
    for memory in found:
        for tie in tied.get(memory.id, ()):
            other = tie.memory
            named = f"{other.id} ({reading.day(other.observed_at)})"
            if tie.link is Link.AMENDS:
                if tie.is_source and tie.is_later_than(memory):
                    yield memory.id, f"Changed, at least in part, by {named}"
            elif outranks(other, memory):
                yield memory.id, f"In this project, {named} outranks it"
            elif outranks(memory, other):
                yield memory.id, f"In this project, it outranks the global {named}"
            elif other.scope is not memory.scope or frozenset((memory.id, other.id)) in asked:
                yield memory.id, f"Disagrees with {named}"
            elif not reading.is_briefing:
                yield memory.id, f"May disagree with {named}"


def _dispute_notes(reading: Reading, found: Sequence[Memory]) -> Notes:
    if reading.audience is Audience.GROUP:
        return
    in_use = {each.id: each for each in found if each.status in IN_USE}
    for memory, (at, sentence) in disputes.latest(reading.db, reading.view, in_use).items():
        dates = f"Dated {reading.day(in_use[memory].observed_at)}, but on {reading.day(at)}"
        yield memory, f'{dates} the user said: "{clip(one_line(sentence), _QUOTED_CHARS)}"'


def _repeat_notes(reading: Reading, found: Sequence[Memory]) -> Notes:
    if not (rules := [each.id for each in found if each.kind in CORRECTIONS]):
        return
    times = repeats.counts(reading.db, reading.view)
    sessions = evidence.sessions_behind(reading.db, reading.view.agent, rules)
    for rule in rules:
        if rule in times:
            how_often = {1: "once", 2: "twice"}.get(times[rule], f"{times[rule]} times")
            yield rule, f"The user had to repeat this {how_often}"
        elif sessions.get(rule, 0) > 1:
            yield rule, f"{ASKED_FOR} {sessions[rule]} sessions"
