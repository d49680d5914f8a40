"""Checks memories against the checkouts that hooks report from, away from the hooks' own path."""

import queue
import time
from pathlib import Path

from engram.agents.hooks.callers import Callers
from engram.agents.hooks.spool import Sender
from engram.api import Engram
from engram.repo.checkout import activity, root_of

_GATHER_SECONDS = 1


class Verifier:
    def __init__(self, memory: Engram) -> None:
        self._memory = memory
        self._callers = Callers(memory.settings.user)
        self._waiting: queue.SimpleQueue[Sender] = queue.SimpleQueue()
        self._last: dict[tuple[str, Path], tuple[str, float]] = {}

    def notice(self, sender: Sender) -> None:
        if sender.folder and self._memory.settings.verify.every_seconds:
            self._waiting.put(sender)

    def verify_next(self) -> None:
        """Waits for a hook. Its checkout is due after a commit, a switch or a fetch, or when enough time has passed."""
        sender = self._waiting.get()
        if not (root := root_of(Path(sender.folder))):
            return
        state, (seen, at) = activity(root), self._last.get((sender.agent, root), (None, 0.0))
        if state == seen and time.monotonic() - at < self._memory.settings.verify.every_seconds:
            return
        time.sleep(_GATHER_SECONDS)  # the hooks of a burst go first
        self._last[sender.agent, root] = (activity(root), time.monotonic())
        self._memory.acting_as(self._callers.of(sender)).verify(folder=sender.folder)
