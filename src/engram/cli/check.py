"""`engram check`."""

import sys
from functools import partial
from pathlib import Path

import click

from engram.cli.command import Command
from engram.cli.invocation import open_memory, report, text_of
from engram.cli.render import Renderer
from engram.cli.terminal import counted, is_terminal, note, say
from engram.domain.corrections import Bearing
from engram.domain.errors import InvalidInput
from engram.text.shape import clip

_SHOWN_CHARS = 400


@click.command(
    cls=Command,
    examples="""
    engram check plan.md
    git diff | engram check
    """,
)
@click.argument("file", type=click.Path(readable=False), required=False)
@click.option("--limit", type=int, default=10, show_default=True, help="The most memories to list.")
def check(file: str | None, limit: int) -> None:
    """List the corrections and decisions that bear on a plan or a diff.

    It reads FILE, or else standard input. Each memory comes with the reason why it is listed. Whether the work
    goes against it is for you to judge, so the exit code is 0 either way.
    """
    from engram.files.decode import read_text

    if file is None and is_terminal(sys.stdin):
        raise InvalidInput("There is nothing to check. Name a file, or pipe one in: `git diff | engram check`.")
    text = text_of(("-",)) if file in (None, "-") else read_text(Path(str(file)))
    memory = open_memory()
    report(memory.check(text, limit=limit), partial(_describe, Renderer(memory.settings), text, limit))


def _describe(render: Renderer, text: str, limit: int, found: list[Bearing]) -> None:
    for each in found:
        render.memory(each.memory, text=clip(each.memory.text, _SHOWN_CHARS))
        for reason in each.reasons:
            say(reason, lead="  > ", fg="cyan")
        say()
    if found:
        more = " A higher --limit may show more." * (len(found) == limit)
        note(f"{counted(len(found), 'memory bears', 'memories bear')} on this.{more}")
    else:
        note("No correction or decision bears on this." if text.strip() else "The input is empty.")
