"""The table of background jobs, and the operations that run them and tell how they are doing.

To add a job, write `run(ctx) -> Work` in a module of its own and give it a line in `JOBS`. See job.py.
"""

from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from threading import Event

from engram.curate import (
    ageing,
    backups,
    capturing,
    enriching,
    gate,
    llm_conflicts,
    noticing,
    recurring,
    retention,
    skill_proposals,
    summarising,
    tidying,
    vaults,
)
from engram.curate.job import DAILY, HOURLY, WEEKLY, Job, Reach
from engram.curate.running import Attempt
from engram.curate.tree import sorting
from engram.domain.caller import Caller, is_shared
from engram.domain.curation import Curated, JobState
from engram.domain.errors import InvalidInput
from engram.runtime import Context
from engram.store import jobs as rows

_WHOLE_STORE = ""

# They run in this order: capture first, then what sorts and sums up, then what puts away.
JOBS: tuple[Job, ...] = (
    # Capture
    Job("capture", capturing.run, is_due=gate.is_due, by_hand=True),
    # Sorting and summing up
    Job("conflicts", llm_conflicts.settle_by_llm, is_due=llm_conflicts.is_due),
    Job("summaries", summarising.summarise_sessions, every=DAILY, is_due=summarising.is_due),
    Job("recurring", recurring.propose_recurring, every=DAILY),
    Job("skills", skill_proposals.propose_skills, every=DAILY),
    Job("tree", sorting.run, is_due=sorting.is_due, reach=Reach.NAMESPACES),
    # Upkeep
    Job("retire", ageing.retire, HOURLY, by_hand=True, reach=Reach.NAMESPACES, goes_by_age=True),
    Job("link", enriching.link, HOURLY, by_hand=True, reach=Reach.NAMESPACES),
    Job("archive", ageing.archive, DAILY, reach=Reach.NAMESPACES, goes_by_age=True),
    Job("inbox", ageing.lapse_questions, DAILY, goes_by_age=True),
    Job("review", noticing.notice, HOURLY, is_due=noticing.is_due, by_hand=True, reach=Reach.NAMESPACES),
    Job("unused", noticing.ask_about_unused, WEEKLY, reach=Reach.NAMESPACES),
    Job("retention", retention.expire, DAILY, goes_by_age=True),
    Job("vault", vaults.keep_current, is_due=vaults.is_due),
    Job("tidy", tidying.tidy, DAILY, reach=Reach.STORE, goes_by_age=True),
    Job("backup", backups.keep_backups, DAILY, is_due=backups.has_forgotten, reach=Reach.STORE),
)


def curate(ctx: Context, only: list[str], due_only: bool, all_agents: bool) -> Curated:
    """Runs the due jobs and those that go `by_hand`, or just the jobs named in `only`, due or not."""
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
    reports = []
    for namespace in _namespaces(ctx, all_agents):
        there = _context_in(ctx, namespace)
        for job in _jobs_of(namespace):
            is_wanted = job.name in only if only else job.name not in ctx.settings.jobs.off
            is_asked_for = not due_only and (job.by_hand or job.name in only)
            if stopped and stopped.is_set():
                break
            if is_wanted and (report := Attempt(job, there, namespace, is_asked_for, may_go_on).take()):
                reports.append(report)
    return Curated(reports)


def job_states(ctx: Context, all_agents: bool) -> list[JobState]:
    if all_agents:
        ctx.caller.require_store("Listing all agents' jobs")
    lease, states = timedelta(seconds=ctx.settings.jobs.lease_seconds), []
    for namespace in _namespaces(ctx, all_agents):
        with ctx.runtime.database.read() as db:
            stored = rows.states(db, namespace, lease)
        wanted = [job.name for job in _jobs_of(namespace) if job.name not in ctx.settings.jobs.off]
        states += [stored.get(name) or JobState(job=name, namespace=namespace) for name in wanted]
    return states


def _namespaces(ctx: Context, all_agents: bool) -> list[str]:
    with ctx.runtime.database.read() as db:
        names = [name for (name,) in db.rows("SELECT name FROM namespaces ORDER BY name")]
    ours = [name for name in names if all_agents or ctx.caller.may_write(name)]
    return [*ours, _WHOLE_STORE] if names and ctx.caller.holds_store else ours


def _jobs_of(namespace: str) -> Iterator[Job]:
    if namespace == _WHOLE_STORE:
        return (job for job in JOBS if job.reach is Reach.STORE)
    reaches = [Reach.NAMESPACES] if is_shared(namespace) else [Reach.NAMESPACES, Reach.AGENTS]
    return (job for job in JOBS if job.reach in reaches)


def _context_in(ctx: Context, namespace: str) -> Context:
    """A token's grants still hold: what a job reports may name what it read."""
    asker = ctx.caller
    caller = Caller(agent=namespace or asker.agent, timezone=asker.timezone, reads=asker.reads, writes=asker.writes)
    return Context(ctx.runtime, caller, ctx.now)
