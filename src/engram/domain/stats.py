"""How large a memory is, and how it is used."""

from dataclasses import dataclass, field

from engram.domain.capture import Week
from engram.domain.corrections import Repeated
from engram.domain.records import Memory
from engram.domain.spend import Spend


@dataclass(frozen=True, kw_only=True)
class Day:
    """One day of the series, in the user's time zone."""

    day: str
    """Such as "2026-03-01"."""
    added: int
    """Of the memories that are live now, those that were said on this day."""
    total: int
    """Those that had been said by its end."""
    turns: int
    """What the log gained."""


@dataclass(frozen=True, kw_only=True)
class Stats:
    """About this project's memories and the global ones. Live ones are open or stale."""

    memories: int
    """The live ones, which every count but `by_status` is about."""
    by_kind: dict[str, int]
    """The largest first."""
    by_layer: dict[str, int]
    by_status: dict[str, int]
    turns: int
    briefing_tokens: int
    briefing_budget: int
    briefing_omitted: int
    used: int
    """Recalled, brought up at a prompt or given in full in a briefing, at least once."""
    never_used: int
    most_used: list[Memory]
    longest_unused: list[Memory]
    """The oldest of those that were never used."""
    repeats: int
    """How often the user had to repeat a correction, in all."""
    most_repeated: list[Repeated]
    weeks: list[Week] = field(default_factory=list)
    """Sessions in which the user asked for what memory held already, by week, oldest first."""
    days: list[Day]
    """Oldest first, up to today, with no gaps."""
    spend: Spend
