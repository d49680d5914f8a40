"""`engram index`."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from engram.cli.command import Command
from engram.cli.invocation import open_memory, report
from engram.cli.terminal import counted, is_terminal, note, say

if TYPE_CHECKING:
    from rich.progress import Progress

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
    """The bar appears only on a terminal, and only if one step is not enough."""
    bar: Progress | None = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and done < total:
            bar = cleanup.enter_context(progress_bar("Embedding"))
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)

    if not is_terminal(sys.stderr):
        return memory.index()
    # Not the bar yet, because the first step may download the model, which draws its own.
    note("Preparing search by meaning...")
    with ExitStack() as cleanup:
        return memory.index(progress=advance)


def progress_bar(label: str) -> Progress:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True)
    bar.add_task(label)
    return bar
