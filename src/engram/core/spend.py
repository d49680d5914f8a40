"""What the optional LLM has cost."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The calls of one day for one purpose. Tokens are the provider's count, or else an estimate."""

    day: str
    purpose: str
    calls: int
    failures: int
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True, kw_only=True)
class Spend:
    provider: str
    """Empty when no LLM is set."""
    model: str
    calls_today: int
    tokens_today: int
    """By every agent of the store, since midnight UTC."""
    daily_calls: int
    daily_tokens: int
    problem: str | None
    """Why the last call failed or was not made, unless one has worked since."""
    paused_until: datetime | None
    usage: list[Usage]
    """The latest day first."""

    @property
    def headline(self) -> str:
        if not self.provider:
            return "No LLM is set, so none is called."
        return (
            f"{f'{self.provider} {self.model}'.strip()}: {self.calls_today:,} of {self.daily_calls:,} calls and"
            f" {self.tokens_today:,} of {self.daily_tokens:,} tokens today."
        )
