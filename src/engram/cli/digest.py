"""`engram digest`."""

import click

from engram.cli.command import Command
from engram.cli.invocation import open_to_read, report
from engram.cli.terminal import note, say
from engram.core.kinds import Period
from engram.features.summaries.rows import Summary


@click.command(
    cls=Command,
    examples="""
    engram digest
    engram digest --period month
    """,
)
@click.option("--period", type=click.Choice([str(each) for each in Period]), default="day", help="Default: day.")
@click.option("--session", metavar="ID", help="Sum up this session instead.")
@click.option("--limit", type=int, default=7, metavar="N", help="At most this many periods. Default: 7.")
@click.option("--budget", type=int, default=400, metavar="TOKENS", help="The size of each. Default: 400.")
def digest(period: str, session: str | None, limit: int, budget: int) -> None:
    """Show what was decided and done, by day, week or month.

    A session is in it once it has ended or gone quiet, and the jobs have run.
    """
    memory = open_to_read()
    if session is None:
        report(memory.digests(period, limit=limit, budget=budget), _show)
    else:
        report(memory.summary(session, budget=budget), lambda summary: _show([summary] if summary.points else []))


def _show(summaries: list[Summary]) -> None:
    for summary in summaries:
        say(summary.name, bold=True)
        for point in summary.points:
            say(point.text, lead=f"  {point.aspect.capitalize():<8} ")
        say()
    if not summaries:
        note("There is nothing to sum up yet. `engram log` shows the log, and `engram curate` runs the jobs.")
