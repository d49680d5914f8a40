"""`engram changes`."""

from functools import partial
from typing import Any

import click

from engram.cli.command import Command
from engram.cli.invocation import given, open_to_read, report
from engram.cli.render import Renderer
from engram.cli.terminal import note, say
from engram.core.records import Changes
from engram.language.shape import one_line


@click.command(
    cls=Command,
    examples="""
    engram changes --namespace shared
    engram changes --after now --json
    """,
)
@click.option("--after", metavar="CURSOR", help="Go on from an earlier call's cursor. 'now' skips the past.")
@click.option("--namespace", metavar="NAME", help="Only this namespace.")
@click.option("--limit", type=int, metavar="N", help="The most changes to show. Default: 100.")
def changes(**arguments: Any) -> None:
    """Show who changed which memories, oldest first.

    It covers every project, in your own namespace and the shared ones. What was forgotten shows without its text.
    """
    memory = open_to_read()
    report(memory.changes(**given(arguments)), partial(_print, Renderer(memory.settings)))


def _print(render: Renderer, page: Changes) -> None:
    for change in page.changes:
        title = one_line(change.memory.title) if change.memory else "(forgotten)"
        place = f" in {change.namespace}" * (change.namespace != change.agent)
        say(f"{change.agent}{place}: {title}", lead=f"{render.minute(change.at)}  {change.event:<10}  {change.id}  ")
    state = "There are more." if page.more else "That is all so far." if page.changes else "No changes."
    note(f"{state} Go on with --after {page.cursor}")
