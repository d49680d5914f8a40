"""`engram boot`."""

from typing import Any

import click

from engram.cli import options
from engram.cli.command import Command
from engram.cli.invocation import given, open_to_read, report
from engram.cli.terminal import note, verbatim
from engram.core.kinds import Domain
from engram.core.records import Briefing


@click.command(
    cls=Command,
    examples="""
    engram boot
    engram boot --task "move the uploads to object storage" --budget 800
    engram boot --audience group
    """,
)
@click.option("--task", help="What the session is for. Memories that bear on it are pulled in.")
@options.choice("--domain", Domain, "Load one domain only")
@click.option("--budget", type=int, metavar="TOKENS", help="The longest it may be. Default: 2000.")
@options.audience
def boot(**arguments: Any) -> None:
    """Print the briefing that starts an agent's session."""
    report(open_to_read().boot(**given(arguments)), _print)


def _print(briefing: Briefing) -> None:
    if briefing.text:
        verbatim(briefing.text)
    else:
        note("The budget has no room for a briefing. Raise --budget.")
