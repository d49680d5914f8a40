"""`engram index`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from engram.cli.command import Command
from engram.cli.invocation import open_memory, report
from engram.cli.progress import progress_bar
from engram.cli.terminal import counted, is_terminal, note, say

if TYPE_CHECKING:
    from engram.api import Engram


@click.command(cls=Command, examples="engram index")
def index() -> None:
    """Embed whatever is waiting.

    Run it after working offline or changing the encoder. It can be stopped and run again, and search by keyword
    works meanwhile.
    """
    memory = open_memory()
    embedded = index_with_progress(memory)
    if memory.settings.encoder.model == "none":
        message = 'Search is by keyword only, because encoder.model is "none" in the settings.'
    else:
        message = f"Embedded {counted(embedded, 'passage')}." if embedded else "Nothing was waiting to be embedded."
    report({"embedded": embedded}, lambda _: say(message))


def index_with_progress(memory: Engram) -> int:
    if not is_terminal(sys.stderr):
        return memory.index()
    note("Preparing search by meaning...")
    with progress_bar("Embedding") as advance:
        return memory.index(progress=advance)
