"""What learning reports, and the mark on the memories that it makes."""

from dataclasses import dataclass

from engram.domain.records import Memory

CAPTURED = "captured"
"""The key in a captured memory's `data`. Its value says how it was learned."""
HABIT = "habit"
ASKED_FOR = "Asked for in"
HABIT_LEAD = "Often asks: "


def is_captured(memory: Memory) -> bool:
    """Whether Engram took this from the log by itself, and nobody has asked for it since."""
    return CAPTURED in memory.data and (memory.source or "").startswith("turn:")


def is_habit(memory: Memory) -> bool:
    """Whether it is only quotations of what the user keeps asking for, which nobody has kept or worded yet."""
    return is_captured(memory) and memory.data[CAPTURED] == HABIT


@dataclass(frozen=True, kw_only=True)
class Habit:
    """Something that the user keeps saying."""

    id: str
    text: str
    sessions: int
    """In how many they said it."""
    quotes: list[str]
    memory: Memory | None
    """None while it is a candidate."""

    @property
    def is_settled(self) -> bool:
        return self.memory is not None and not is_habit(self.memory)


@dataclass(frozen=True, kw_only=True)
class Heard:
    """What a prompt calls for at once."""

    line: str = ""
    """For the agent: the evidence, and a request to save a rule."""
    offer: str = ""
    """For the user, who had to repeat a rule that the agent was given: how to make it a guard."""
    may_teach: bool = False
    """Whether the prompt is worth reading before the gate is due."""
    is_declared: bool = False
    """Whether the user said that it is to last, and so expects a notice."""


@dataclass(frozen=True, kw_only=True)
class Week:
    """The user's repeats of what was in memory already."""

    monday: str
    repeats: int
