"""A progress bar on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

from engram.cli.terminal import is_terminal

_QUIET_SECONDS = 10


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with what is done and the total. A terminal gets a bar, unless one step does it all.

    Anything else gets a line now and then.
    """
    bar, told = None, time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal bar, told
        if bar is None and done < total and is_terminal(sys.stderr):
            bar = drawn.enter_context(click.progressbar(length=total, label=label, show_pos=True, file=sys.stderr))
        if bar is not None:
            bar.length = total
            bar.update(done - bar.pos)
        elif done < total and time.monotonic() - told > _QUIET_SECONDS:
            told = time.monotonic()
            click.echo(f"{label}: {100 * done // total}%", err=True)

    with ExitStack() as drawn:
        yield advance
