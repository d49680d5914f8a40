"""The table of background jobs, and the operations that run them and tell how they are doing.

To add a job, write `run(ctx) -> Work` in a module of its own and give it a line in `JOBS`. See curate/job.py.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection
from datetime import timedelta
from threading import Event

from engram.core.caller import Caller
from engram.core.curation import Curated, JobState
from engram.core.errors import InvalidInput
from engram.core.requests import Names
from engram.core.times import Clock, system_clock
from engram.features import upkeep
from engram.features.backup import backups
from engram.features.graph import job as graph_job
from engram.features.jobs import rows
from engram.features.jobs.job import (
    DAILY,
    HOURLY,
    LEASE_SECONDS,
    WEEKLY,
    Job,
    Reach,
    jobs_of,
    namespaces,
    run_round,
    switched_on,
)
from engram.features.learning import gate, reflection, upgrade
from engram.features.review import conflicts, questions
from engram.features.skills import proposals
from engram.features.summaries import recurring, sessions
from engram.features.sync.job import is_due as vault_is_due
from engram.features.sync.job import keep_current
from engram.features.tree import job as tree_job
from engram.runtime import Context, Runtime, operation

# They run in this order: capture first, then what sorts and sums up, then what puts away.
JOBS: tuple[Job, ...] = (
    # Capture
    Job("capture", gate.run, is_due=gate.is_due, by_hand=True),
    Job("reflect", reflection.run, is_due=reflection.is_due, by_hand=True),
    # Sorting and summing up
    Job("conflicts", conflicts.settle_by_llm, is_due=conflicts.is_due),
    Job("summaries", sessions.summarise_sessions, every=DAILY, is_due=sessions.is_due),
    Job("recurring", recurring.propose_recurring, every=DAILY),
    Job("skills", proposals.propose_skills, every=DAILY),
    Job("tree", tree_job.run, is_due=tree_job.is_due, reach=Reach.NAMESPACES),
    # Upkeep
    Job("retire", upkeep.retire, HOURLY, by_hand=True, reach=Reach.NAMESPACES, goes_by_age=True),
    Job("link", graph_job.link, HOURLY, by_hand=True, reach=Reach.NAMESPACES),
    Job("archive", upkeep.archive, DAILY, reach=Reach.NAMESPACES, goes_by_age=True),
    Job("inbox", upkeep.lapse_questions, DAILY, goes_by_age=True),
    questions.JOB,
    Job("unused", questions.ask_about_unused, WEEKLY, reach=Reach.NAMESPACES),
    Job("retention", upkeep.expire, DAILY, goes_by_age=True),
    # After all else that can be undone, so that a plain `undo` takes this back.
    Job("rejudge", upgrade.run, is_due=upgrade.is_due),
    Job("vault", keep_current, is_due=vault_is_due),
    Job("tidy", upkeep.tidy, DAILY, reach=Reach.STORE, goes_by_age=True),
    Job("backup", backups.keep_backups, DAILY, is_due=backups.has_forgotten, reach=Reach.STORE),
)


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
            stored = rows.states(db, namespace, lease)
        wanted = [job.name for job in jobs_of(namespace, switched_on(ctx, JOBS))]
        states += [stored.get(name) or JobState(job=name, namespace=namespace) for name in wanted]
    return states


# A thread that runs due jobs, in the pauses between requests.

logger = logging.getLogger("engram")
_STOPPING_SECONDS = 5
_QUIET_SECONDS = 1  # a piece of work starts after this long without a request,
_PATIENCE_SECONDS = 20  # or after waiting this long for such a pause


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
            self._stopped.wait(self._check_seconds)

    def _after_a_pause(self) -> bool:
        """Waits until requests let up, though not for ever. False once it is stopped."""
        latest = time.monotonic() + _PATIENCE_SECONDS
        while (left := min(self._runtime.asked_at + _QUIET_SECONDS, latest) - time.monotonic()) > 0:
            if self._stopped.wait(left):
                break
        return not self._stopped.is_set()
