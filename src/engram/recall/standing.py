"""Remarks on whether a memory still stands: what the checkout says of its anchors, and what retires it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from engram.domain.anchors import AnchorState
from engram.domain.kinds import Status
from engram.domain.records import Memory
from engram.recall.reading import Reading
from engram.store import marks
from engram.text.conditions import Awaits, stored_condition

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
