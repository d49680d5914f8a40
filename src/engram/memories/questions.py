"""What a topic of the inbox is: how it is asked, its evidence, and what its answers do.

To add one, name it in `Topic`, write its `Question` in the feature that raises it with `Versions.ask`, and give it a
place in `features/review/topics.py`. A question is worded as it is read, so the inbox stores nobody's text.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from engram.core.kinds import Answer, Origin, Status
from engram.core.records import Memory, Option, ReviewItem
from engram.db.database import Connection
from engram.db.view import View
from engram.language.shape import clip, one_line
from engram.memories.drafts import USER_CONFIDENCE
from engram.memories.versions import Versions
from engram.runtime import Context

_QUOTED_CHARS = 200
NEW_AND_OLD = ("New", "Old")


@dataclass(frozen=True)
class Case:
    """An item, with the means to look into it."""

    ctx: Context
    db: Connection
    view: View
    item: ReviewItem

    @property
    def memory(self) -> Memory:
        return self.item.memories[0]

    def day(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.ctx.zone):%Y-%m-%d}"


Effect = Callable[[Case, Versions], Memory]
"""Carries out an answer, and returns the memory that holds."""


@dataclass(frozen=True)
class Question:
    question: str | Callable[[Case], str]
    answers: dict[Option, Effect | None]
    """With no effect an answer only closes the item, unless `settle` knows better."""
    evidence: Callable[[Case], list[str]]
    suggested: Answer | Callable[[Case], Answer]
    labels: tuple[str, str] = ("Memory", "Memory")
    """Of the first memory, and of the others."""


def option(value: Answer, label: str, key: str) -> Option:
    return Option(value=value, label=label, key=key, needs_principle=value is Answer.CONSOLIDATE)


def quoted(text: str) -> str:
    return f'"{clip(one_line(text[: _QUOTED_CHARS * 8]), _QUOTED_CHARS)}"'


def confirmed(versions: Versions, memory: Memory, **fields: object) -> Memory:
    confidence = max(memory.confidence, USER_CONFIDENCE)
    return versions.change(memory, origin=Origin.USER, confidence=confidence, **fields)


def archive(case: Case, versions: Versions) -> Memory:
    return versions.change(case.memory, status=Status.ARCHIVED)


def _reopen(case: Case, versions: Versions) -> Memory:
    return versions.change(case.memory, status=Status.OPEN)


YES, NO = option(Answer.ACCEPT, "Yes", "y"), option(Answer.DECLINE, "No", "n")
DISMISS = option(Answer.DISMISS, "Dismiss", "d")
STILL_TRUE: dict[Option, Effect | None] = {
    option(Answer.KEEP, "Still true", "t"): _reopen,
    option(Answer.ARCHIVE, "Archive it", "a"): archive,
    DISMISS: None,
}
