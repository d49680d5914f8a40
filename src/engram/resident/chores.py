"""What the resident does in the background: it loads the model, stores, learns, embeds, verifies and runs jobs."""

import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from engram.api import Engram
from engram.core.caller import Caller
from engram.core.errors import ModelError
from engram.core.settings import VerifySettings
from engram.features.schedule import Worker
from engram.features.verify.checkout import activity, root_of
from engram.hooks import faults
from engram.hooks.events import Sender
from engram.hooks.handler import Handler
from engram.runtime import LocalBackend
from engram.search.recall import look

_GATHER_SECONDS = 1  # events come in bursts, and the hooks and calls of a burst go first
_RETRY_SECONDS = 2


class Verifier:
    """Checks memories against the checkouts that hooks and MCP calls come from, away from their own path."""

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
        time.sleep(_GATHER_SECONDS)
        self._last[agent, root] = (activity(root), time.monotonic())
        memory().verify(folder=folder)


class Chores:
    """A thread each stores spooled events, learns from prompts, embeds and verifies."""

    def __init__(self, memory: Engram, handler: Handler) -> None:
        self._memory, self._handler = memory, handler
        self._spooled = threading.Event()
        self._stored = threading.Condition()
        self._unembedded: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._untaught: queue.Queue[str] = queue.Queue()
        self._is_awaited, self._owes_notice = threading.Event(), False
        self._last_fault: dict[str, str] = {}
        self._verifier = Verifier(memory.settings.verify)
        self._worker: Worker | None = None
        if isinstance(memory.backend, LocalBackend):  # a server runs its own jobs
            on_fault = partial(faults.note, "resident")
            self._worker = Worker(memory.backend.runtime, memory.caller, all_agents=True, on_fault=on_fault)
        self.is_warm = threading.Event()
        self.model: str | None = None

    def start(self) -> None:
        for chore in (self._keep_storing, self._keep_learning, self._keep_embedding, self._keep_verifying):
            threading.Thread(target=chore, daemon=True).start()

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()

    def store_soon(self) -> None:
        self._spooled.set()

    def verify_soon(self, sender: Sender) -> None:
        self._verifier.notice(sender.agent, sender.folder, lambda: self._handler.memory_of(sender))

    def wait_until_stored(self, path: str, seconds: float) -> None:
        with self._stored:
            self._stored.wait_for(lambda: not os.path.exists(path), seconds)  # noqa: PTH110

    def learn_soon(self, agent: str, is_declared: bool) -> None:
        """While the model works on the prompt, so that the notice is ready with its reply."""
        if "capture" not in self._memory.settings.jobs.off:
            self._owes_notice |= is_declared
            self._untaught.put(agent)

    def wait_until_learned(self, seconds: float, *, is_reply: bool) -> None:
        """Only within a second of a prompt is there anything to wait for. A reply waits only for a declared rule."""
        with self._untaught.all_tasks_done:
            is_owed, self._owes_notice = self._owes_notice, False
            if self._untaught.unfinished_tasks and (is_owed or not is_reply):
                self._is_awaited.set()
                self._untaught.all_tasks_done.wait(seconds)

    def _keep_learning(self) -> None:
        while True:
            agents = [self._untaught.get()]
            self._is_awaited.wait(_GATHER_SECONDS)
            self._is_awaited.clear()
            with self._stored:
                self._stored.wait_for(lambda: not self._handler.spool.waiting(), _GATHER_SECONDS)
            agents += [self._untaught.get() for _ in range(self._untaught.qsize())]
            self._attempt(self._learn, set(agents))
            for _ in agents:
                self._untaught.task_done()

    def _learn(self, agents: set[str]) -> None:
        for agent in agents:
            self._memory.acting_as(Caller(agent=agent)).curate(only=["capture"])

    def _keep_storing(self) -> None:
        self._handler.contexts.prune()
        while True:
            self._spooled.clear()
            if not (self._handler.spool.waiting() and self._attempt(self._store)):
                self._spooled.wait(_RETRY_SECONDS)

    def _store(self) -> None:
        for agent in self._handler.drain():
            self._unembedded.put(agent)
        with self._stored:
            self._stored.notify_all()

    def _keep_embedding(self) -> None:
        self._attempt(self._warm_up)
        self.is_warm.set()
        if self._worker:
            self._worker.start()
        self._unembedded.put(self._memory.agent_id)
        while True:
            self._attempt(self._embed)

    def _keep_verifying(self) -> None:
        self.is_warm.wait()
        while True:
            self._attempt(self._verifier.verify_next)

    def _warm_up(self) -> None:
        if isinstance(self._memory.backend, LocalBackend) and self._load_model():
            self._memory.run(look, "load the index")

    def _load_model(self) -> bool:
        backend = self._memory.backend
        if isinstance(backend, LocalBackend) and not backend.runtime.encoders.get():
            return False
        self.model = self._memory.settings.encoder.model
        return True

    def _embed(self) -> None:
        agents = {self._unembedded.get()}
        time.sleep(_GATHER_SECONDS)
        agents.update(self._unembedded.get() for _ in range(self._unembedded.qsize()))
        if self._load_model():
            for agent in agents:
                with suppress(ModelError):
                    self._memory.acting_as(Caller(agent=agent)).index()

    def _attempt(self, chore: Callable[..., None], *arguments: object) -> bool:
        """No fault may end a chore for good, and one that lasts is noted once."""
        try:
            chore(*arguments)
        except Exception as error:  # noqa: BLE001
            if self._last_fault.get(chore.__name__) != str(error):
                faults.note("resident", error)
            self._last_fault[chore.__name__] = str(error)
            return False
        self._last_fault.pop(chore.__name__, None)
        return True
