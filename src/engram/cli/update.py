"""`engram update`, `resolve` and `reopen`."""

from functools import partial
from typing import Any

import click

from engram.cli.command import Command, field_options, open_for_change
from engram.cli.terminal import brief, redaction_notice, report, say, show_memory
from engram.core.fields import UPDATABLE
from engram.core.kinds import Action
from engram.core.records import Memory, Remembered

_name = click.argument("name", metavar="ID_OR_KEY")


@click.command(
    cls=Command,
    examples="""
    engram update staging-port --text "The staging database listens on port 5434"
    engram update staging-port --scope global
    """,
)
@_name
@field_options(UPDATABLE)
@click.option("--branch", metavar="PATH", help="Its place in the tree. Empty: let Engram sort it.")
def update(name: str, **fields: Any) -> None:
    """Change a memory, and keep its history.

    What you leave out stays as it is. An empty --why, --source, --trigger, --concerns or --until clears that field.
    """
    memory = open_for_change(creates=False)
    report(memory.update(name, **fields), _describe)


def _describe(result: Remembered) -> None:
    say(f"{'Nothing changed in' if result.action == Action.DUPLICATE else 'Updated'} {result.memory.key}", bold=True)
    show_memory(result.memory, text=brief(result.memory, 400))
    if result.redacted:
        say(redaction_notice(result.redacted), fg="yellow")


@click.command(cls=Command, examples="engram resolve flaky-upload-test")
@_name
def resolve(name: str) -> None:
    """Mark a task or blocker as done.

    It leaves the briefing, and recall still finds it.
    """
    report(open_for_change(creates=False).resolve(name), partial(_confirm, "Resolved"))


@click.command(cls=Command, examples="engram reopen staging-port")
@_name
def reopen(name: str) -> None:
    """Bring back a resolved or archived memory."""
    report(open_for_change(creates=False).reopen(name), partial(_confirm, "Reopened"))


def _confirm(done: str, memory: Memory) -> None:
    say(f"{done} {memory.key}", bold=True)
    say(brief(memory), lead="  ")
