"""`engram update`, `resolve` and `reopen`."""

from functools import partial
from typing import Any

import click

from engram.cli.command import Command, choice, concerns, open_for_change
from engram.cli.terminal import brief, redaction_notice, report, say, show_memory
from engram.core.kinds import Action, Kind, Layer, Scope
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
@click.option("--text", help="The new text.")
@click.option("--title", help="One line for indexes.")
@click.option("--why", help="The reason.")
@choice("--kind", Kind, "What it is")
@choice("--scope", Scope, "Where it applies")
@choice("--layer", Layer, "How long it lasts")
@click.option("--personal/--no-personal", default=None, help="Whether to keep it out of group chats.")
@click.option("--importance", type=float, metavar="0..1", help="How much it matters.")
@click.option("--confidence", type=float, metavar="0..1", help="How sure it is.")
@click.option("--source", help="The URL or file that it came from.")
@click.option("--trigger", help="When a skill or rule applies.")
@concerns
@click.option("--guard/--no-guard", default=None, help="Whether to stop the tool calls that go against this rule.")
@click.option("--until", help="What retires it: a date, 'NAME is merged', 'PATH exists', 'KEY is resolved'.")
@click.option("--branch", metavar="PATH", help="Its place in the tree. Empty: let Engram sort it.")
def update(name: str, **fields: Any) -> None:
    """Change a memory, and keep its history.

    What you leave out stays as it is. An empty --why, --source, --trigger, --concerns or --until clears that field.
    """
    if named := fields.pop("concerns"):
        fields["concerns"] = list(named)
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
