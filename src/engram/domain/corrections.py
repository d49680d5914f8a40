"""Corrections: what they concern, how often they were repeated, and what `check` reports."""

import re
from dataclasses import dataclass

from engram.domain.kinds import Kind, Status
from engram.domain.records import Memory

CONCERNS = "concerns"
"""The key in a memory's `data` that lists the commands and files given for it."""
ASKS_WHY = "This feedback has no why, which is what shows where a rule stops applying."
_GIVES_REASON = re.compile(r"\b(?:because|otherwise|so that|(?:why|reason)\**:)", re.IGNORECASE)


def lacks_why(memory: Memory) -> bool:
    is_feedback = memory.kind is Kind.FEEDBACK and memory.status is Status.OPEN
    return is_feedback and not memory.why and not _GIVES_REASON.search(memory.text)


def given_concerns(data: object) -> tuple[str, ...]:
    listed = data.get(CONCERNS) if isinstance(data, dict) else None
    return tuple(each for each in listed if isinstance(each, str)) if isinstance(listed, list) else ()


@dataclass(frozen=True, kw_only=True)
class Bearing:
    """A correction or a decision that bears on a plan or a diff."""

    memory: Memory
    reasons: list[str]
    """What in the plan or the diff brought it up."""


@dataclass(frozen=True, kw_only=True)
class Repeated:
    """A correction that the user had to give again."""

    memory: Memory
    times: int
    """Not counting the first."""
