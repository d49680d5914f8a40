"""`engram handoff`."""

from functools import partial
from typing import Any

import click

from engram.cli.command import Group, TextCommand
from engram.cli.invocation import given, open_memory, open_to_read, report, text_of
from engram.cli.render import Renderer, redaction_notice
from engram.cli.terminal import note, say, verbatim, warn
from engram.core.handoffs import Handoff, name_of
from engram.core.kinds import Action
from engram.core.records import Remembered, fields_of

_LINE_CHARS = 100
_DONE = {Action.CREATED: "Saved", Action.DUPLICATE: "Already saved as", Action.SUPERSEDED: "Updated"}


@click.group(
    cls=Group,
    invoke_without_command=True,
    examples="""
    engram handoff save "Half of the tables are moved" --name queue-move --next "Drain the old queue"
    engram handoff
    engram handoff pick-up queue-move
    """,
)
@click.pass_context
def handoff(ctx: click.Context) -> None:
    """Leave work for a later session, or pick some up.

    By itself it lists the handoffs that wait.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_handoffs)


@handoff.command(
    cls=TextCommand,
    examples="""
    engram handoff save "Half of the tables are moved" --blocker "No access to staging" --next "Drain the old queue"
    engram handoff save "All tables are moved" --replaces queue-move
    """,
)
@click.argument("words", metavar="STATE", nargs=-1, required=True)
@click.option("--name", help="What to pick it up by. Default: its first words. One that is taken gets a number.")
@click.option("--blocker", "blockers", metavar="TEXT", multiple=True, help="What is in the way. May be repeated.")
@click.option("--next", "next_actions", metavar="TEXT", multiple=True, help="What to do next. May be repeated.")
@click.option("--replaces", metavar="NAME", help="The waiting handoff that this brings up to date.")
@click.option("--until", help="The date or event that retires it if nobody picks it up.")
@click.option("--namespace", help="A shared namespace, to hand over to another agent.")
def save(words: tuple[str, ...], **arguments: Any) -> None:
    """Save where things stand. With - for STATE, it is read from standard input."""
    report(open_memory().handoff(text_of(words), **given(arguments)), _saved)


def _saved(result: Remembered) -> None:
    say(f"{_DONE[result.action]} {name_of(result.memory)}", bold=True)
    note(f"Briefings show it until `engram handoff pick-up {name_of(result.memory)}`.")
    if result.redacted:
        say(redaction_notice(result.redacted), fg="yellow")
    for warning in result.warnings:
        warn(warning)


@handoff.command("list", examples="engram handoff list")
def list_handoffs() -> None:
    """List the handoffs that wait, newest first."""
    memory = open_to_read()
    waiting = memory.handoffs()
    report([_as_fields(each) for each in waiting], lambda _: _table(Renderer(memory.settings), waiting))


def _table(render: Renderer, waiting: list[Handoff]) -> None:
    from engram.features.briefing.wording import plain

    if not waiting:
        note("No handoff waits. Leave one with `engram handoff save`.")
    for each in waiting:
        place = "this worktree" if each.here else each.folder
        say("  ".join(filter(None, (each.name, render.minute(each.memory.observed_at), place))), bold=True)
        say(plain(each.text, _LINE_CHARS), lead="  ")


@handoff.command(
    "pick-up",
    examples="""
    engram handoff pick-up
    engram handoff pick-up queue-move
    """,
)
@click.argument("name", required=False)
def pick_up(name: str | None) -> None:
    """Print a handoff and retire it. Without NAME, it is this worktree's."""
    taken = open_memory().pick_up(name)
    report(_as_fields(taken), partial(_in_full, taken))


def _in_full(taken: Handoff, _: object) -> None:
    verbatim(taken.text)
    note(f"Picked up {taken.name}. `engram reopen {taken.memory.id}` puts it back.")


def _as_fields(handoff: Handoff) -> dict[str, Any]:
    return {"name": handoff.name, "text": handoff.text, "folder": handoff.folder, **fields_of(handoff)}
