"""Runs one job for one namespace: when it is due, under a lease, and a piece at a time."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from engram.curate.job import Job
from engram.curate.leaps import believed_time
from engram.domain.curation import JobReport, JobState
from engram.domain.errors import EngramError, StoreError
from engram.runtime import Context
from engram.store import jobs
from engram.store.database import new_id

_MOST_DOUBLINGS = 20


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

    def take(self) -> JobReport | None:
        """None if the job is not due, or another worker has it and nobody asked."""
        seen = self._state()
        if not self._is_due(seen):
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
                jobs.release(db, state, worker)

    def _is_due(self, state: JobState) -> bool:
        """A time in the future counts by its distance, so a clock that was set back stops nothing for long."""
        job, now, settings = self.job, self.ctx.now, self.ctx.settings.jobs
        if self.is_asked_for:
            return True
        if state.failed_at:
            pause = settings.retry_seconds * 2 ** min(state.failures - 1, _MOST_DOUBLINGS)
            return abs(now - state.failed_at).total_seconds() >= min(pause, settings.longest_retry_seconds)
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
        return timedelta(seconds=self.ctx.settings.jobs.lease_seconds)

    def _state(self) -> JobState:
        with self.ctx.runtime.database.read() as db:
            state = jobs.states(db, self.namespace, self._length).get(self.job.name)
        return state or JobState(job=self.job.name, namespace=self.namespace)

    def _lease(self, worker: str) -> bool:
        with self.ctx.runtime.database.write() as db:
            return jobs.take(db, self.namespace, self.job.name, worker, self._length)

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
