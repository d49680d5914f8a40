"""`engram check`."""

import os
import sys
from functools import partial
from pathlib import Path

import click

from engram.cli.command import TextCommand
from engram.cli.invocation import open_to_read, report, text_of
from engram.cli.render import Renderer
from engram.cli.terminal import counted, is_terminal, note, say
from engram.core.corrections import Bearing
from engram.core.errors import InvalidInput
from engram.language.shape import clip

_SHOWN_CHARS = 400


@click.command(
    cls=TextCommand,
    examples="""
    engram check plan.md
    engram check "drop the orders table, then force-push"
    git diff | engram check
    """,
)
@click.argument("plan", metavar="[FILE_OR_TEXT]...", nargs=-1, type=click.Path(readable=False))
@click.option("--limit", type=int, default=10, metavar="N", help="At most this many. Default: 10.")
def check(plan: tuple[str, ...], limit: int) -> None:
    """List the corrections and decisions that bear on a plan or a diff.

    Name a file, type the plan, or pipe it in. Each memory comes with the reason why it is listed. Whether the work
    goes against it is for you to judge, so the exit code is 0 either way.
    """
    if not plan and is_terminal(sys.stdin):
        raise InvalidInput("There is nothing to check. Name a file, type a plan, or run `git diff | engram check`.")
    text = _read(plan or ("-",))
    memory = open_to_read()
    report(memory.check(text, limit=limit), partial(_describe, Renderer(memory.settings), text, limit))


def _read(plan: tuple[str, ...]) -> str:
    """A single word is always taken for a file, so that a mistyped name does not pass the check."""
    from engram.core.decode import read_text

    is_one_word = len(" ".join(plan).split()) == 1
    if plan != ("-",) and (is_one_word or all(map(os.path.exists, plan))):
        return "\n".join(read_text(Path(each)) for each in plan)
    return text_of(plan)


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
