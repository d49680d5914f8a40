"""What one turn of a chat loop is given."""

from dataclasses import dataclass

from engram.domain.records import Turn


@dataclass(frozen=True, kw_only=True)
class WorkingMemory:
    text: str
    """For the system prompt: the briefing, the running summary and the top matches. Empty if there are none."""
    turns: list[Turn]
    """The session's latest turns, oldest first."""
    tokens: int
    """Of the text and the turns together."""
    shown: tuple[str, ...]
    """Ids of the memories that the text holds in full."""

    @property
    def messages(self) -> list[dict[str, str]]:
        """The turns as chat APIs take them."""
        return [{"role": str(turn.role), "content": turn.text} for turn in self.turns]
