"""The background jobs in their order, the operations that run them, and the thread that does so unasked.

To add a job, declare a `Job` beside its code, and give it a line in `JOBS`.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection
from datetime import timedelta
from threading import Event

from engram.core.caller import Caller
from engram.core.errors import InvalidInput
from engram.core.requests import Names
from engram.core.times import Clock, system_clock
from engram.db import jobs as db_jobs
from engram.db.jobs import JobState
from engram.features import embedding, upkeep
from engram.features.backup import backups
from engram.features.graph import job as graph_job
from engram.features.learning import gate, reflection, upgrade
from engram.features.review import conflicts
from engram.features.review import job as review_job
from engram.features.skills import proposals
from engram.features.summaries import recurring, sessions
from engram.features.sync.job import is_due as vault_is_due
from engram.features.sync.job import keep_current
from engram.features.tree import job as tree_job
from engram.jobs import LEASE_SECONDS, Curated, Job, jobs_of, namespaces, run_round, switched_on
from engram.runtime import Context, Runtime, operation

# They run in this order: capture first, then what sorts and sums up, then what puts away.
JOBS: tuple[Job, ...] = (
    # Capture
    gate.JOB,
    reflection.JOB,
    embedding.JOB,
    # Sorting and summing up
    conflicts.JOB,
    sessions.JOB,
    recurring.JOB,
    proposals.JOB,
    tree_job.JOB,
    # Upkeep
    upkeep.RETIRE_JOB,
    graph_job.JOB,
    upkeep.ARCHIVE_JOB,
    upkeep.INBOX_JOB,
    review_job.JOB,
    review_job.UNUSED_JOB,
    upkeep.RETENTION_JOB,
    # After all else that can be undone, so that a plain `undo` takes this back.
    upgrade.JOB,
    Job("vault", keep_current, is_due=vault_is_due),
    upkeep.TIDY_JOB,
    backups.JOB,
)
logger = logging.getLogger("engram")
_STOPPING_SECONDS = 5
_QUIET_SECONDS = 1  # a piece of work starts after this long without a request,
_PATIENCE_SECONDS = 20  # or after waiting this long for such a pause


@operation()
def curate(ctx: Context, *, only: Names = (), due_only: bool = False, all_agents: bool = False) -> Curated:
    """Open the gate, run every due job, and report what they did. A job that fails is reported, not raised.

    `only` names jobs to run, due or not. With `due_only`, the gate too waits until it is due.
    `all_agents` covers every agent of the store, not just this one and the shared namespaces.
    """
    if all_agents:
        ctx.caller.require_store("Curating for all agents")
    if unknown := set(only) - {job.name for job in JOBS}:
        raise InvalidInput(f"There is no job {min(unknown)!r}. Choose from: {', '.join(job.name for job in JOBS)}.")
    return run_jobs(ctx, only=only, due_only=due_only, all_agents=all_agents)


def run_jobs(
    ctx: Context,
    *,
    only: Collection[str] = (),
    due_only: bool = True,
    all_agents: bool = True,
    may_go_on: Callable[[], bool] = lambda: True,
    stopped: Event | None = None,
) -> Curated:
    jobs = [job for job in JOBS if job.name in only] if only else switched_on(ctx, JOBS)
    asked_for = [] if due_only else [job.name for job in jobs if job.by_hand or only]
    return run_round(ctx, jobs, asked_for, all_agents, may_go_on, stopped)


@operation(reads=True)
def job_states(ctx: Context, *, all_agents: bool = False) -> list[JobState]:
    """When each background job last ran, and whether it is failing."""
    if all_agents:
        ctx.caller.require_store("Listing all agents' jobs")
    lease, states = timedelta(seconds=LEASE_SECONDS), []
    for namespace in namespaces(ctx, all_agents):
        with ctx.runtime.database.read() as db:
            stored = db_jobs.states(db, namespace, lease)
        wanted = [job.name for job in jobs_of(namespace, switched_on(ctx, JOBS))]
        states += [stored.get(name) or JobState(job=name, namespace=namespace) for name in wanted]
    return states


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
        self._check_seconds = runtime.settings.jobs.check_seconds
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_working, name="engram-jobs", daemon=True)

    def start(self) -> None:
        if self._check_seconds:
            self._thread.start()

    def stop(self) -> None:
        """A piece of work that outlasts the wait is abandoned, which loses nothing: its lease lapses."""
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(_STOPPING_SECONDS)

    def _keep_working(self) -> None:
        told, pause = None, self._check_seconds
        while self._after_a_pause():
            try:
                ctx = Context(self._runtime, self._caller, self._clock())
                run_jobs(ctx, all_agents=self._all_agents, may_go_on=self._after_a_pause, stopped=self._stopped)
                told, pause = None, self._seconds_between_rounds()
            except Exception as fault:  # noqa: BLE001  # nothing may end the thread, and a lasting fault is told once
                if str(fault) != told and not self._stopped.is_set():
                    self._on_fault(fault)
                told = str(fault)
            self._stopped.wait(pause)

    def _seconds_between_rounds(self) -> float:
        return self._check_seconds

    def _after_a_pause(self) -> bool:
        """Waits until requests let up, though not for ever. False once it is stopped."""
        latest = time.monotonic() + _PATIENCE_SECONDS
        while (left := min(self._runtime.asked_at + _QUIET_SECONDS, latest) - time.monotonic()) > 0:
            if self._stopped.wait(left):
                break
        return not self._stopped.is_set()
