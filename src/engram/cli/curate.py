"""`engram curate`."""

from functools import partial

import click

from engram.cli.command import Command
from engram.cli.invocation import open_for_change, open_to_read, report
from engram.cli.render import Renderer
from engram.cli.terminal import counted, note, say, warn
from engram.core.curation import Curated, JobReport, JobState


@click.command(
    cls=Command,
    examples="""
    engram curate
    engram curate capture archive
    engram curate --status
    """,
)
@click.argument("only", nargs=-1, metavar="[JOB]...")
@click.option("--due-only", is_flag=True, help="Let the gate too wait until it is due.")
@click.option("--all-agents", is_flag=True, help="For every agent of the store, not just this one.")
@click.option("--status", is_flag=True, help="Run nothing; show when each job last ran.")
def curate(only: tuple[str, ...], due_only: bool, all_agents: bool, status: bool) -> None:
    """Distil the log now, and run every job that is due.

    Hooks and `engram serve` do this by themselves. Naming jobs runs just those, due or not. It exits with 1 if a job
    fails.
    """
    if status:
        memory = open_to_read()
        report(memory.jobs(all_agents=all_agents), partial(_states, Renderer(memory.settings), memory.agent_id))
        return
    memory = open_for_change()
    curated = memory.curate(only=only, due_only=due_only, all_agents=all_agents)
    report(curated, partial(_done, memory.agent_id))
    for each in curated.failed:
        warn(f"{_named(each, memory.agent_id)} failed. {each.error}", label="Error", colour="red")
    if curated.failed:
        raise click.exceptions.Exit(1)


def _done(agent: str, curated: Curated) -> None:
    busy = [each for each in curated.jobs if each.counts or each.notes]
    for each in busy:
        say(_named(each, agent), bold=True)
        for label, count in each.counts.items():
            say(f"{label}: {count:,}", lead="  ")
        for line in each.notes:
            say(line, lead="  ")
    if busy:
        note("`engram activity` lists the changes to memories, and `engram undo` takes one back.")
    elif not curated.failed:
        note("Nothing needed doing.")


def _states(render: Renderer, agent: str, states: list[JobState]) -> None:
    width = max((len(_named(each, agent)) for each in states), default=0)
    for each in states:
        told = f"last ran {render.minute(each.ran_at)}" if each.ran_at else "has not run yet"
        if each.failures:
            told = f"failed {counted(each.failures, 'time')} in a row. {each.error}"
        say("running now" if each.is_running else told, lead=f"{_named(each, agent):<{width}}  ")
    if not states:
        note("The store is empty, so it has no jobs yet.")


def _named(job: JobReport | JobState, agent: str) -> str:
    return job.job if job.namespace in ("", agent) else f"{job.job} ({job.namespace})"
