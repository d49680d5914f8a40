"""The time that things age by. A clock that is wrong for a few days must not archive or delete anything."""

from datetime import datetime, timedelta

from engram.curate.job import Job
from engram.domain.curation import JobState
from engram.domain.times import from_micros, system_clock, to_micros
from engram.runtime import Context
from engram.store import jobs

# A program that brings a clock of its own skips months on purpose.
_LEAP_OF_AN_OWN_CLOCK = timedelta(days=730)


def believed_time(ctx: Context, job: Job, state: JobState) -> datetime:
    """After a leap it runs on from the job's last run, until the new time has lasted.

    A machine that was switched off looks the same, and merely ages things a little later.
    """
    if not (job.goes_by_age and state.ran_at and ctx.settings.jobs.leap_days):
        return ctx.now
    leap, names = timedelta(days=ctx.settings.jobs.leap_days), (f"{job.name}: leapt from", f"{job.name}: leapt to")
    is_own_clock = abs(ctx.now - system_clock()) > timedelta(days=1)
    if ctx.now - state.ran_at > (_LEAP_OF_AN_OWN_CLOCK if is_own_clock else leap + (job.every or timedelta())):
        with ctx.runtime.database.write() as db:
            for name, time in zip(names, (state.ran_at, ctx.now), strict=True):
                jobs.set_cursor(db, state.namespace, name, to_micros(time))
    with ctx.runtime.database.read() as db:
        start, end = (from_micros(jobs.cursor(db, state.namespace, name)) for name in names)
    return start + (ctx.now - end) if timedelta() <= ctx.now - end < leap else ctx.now
