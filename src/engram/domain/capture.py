"""What capture reports, and the mark on the memories that it makes."""

from dataclasses import dataclass, field

from engram.domain.records import Memory

CAPTURED = "captured"
"""The key in a captured memory's `data`. Its value names the distiller."""


def is_captured(memory: Memory) -> bool:
    """Whether Engram took this from the log by itself, and nobody has asked for it since."""
    return CAPTURED in memory.data and (memory.source or "").startswith("turn:")


@dataclass(frozen=True, kw_only=True)
class Captured:
    """What one opening of the gate did."""

    turns: int = 0
    """How many turns were distilled."""
    kept: list[str] = field(default_factory=list)
    """Ids of the new memories."""
    doubtful: list[str] = field(default_factory=list)
    """Ids of those that wait in the review inbox."""
    dropped: dict[str, int] = field(default_factory=dict)
    """How many turns gave no memory, by reason."""
    waiting: int = 0
    """Turns that are left for the next opening."""
