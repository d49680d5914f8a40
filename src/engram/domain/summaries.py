"""Summaries of the log. Each is a few points, and each point names the turn that it comes from."""

from dataclasses import dataclass
from datetime import datetime

from engram.domain.kinds import Choice, Origin


class Aspect(Choice):
    ASKED = "asked"
    DECIDED = "decided"
    OUTCOME = "outcome"
    PARKED = "parked"
    """It was still open when the topic changed."""
    BLOCKED = "blocked"
    NEXT = "next"


class Period(Choice):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


@dataclass(frozen=True, kw_only=True)
class Point:
    aspect: Aspect
    text: str
    session: str
    turn: str
    at: datetime
    origin: Origin
    weight: float
    by_llm: bool = False

    def __str__(self) -> str:
        return f"{self.aspect.capitalize()}: {self.text}"


@dataclass(frozen=True, kw_only=True)
class Summary:
    name: str
    """The session, or the period: 2026-03-18, 2026-W12 or 2026-03."""
    points: list[Point]

    @property
    def text(self) -> str:
        return "\n".join(map(str, self.points))

    @property
    def origin(self) -> Origin:
        """The lowest of its sources."""
        return min((each.origin for each in self.points), key=lambda origin: origin.trust, default=Origin.AGENT)

    def __str__(self) -> str:
        return self.text
