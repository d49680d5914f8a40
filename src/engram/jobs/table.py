"""The table of background jobs, and the operations that run them and tell how they are doing.

To add a job, write `run(ctx) -> Work` in a module of its own and give it a line in `JOBS`. See curate/job.py.
"""

from collections.abc import Callable, Collection
from datetime import timedelta
from threading import Event

from engram.curate import (
    ageing,
    backups,
    enriching,
    llm_conflicts,
    noticing,
    recurring,
    retention,
    skill_proposals,
    summarising,
    tidying,
)
from engram.curate.job import DAILY, HOURLY, WEEKLY, Job, Reach
from engram.curate.rounds import jobs_of, namespaces, run_round, switched_on
from engram.curate.tree import sorting
from engram.domain.curation import Curated, JobState
from engram.domain.errors import InvalidInput
from engram.features.learning import gate, reflection, upgrade
from engram.files.vault import job as vault
from engram.runtime import Context
from engram.store import jobs as rows

# They run in this order: capture first, then what sorts and sums up, then what puts away.
JOBS: tuple[Job, ...] = (
    # Capture
    Job("capture", gate.run, is_due=gate.is_due, by_hand=True),
    Job("reflect", reflection.run, is_due=reflection.is_due, by_hand=True),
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
    noticing.JOB,
    Job("unused", noticing.ask_about_unused, WEEKLY, reach=Reach.NAMESPACES),
    Job("retention", retention.expire, DAILY, goes_by_age=True),
    # After all else that can be undone, so that a plain `undo` takes this back.
    Job("rejudge", upgrade.run, is_due=upgrade.is_due),
    Job("vault", vault.keep_current, is_due=vault.is_due),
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
    jobs = [job for job in JOBS if job.name in only] if only else switched_on(ctx, JOBS)
    asked_for = [] if due_only else [job.name for job in jobs if job.by_hand or only]
    return run_round(ctx, jobs, asked_for, all_agents, may_go_on, stopped)


def job_states(ctx: Context, all_agents: bool) -> list[JobState]:
    if all_agents:
        ctx.caller.require_store("Listing all agents' jobs")
    lease, states = timedelta(seconds=ctx.settings.jobs.lease_seconds), []
    for namespace in namespaces(ctx, all_agents):
        with ctx.runtime.database.read() as db:
            stored = rows.states(db, namespace, lease)
        wanted = [job.name for job in jobs_of(namespace, switched_on(ctx, JOBS))]
        states += [stored.get(name) or JobState(job=name, namespace=namespace) for name in wanted]
    return states
