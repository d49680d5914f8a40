"""`engram meilisearch`."""

import click

from engram.cli.command import Command
from engram.cli.invocation import open_memory, report
from engram.cli.terminal import counted, say, warn
from engram.core.records import MirrorState


@click.command(
    cls=Command,
    examples="""
    engram meilisearch
    engram meilisearch --rebuild
    """,
)
@click.option("--rebuild", is_flag=True, help="Drop the index and fill it again from the store.")
def meilisearch(rebuild: bool) -> None:
    """Bring the optional Meilisearch index up to date.

    Writes do this by themselves. Run it after configuring Meilisearch, or after it was down.
    """
    report(open_memory().sync_meilisearch(rebuild=rebuild), _print)


def _print(state: MirrorState) -> None:
    say(f"{state.label} holds {counted(state.indexed, 'memory', 'memories')}, counting earlier versions.")
    if state.has_drifted:
        warn(f"The store holds {state.stored:,}. Run `engram meilisearch --rebuild`.")
