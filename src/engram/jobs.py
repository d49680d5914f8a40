"""What a background job is, and running it for a namespace: when it is due, under a lease, and a piece at a time."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from threading import Event

from engram.core.caller import Caller, ProjectRef, is_shared
from engram.core.errors import EngramError, StoreError
from engram.core.times import from_micros, system_clock, to_micros
from engram.db import jobs as db_jobs
from engram.db.database import new_id
from engram.db.jobs import JobState
from engram.runtime import Context

ACTOR = "upkeep"
"""Who the journal says it was."""
HOURLY = timedelta(hours=1)
# Short of a day, so that a job which is offered a turn at the same hour each day never misses one.
DAILY = timedelta(hours=20)
WEEKLY = timedelta(days=6) + DAILY
# A program that brings a clock of its own skips months on purpose.
_LEAP_OF_AN_OWN_CLOCK = timedelta(days=730)
_LEAP_DAYS = 7  # a longer leap of the clock ages nothing for this long
_MOST_DOUBLINGS = 20
LEASE_SECONDS = 60  # a dead worker's job is free after this long
_RETRY_SECONDS = 60  # the pause after a job fails, which doubles with each failure in a row
_LONGEST_RETRY_SECONDS = 21_600
_WHOLE_STORE = ""
GAP_SECONDS = 0.11
"""Between two transactions of long work. A writer that waits for SQLite looks again every 0.1 s."""


@dataclass(frozen=True)
class Work:
    """One bounded piece of a job."""

    counts: dict[str, int] = field(default_factory=dict)
    """By labels that read well before a number, such as "turns read" or "dropped as filler"."""
    notes: list[str] = field(default_factory=list)
    """Lines for the user. They are shown, never stored."""
    more: bool = False
    """Whether work is left, so that the job should run again at once."""


@dataclass(frozen=True, kw_only=True)
class JobReport:
    job: str
    namespace: str
    """Empty for a job that concerns the whole store."""
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Curated:
    """What one call of `curate` did."""

    jobs: list[JobReport]
    """Those that ran."""

    @property
    def failed(self) -> list[JobReport]:
        return [each for each in self.jobs if each.error]

    def counts(self, job: str) -> dict[str, int]:
        """A job's counts, summed over its namespaces."""
        total: dict[str, int] = {}
        for label, count in (pair for each in self.jobs if each.job == job for pair in each.counts.items()):
            total[label] = total.get(label, 0) + count
        return total


class Reach(Enum):
    AGENTS = auto()
    """It runs once for each agent's namespace."""
    NAMESPACES = auto()
    """It runs for the shared namespaces too. There `ctx.caller.agent` is the shared namespace's name."""
    STORE = auto()
    """It runs once for the whole store, and never for a token."""


@dataclass(frozen=True)
class Job:
    name: str
    run: Callable[[Context], Work]
    """Does a bounded piece of work for the namespace `ctx.caller.agent`, over all its projects.

    The context names no project. While it returns `more`, it is called again. If it raises, it is tried later.
    """
    every: timedelta | None = None
    """It is due at first, and then this long after it last finished,"""
    is_due: Callable[[Context], bool] | None = None
    """or whenever this says so. That is asked every minute or so, and must be cheap."""
    by_hand: bool = False
    """Whether `curate()` runs it even when it is not due."""
    reach: Reach = Reach.AGENTS
    goes_by_age: bool = False
    """Whether it puts things away for being old. Such a job is slow to believe a leap of the clock."""


def in_project(ctx: Context, project: str) -> Context:
    """The same context inside the project with this id. '' is the global scope."""
    return replace(ctx, caller=replace(ctx.caller, project=ProjectRef(project) if project else None))


def believed_time(ctx: Context, job: Job, state: JobState) -> datetime:
    """The time that things age by, since a clock that is wrong for a few days must not archive or delete anything.

    After a leap it runs on from the job's last run, until the new time has lasted.

    A machine that was switched off looks the same, and merely ages things a little later.
    """
    if not (job.goes_by_age and state.ran_at):
        return ctx.now
    leap, names = timedelta(days=_LEAP_DAYS), (f"{job.name}: leapt from", f"{job.name}: leapt to")
    is_own_clock = abs(ctx.now - system_clock()) > timedelta(days=1)
    if ctx.now - state.ran_at > (_LEAP_OF_AN_OWN_CLOCK if is_own_clock else leap + (job.every or timedelta())):
        with ctx.runtime.database.write() as db:
            for name, time in zip(names, (state.ran_at, ctx.now), strict=True):
                db_jobs.set_cursor(db, state.namespace, name, to_micros(time))
    with ctx.runtime.database.read() as db:
        start, end = (from_micros(db_jobs.cursor(db, state.namespace, name)) for name in names)
    return start + (ctx.now - end) if timedelta() <= ctx.now - end < leap else ctx.now


