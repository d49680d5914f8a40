"""Offers some jobs a turn in each namespace that they reach."""

from collections.abc import Callable, Collection, Iterable, Iterator
from threading import Event

from engram.curate.job import Job, Reach
from engram.curate.running import Attempt
from engram.domain.caller import Caller, is_shared
from engram.domain.curation import Curated
from engram.runtime import Context

_WHOLE_STORE = ""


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
        there = _context_in(ctx, namespace)
        for job in jobs_of(namespace, jobs):
            if stopped and stopped.is_set():
                break
            if report := Attempt(job, there, namespace, job.name in asked_for, may_go_on).take():
                reports.append(report)
    return Curated(reports)


def switched_on(ctx: Context, jobs: Iterable[Job]) -> list[Job]:
    return [job for job in jobs if job.name not in ctx.settings.jobs.off]


def namespaces(ctx: Context, all_agents: bool) -> list[str]:
    with ctx.runtime.database.read() as db:
        names = [name for (name,) in db.rows("SELECT name FROM namespaces ORDER BY name")]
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
