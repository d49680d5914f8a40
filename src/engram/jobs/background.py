"""A thread that runs due jobs, in the pauses between requests."""

import logging
import threading
import time
from collections.abc import Callable

from engram.domain.caller import Caller
from engram.domain.times import Clock, system_clock
from engram.jobs.table import run_jobs
from engram.runtime import Context, Runtime

logger = logging.getLogger("engram")
_STOPPING_SECONDS = 5


def _log(fault: Exception) -> None:
    logger.warning("Background jobs could not run, and will be tried again. %s", fault)


class Worker:
    """Its first round catches up on whatever fell due while nothing ran."""

    def __init__(
        self,
        runtime: Runtime,
        caller: Caller,
        *,
        all_agents: bool,
        clock: Clock | None = None,
        on_fault: Callable[[Exception], None] = _log,
    ) -> None:
        self._runtime, self._caller, self._all_agents = runtime, caller, all_agents
        self._clock, self._on_fault = clock or system_clock, on_fault
        self._settings = runtime.settings.jobs
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_working, name="engram-jobs", daemon=True)

    def start(self) -> None:
        if self._settings.check_seconds:
            self._thread.start()

    def stop(self) -> None:
        """A piece of work that outlasts the wait is abandoned, which loses nothing: its lease lapses."""
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(_STOPPING_SECONDS)

    def _keep_working(self) -> None:
        told = None
        while self._after_a_pause():
            try:
                ctx = Context(self._runtime, self._caller, self._clock())
                run_jobs(ctx, all_agents=self._all_agents, may_go_on=self._after_a_pause, stopped=self._stopped)
                told = None
            except Exception as fault:  # noqa: BLE001  # nothing may end the thread, and a lasting fault is told once
                if str(fault) != told and not self._stopped.is_set():
                    self._on_fault(fault)
                told = str(fault)
            self._stopped.wait(self._settings.check_seconds)

    def _after_a_pause(self) -> bool:
        """Waits until requests let up, though not for ever. False once it is stopped."""
        latest = time.monotonic() + self._settings.patience_seconds
        while (left := min(self._runtime.asked_at + self._settings.quiet_seconds, latest) - time.monotonic()) > 0:
            if self._stopped.wait(left):
                break
        return not self._stopped.is_set()