@dataclass(frozen=True)
class Attempt:
    """A job's chance to run."""

    job: Job
    ctx: Context
    namespace: str
    is_asked_for: bool
    """Whether a person wants it now, however recently it ran or failed."""
    may_go_on: Callable[[], bool]
    """Asked between pieces. It may wait, to let others go first."""

    def take(self, earlier: JobState) -> JobReport | None:
        """None if the job is not due, or another worker has it and nobody asked. `earlier` may be out of date."""
        if not self._is_due(earlier):
            return None
        if (seen := self._state()) != earlier and not self._is_due(seen):
            return None
        if seen.is_running:
            busy = JobReport(job=seen.job, namespace=seen.namespace, notes=["Another process is running it now."])
            return busy if self.is_asked_for else None
        worker = new_id()
        if not self._lease(worker):
            return None
        state = self._state()
        try:
            if state.ran_at != seen.ran_at and not self.is_asked_for:
                return None
            with self._kept_alive(worker):
                report, state = self._work(state)
            return report
        finally:
            with self.ctx.runtime.database.write() as db:
                db_jobs.release(db, state, worker)

    def _is_due(self, state: JobState) -> bool:
        """A time in the future counts by its distance, so a clock that was set back stops nothing for long."""
        job, now = self.job, self.ctx.now
        if self.is_asked_for:
            return True
        if state.failed_at:
            pause = _RETRY_SECONDS * 2 ** min(state.failures - 1, _MOST_DOUBLINGS)
            return abs(now - state.failed_at).total_seconds() >= min(pause, _LONGEST_RETRY_SECONDS)
        if job.every is not None and (not state.ran_at or abs(now - state.ran_at) >= job.every):
            return True
        try:
            return bool(job.is_due and job.is_due(self.ctx))
        except Exception:  # noqa: BLE001  # running it is how the fault gets recorded
            return True

    def _work(self, state: JobState) -> tuple[JobReport, JobState]:
        counts: Counter[str] = Counter()
        notes: list[str] = []
        now, more = self.ctx.now, True
        try:
            ctx = replace(self.ctx, now=believed_time(self.ctx, self.job, state))
            if ctx.now != now and self.is_asked_for:
                notes.append(f"The clock has leapt, so for now this takes the date to be {ctx.now:%Y-%m-%d}.")
            while more and self.may_go_on():
                work = self.job.run(ctx)
                counts.update(work.counts)
                notes += work.notes
                more = work.more
        except Exception as fault:  # noqa: BLE001  # one job's fault must not stop the rest
            state = replace(state, failures=state.failures + 1, failed_at=now, error=_told(fault))
        else:
            state = state if more else replace(state, ran_at=now, failures=0, failed_at=None, error=None)
        told = {label: count for label, count in counts.items() if count}
        report = JobReport(job=state.job, namespace=state.namespace, counts=told, notes=notes, error=state.error)
        return report, state

    @property
    def _length(self) -> timedelta:
        return timedelta(seconds=LEASE_SECONDS)

    def _state(self) -> JobState:
        with self.ctx.runtime.database.read() as db:
            state = db_jobs.states(db, self.namespace, self._length).get(self.job.name)
        return state or JobState(job=self.job.name, namespace=self.namespace)

    def _lease(self, worker: str) -> bool:
        with self.ctx.runtime.database.write() as db:
            return db_jobs.take(db, self.namespace, self.job.name, worker, self._length)

    @contextmanager
    def _kept_alive(self, worker: str) -> Iterator[None]:
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(self._length.total_seconds() / 3):
                with suppress(StoreError):
                    self._lease(worker)

        renewer = threading.Thread(target=renew, daemon=True)
        renewer.start()
        try:
            yield
        finally:
            ended.set()
            renewer.join()


def _told(fault: Exception) -> str:
    """It is stored, out of `forget`'s reach, and an unforeseen error's message could quote a memory."""
    if isinstance(fault, EngramError):
        return str(fault)
    trace = fault.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" in {trace.tb_frame.f_globals.get('__name__')}, line {trace.tb_lineno}" if trace else ""
    return f"{type(fault).__name__}{place}. This is a fault in Engram: please report it."


def run_round(
    ctx: Context,
    jobs: Collection[Job],
    asked_for: Collection[str],
    all_agents: bool,
    may_go_on: Callable[[], bool],
    stopped: Event | None = None,
) -> Curated:
    """Those named in `asked_for` run whether or not they are due."""
    reports = []
    for namespace in namespaces(ctx, all_agents):
        if stopped and stopped.is_set():
            break
        there = _context_in(ctx, namespace)
        with ctx.runtime.database.read() as db:
            states = db_jobs.states(db, namespace, timedelta(seconds=LEASE_SECONDS))
        for job in jobs_of(namespace, jobs):
            if stopped and stopped.is_set():
                break
            earlier = states.get(job.name) or JobState(job=job.name, namespace=namespace)
            if report := Attempt(job, there, namespace, job.name in asked_for, may_go_on).take(earlier):
                reports.append(report)
    return Curated(reports)


def switched_on(ctx: Context, jobs: Iterable[Job]) -> list[Job]:
    return [job for job in jobs if job.name not in ctx.settings.jobs.off]


def namespaces(ctx: Context, all_agents: bool) -> list[str]:
    with ctx.runtime.database.read() as db:
        names = db.column("SELECT name FROM namespaces ORDER BY name")
    ours = [name for name in names if all_agents or ctx.caller.may_write(name)]
    return [*ours, _WHOLE_STORE] if names and ctx.caller.holds_store else ours


def jobs_of(namespace: str, jobs: Iterable[Job]) -> Iterator[Job]:
    if namespace == _WHOLE_STORE:
        return (job for job in jobs if job.reach is Reach.STORE)
    reaches = [Reach.NAMESPACES] if is_shared(namespace) else [Reach.NAMESPACES, Reach.AGENTS]
    return (job for job in jobs if job.reach in reaches)


def _context_in(ctx: Context, namespace: str) -> Context:
    """A token's grants still hold: what a job reports may name what it read."""
    asker = ctx.caller
    caller = Caller(agent=namespace or asker.agent, timezone=asker.timezone, reads=asker.reads, writes=asker.writes)
    return Context(ctx.runtime, caller, ctx.now)
