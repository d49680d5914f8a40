"""Checks memories against the checkouts that hooks and MCP calls come from, away from their own path."""

import queue
import time
from collections.abc import Callable
from pathlib import Path

from engram.api import Engram
from engram.domain.settings import VerifySettings
from engram.repo.checkout import activity, root_of

_GATHER_SECONDS = 1


class Verifier:
    def __init__(self, settings: VerifySettings) -> None:
        self._settings = settings
        self._waiting: queue.SimpleQueue[tuple[str, Path, Callable[[], Engram]]] = queue.SimpleQueue()
        self._last: dict[tuple[str, Path], tuple[str, float]] = {}

    def notice(self, agent: str, folder: str | Path | None, memory: Callable[[], Engram]) -> None:
        """`memory` is called only if a check is due."""
        if folder and self._settings.every_seconds:
            self._waiting.put((agent, Path(folder), memory))

    def verify_next(self) -> None:
        """Waits for a notice. A checkout is due after a commit, a switch or a fetch, or when enough time has passed."""
        agent, folder, memory = self._waiting.get()
        if not (root := root_of(folder)):
            return
        state, (seen, at) = activity(root), self._last.get((agent, root), (None, 0.0))
        if state == seen and time.monotonic() - at < self._settings.every_seconds:
            return
        time.sleep(_GATHER_SECONDS)  # the calls of a burst go first
        self._last[agent, root] = (activity(root), time.monotonic())
        memory().verify(folder=folder)
