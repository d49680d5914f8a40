"""What a check is given, and what it reports."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from engram.api import Engram
from engram.clients.common.parts import Wiring
from engram.features.backup.health import StoreHealth
from engram.setup.ledger import current_wiring


class Level(StrEnum):
    OK = "ok"
    MENDED = "mended"
    WARNING = "warning"
    FAULT = "fault"


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    message: str
    fix: str | None = None


@dataclass
class Subject:
    """The installation under examination. Each part is opened when a check first asks for it."""

    store: str | None
    agent: str | None
    open_memory: Callable[[], Engram]

    @cached_property
    def wiring(self) -> Wiring:
        return current_wiring(self.store, self.agent)

    @cached_property
    def memory(self) -> Engram | None:
        """None where there is no store yet."""
        return self.open_memory() if self.wiring.store_exists else None

    @cached_property
    def health(self) -> StoreHealth | None:
        return self.memory.health() if self.memory else None


def from_error(check: str, error: Exception) -> Finding:
    """Engram's errors end with their remedy."""
    if isinstance(error, OSError):
        message = f"Cannot use {error.filename or 'a file'}: {error.strerror or error}."
        return Finding(check, Level.FAULT, message, "Check that it is yours, and that the disk has room.")
    cause, stop, remedy = str(error).rpartition(". ")
    return Finding(check, Level.FAULT, f"{cause}.", remedy) if stop else Finding(check, Level.FAULT, remedy)
