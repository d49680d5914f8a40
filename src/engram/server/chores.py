"""What a worker does besides answering: it writes its counts of use, and the first one runs the background jobs."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from engram.core.caller import Caller
from engram.features.schedule import Worker
from engram.runtime import Runtime
from engram.server.log import tell

_USES_SECONDS = 5
_TRYING_SECONDS = 2
_LOOK_SECONDS = 0.01
_RESTS, _LONGEST_REST = 19, 20
_CHECKED_EACH_TIME = 100  # namespaces


class Jobs(Worker):
    """A busy server has no long pauses. Jobs use its short ones, and get a twentieth of the time if there are none."""

    def __init__(self, runtime: Runtime, caller: Caller, is_busy: Callable[[], bool]) -> None:
        super().__init__(runtime, caller, all_agents=True, on_fault=_tell_of_jobs)
        self._is_busy, self._resumed_at = is_busy, 0.0

    def _seconds_between_rounds(self) -> float:
        """Asking whether a thousand agents' jobs are due would otherwise take half a core."""
        ((namespaces,),) = self._runtime.database.rows("SELECT count(*) FROM namespaces")
        return self._check_seconds * max(int(namespaces) / _CHECKED_EACH_TIME, 1)

    def _after_a_pause(self) -> bool:
        """Only this thread calls it, so that its CPU time is the jobs'."""
        latest = time.monotonic() + min(_RESTS * (time.thread_time() - self._resumed_at), _LONGEST_REST)
        while self._is_busy() and time.monotonic() < latest and not self._stopped.wait(_LOOK_SECONDS):
            pass
        self._resumed_at = time.thread_time()
        return not self._stopped.is_set()


def _tell_of_jobs(fault: Exception) -> None:
    tell("jobs could not run", level=logging.WARNING, fault=fault)


@contextmanager
def done_meanwhile(runtime: Runtime, jobs: Jobs | None) -> Iterator[None]:
    stopped = threading.Event()

    def write_uses() -> None:
        """Other workers go by the store, and this one may never be asked again."""
        while not stopped.wait(_USES_SECONDS):
            runtime.uses.flush(_TRYING_SECONDS)

    with ExitStack() as running:
        running.callback(runtime.uses.flush, _TRYING_SECONDS)
        running.callback(stopped.set)
        for target in (runtime.encoders.get, write_uses):
            threading.Thread(target=target, daemon=True).start()
        if jobs:
            running.callback(jobs.stop)
            jobs.start()
            if runtime.mirror:
                runtime.mirror.drain_soon()
        yield
