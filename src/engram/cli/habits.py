"""The command `habits`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from engram.cli.command import command, open_for_change
from engram.cli.terminal import answer_to, can_ask, is_terminal, note, printed_json, say, warn
from engram.core.errors import InvalidInput, NotFound
from engram.core.records import Memory
from engram.language.shape import counted

if TYPE_CHECKING:
    from engram import Engram, Habit

_QUOTES = 3


@command()
@click.argument("habit", required=False)
@click.argument("answer", required=False, type=click.Choice(["keep", "drop"]))
@click.option("--text", metavar="TEXT", help="With keep: the rule in your own words.")
@click.option("--interactive/--list", "asks", default=None, help="Ask habit by habit, as on a terminal, or only list.")
def habits(habit: str | None, answer: str | None, text: str | None, asks: bool | None) -> None:
    """See what you keep asking for, and keep, reword or drop it.

    What you asked for in three sessions of this project is in the briefing already. Keeping it makes it your own
    rule, which no agent can change. A dropped one stays away.

    $ engram habits
    $ engram habits k3x9w2ab keep
    $ engram habits k3x9w2ab keep --text "Add a test with every fix"
    $ engram habits k3x9w2ab drop
    """
    if (habit and not answer) or (text is not None and answer != "keep"):
        raise click.UsageError("Name a habit and then keep or drop; --text goes with keep. `engram habits` lists them.")
    memory = open_for_change(creates=False)
    if habit:
        if not printed_json(
            settled := memory.keep_habit(habit, text) if answer == "keep" else memory.drop_habit(habit)
        ):
            _show_settled(settled)
        return
    if "capture" not in memory.settings.jobs.off:
        memory.curate(only=["capture"])
    if printed_json(found := memory.habits()):
        return
    if found:
        go_through(memory, found, asks=can_ask() if asks is None else asks)
    else:
        note("No habits here yet. They show once you have asked for the same thing in a few sessions of a project.")


def go_through(memory: Engram, found: Sequence[Habit], *, asks: bool) -> bool:
    """False if the user quit."""
    for habit in found:
        state = "a rule" if habit.is_settled else "in the briefing" if habit.memory else "a candidate"
        say(f"{counted(habit.sessions, 'session')}, {state} [{habit.id}]", bold=True)
        if habit.is_settled and not all(quote in habit.text for quote in habit.quotes[:1]):
            say(habit.text, lead="  ")
        for quote in habit.quotes[:_QUOTES]:
            say(f"“{quote}”", lead="  - ")
        if asks and not habit.is_settled and not _ask(memory, habit):
            return False
        say()
    if not asks and not all(each.is_settled for each in found):
        note("Answer with `engram habits ID keep` or `drop`. To reword one, add --text TEXT to keep.")
    return True


def _ask(memory: Engram, habit: Habit) -> bool:
    """Whether to go on. Any other key skips, so that nothing is changed by leaning on Enter."""
    click.echo("  [k] Keep  [r] Reword  [d] Drop  [s] Skip  [q] Quit ", nl=False, err=True)
    key = click.getchar().lower() if is_terminal(sys.stdin) else (answer_to("") or "").lower()[:1]
    click.echo(err=True)
    try:
        if key == "k":
            _show_settled(memory.keep_habit(habit))
        elif key == "r" and (text := answer_to("The rule, on one line:")):
            _show_settled(memory.keep_habit(habit, text))
        elif key == "d":
            _show_settled(memory.drop_habit(habit))
    except (InvalidInput, NotFound) as error:
        warn(str(error))
    return key != "q"


def _show_settled(memory: Memory) -> None:
    say(f"{'Dropped' if memory.status == 'archived' else 'Kept'} {memory.id}: {memory.text}", bold=True)
