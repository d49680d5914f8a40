"""A handoff is a memory of that kind, whose key holds its name and whose data say where it was left."""

from dataclasses import dataclass

from engram.core.records import Memory

KEY_PREFIX = "handoff/"
SESSION = "of_session"
"""In the data of an automatic handoff: the session that it sums up."""
HANDOFF_CHARS = 1500  # in a briefing, a longer handoff keeps its start and its end


@dataclass(frozen=True, kw_only=True)
class Handoff:
    memory: Memory
    here: bool
    """It was left in the caller's worktree."""

    @property
    def name(self) -> str:
        return name_of(self.memory)

    @property
    def text(self) -> str:
        """The state, the blockers and the next actions."""
        return self.memory.text

    @property
    def folder(self) -> str | None:
        return folder_of(self.memory)

    def __str__(self) -> str:
        return self.text


def name_of(memory: Memory) -> str:
    return memory.key.removeprefix(KEY_PREFIX)


def is_automatic(memory: Memory) -> bool:
    return memory.kind == "handoff" and isinstance(memory.data.get(SESSION), str)


def worktree_of(memory: Memory) -> str | None:
    worktree = memory.data.get("worktree")
    return worktree if isinstance(worktree, str) else None


def folder_of(memory: Memory) -> str | None:
    """The name of its worktree's folder."""
    return (worktree_of(memory) or "").rpartition("@")[0] or None
