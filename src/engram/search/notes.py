"""Remarks on whether a memory still stands: what the checkout says of its anchors, and what retires it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from typing import TypeVar

from engram.core.anchors import AnchorState
from engram.core.kinds import Audience, Kind, Status, Type
from engram.core.records import DATES, Memory
from engram.db import marks
from engram.db.database import Connection
from engram.db.view import View
from engram.language.conditions import Awaits, stored_condition
from engram.language.dates import Period, relative_dates
from engram.runtime import Context

# Who reads memories, for whatever remarks on them.


@dataclass(frozen=True)
class Reading:
    ctx: Context
    db: Connection
    view: View
    audience: Audience = Audience.PRIVATE
    is_briefing: bool = False
    """Nobody asked, so only what matters is worth a remark."""

    def day(self, moment: datetime) -> str:
        return moment.astimezone(self.ctx.zone).date().isoformat()


# Words such as "tomorrow" in a memory mean the day that they meant when it was said.


def dates_of(memory: Memory, zone: tzinfo) -> dict[str, str]:
    """As they were stored, or else by its own date. In a rule or a preference, "today" is any day."""
    if memory.type is Type.PROCEDURAL or memory.kind in (Kind.PREFERENCE, Kind.HANDOFF):
        return {}
    found, stored = relative_dates(memory.text, memory.observed_at.astimezone(zone).date()), memory.data.get(DATES)
    for words in found if isinstance(stored, dict) else ():
        with suppress(KeyError, ValueError, AttributeError):  # `data` is free-form
            found[words] = "/".join(str(date.fromisoformat(each)) for each in stored[words].split("/", 1))  # type: ignore[index]
    return found


def speaks_of(memory: Memory, period: Period, zone: tzinfo) -> bool | None:
    """None if it has no such words."""
    spans = [days.split("/") for days in dates_of(memory, zone).values()]
    return any(each[0] < str(period.end) and each[-1] >= str(period.first) for each in spans) if spans else None


def date_remarks(memory: Memory, zone: tzinfo) -> Iterator[str]:
    for words, days in dates_of(memory, zone).items():
        named = days.replace("/", " to ") if "/" in days else f"{date.fromisoformat(days):%A} {days}"
        yield f'"{words}" means {named}'


def date_notes(reading: Reading, found: Sequence[Memory]) -> Iterator[tuple[str, str]]:
    zone = reading.ctx.zone
    return ((memory.id, remark) for memory in found for remark in date_remarks(memory, zone))


# Remarks on whether a memory still stands: what the checkout says of its anchors, and what retires it.

M = TypeVar("M", bound=Memory)
_WORTH_A_REMARK = (AnchorState.GONE, AnchorState.MOVED)
_MOST_NAMED = 4


def as_it_stands(reading: Reading, memory: M) -> M:
    return replace(memory, status=Status.RESOLVED) if memory.id in reading.view.lapsed else memory


def anchor_notes(reading: Reading, found: Sequence[Memory]) -> Iterator[tuple[str, str]]:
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


def until_notes(reading: Reading, found: Sequence[Memory]) -> Iterator[tuple[str, str]]:
    for memory in found:
        if memory.until and reading.is_briefing and needs_judgement(memory):
            yield memory.id, "Once that is so, `update` it to status resolved"


def needs_judgement(memory: Memory) -> bool:
    """A global memory belongs to no repository, so no check can tell whether its branch is merged."""
    condition = stored_condition(memory.until or "")
    return condition.awaits is Awaits.JUDGEMENT or (condition.needs_checkout and memory.scope == "global")
