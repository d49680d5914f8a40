"""What the gate asks of a distiller."""

from dataclasses import dataclass, field
from typing import Protocol

from engram.domain.kinds import Kind
from engram.domain.records import Turn
from engram.runtime import Context


@dataclass(frozen=True)
class Stretch:
    """Consecutive turns of one session in one project, oldest first."""

    turns: list[Turn]
    before: list[Turn] = field(default_factory=list)
    """The turns just before. They are context only, having been distilled already."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    """Something worth keeping, worded so that it can be read alone."""

    text: str
    kind: Kind
    turn: str
    """The id of the turn that says it, which is one of the stretch's `turns`."""
    confidence: float
    """Below the setting `capture.sure`, the claim waits in the review inbox."""
    why: str | None = None
    importance: float | None = None
    trigger: str | None = None
    until: str | None = None
    also_from: tuple[str, ...] = ()
    """Other turns that its words come from. It takes the lowest origin of them all."""
    is_requested: bool = False
    """The user asked to have it remembered, so it does not age."""
    is_command: bool = False
    """It quotes only commands that the agent ran, and none of their output, so it has the agent's origin."""


@dataclass(frozen=True)
class Distilled:
    claims: list[Claim]
    dropped: dict[str, str] = field(default_factory=dict)
    """Why a turn gave no claim, by its id. A reason is a fixed phrase, never the user's text."""


class Distiller(Protocol):
    @property
    def name(self) -> str: ...

    def distil(self, ctx: Context, stretch: Stretch) -> Distilled:
        """Runs outside any transaction. If it raises, the stretch's turns stay waiting."""
