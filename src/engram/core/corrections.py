"""Corrections: what they concern, how often they were repeated, and what `check` reports."""

import re
from dataclasses import dataclass, replace

from engram.core.kinds import Kind, Status
from engram.core.records import CONCERNS, GUARDS, Briefing, Memory

ASKS_WHY = "This feedback has no why, which is what shows where a rule stops applying."
_GIVES_REASON = re.compile(r"\b(?:because|otherwise|so that|(?:why|reason)\**:)", re.IGNORECASE)


def lacks_why(memory: Memory) -> bool:
    is_feedback = memory.kind is Kind.FEEDBACK and memory.status is Status.OPEN
    return is_feedback and not memory.why and not _GIVES_REASON.search(memory.text)


def why_besides(memory: Memory, shown: str) -> str | None:
    """None if what is shown of its text gives the reason already, as a rule that was said with "because" does."""
    why, said = (" ".join(re.findall(r"\w+", each.casefold())) for each in (memory.why or "", shown))
    return None if why and f" {why} " in f" {said} " else memory.why


def given_concerns(data: object) -> tuple[str, ...]:
    listed = data.get(CONCERNS) if isinstance(data, dict) else None
    return tuple(each for each in listed if isinstance(each, str)) if isinstance(listed, list) else ()


def with_guard(memory: Memory, guard: bool) -> Memory:
    if memory.guard == guard:
        return memory
    others = {name: value for name, value in memory.data.items() if name != GUARDS}
    return replace(memory, data=others | {GUARDS: CONCERNS} if guard else others)


@dataclass(frozen=True, kw_only=True)
class Worktree:
    """What git shows where a call is made."""

    branch: str | None = None
    changed: tuple[str, ...] = ()
    """Files with uncommitted changes."""
    committed: tuple[str, ...] = ()
    """Files that this branch's own commits changed, or else the last commit."""


@dataclass(frozen=True, kw_only=True)
class Corrections(Briefing):
    """What an agent is told about one tool call."""

    refusal: str = ""
    """Set if the call goes against a guard. Do not run it, and give the agent this in place of its result."""
    obeyed: tuple[str, ...] = ()
    """Ids of the rules that concern the call, and that it obeys."""
    awaits_worktree: str | None = None
    """A folder, from where the call starts. Asking again with its `worktree` may show that more is obeyed."""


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
