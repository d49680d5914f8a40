"""A skill: a memory whose text is the behaviour, and whose `data` holds the steps, the toolset and the script."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from engram.core.kinds import Kind
from engram.core.records import Memory

SHIPPED = "shipped with Engram"
"""The source of the skills that `install_skills` stores."""


@dataclass(frozen=True, kw_only=True)
class Skill:
    name: str
    trigger: str | None
    schedule: str | None
    """The days and hours that the trigger was read to name."""
    behaviour: str
    steps: list[str]
    tools: list[str]
    script: str | None
    """Engram never runs it."""
    learned: str
    """Where: its source, or else who said it."""
    used_at: datetime | None
    memory: Memory


class Outcome(StrEnum):
    """What installing did about a shipped skill."""

    INSTALLED = "installed"
    UPGRADED = "upgraded"
    LATEST = "current"
    EDITED = "edited"
    REMOVED = "removed"


def steps_of(memory: Memory) -> list[str]:
    return _listed(memory, "steps")


def tools_of(memory: Memory) -> list[str]:
    return _listed(memory, "tools")


def script_of(memory: Memory) -> str | None:
    script = memory.data.get("script") if memory.kind is Kind.SKILL else None
    return script if isinstance(script, str) and script else None


def has_parts(memory: Memory) -> bool:
    return bool(steps_of(memory) or tools_of(memory) or script_of(memory))


def _listed(memory: Memory, name: str) -> list[str]:
    """`data` is free-form, so a lone value counts as a list of one."""
    given = memory.data.get(name) if memory.kind is Kind.SKILL else None
    return [str(each) for each in (given if isinstance(given, list) else [given]) if each]
