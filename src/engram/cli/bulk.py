"""`engram archive`, and what it shares with `engram forget`: choosing by filter, the preview and the question."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from engram.cli import options
from engram.cli.command import Command
from engram.cli.confirm import confirm, should_ask, yes_option
from engram.cli.invocation import given, open_for_change, report, wants_json
from engram.cli.render import Renderer, brief
from engram.cli.terminal import counted, note, say
from engram.core.errors import InvalidInput
from engram.core.kinds import Status
from engram.core.records import Memory

if TYPE_CHECKING:
    from engram.api import Engram

_OUT_OF_USE = (Status.ARCHIVED, Status.SUPERSEDED)
by_filter = options.together(
    click.option("--containing", metavar="TEXT", help="Only what has this text, in any case."),
    click.option("--captured", is_flag=True, default=None, help="Only what Engram took from the log by itself."),
    options.filters,
    click.option("--dry-run", is_flag=True, help="List what the filters choose, and change nothing."),
    yes_option,
)


@click.command(
    cls=Command,
    examples="""
    engram archive staging-port
    engram archive --captured --before 2026-03-01 --dry-run
    """,
)
@click.argument("name", metavar="[ID_OR_KEY]", required=False)
@by_filter
def archive(name: str | None, dry_run: bool, yes: bool, **filters: Any) -> None:
    """Put memories away without erasing them.

    Only --status archived finds one, until you reopen it. With filters in place of a name, it lists what they choose
    and asks first, and one `engram undo` brings them all back.
    """
    check_choice(name is not None, filters, dry_run)
    memory = open_for_change(creates=False)
    if name is not None:
        return report(memory.archive(name), _archived)
    chosen = [each for each in memory.select(**given(filters)) if each.status not in _OUT_OF_USE]
    if is_agreed(memory, chosen, "Archive {}", dry_run=dry_run, yes=yes):
        entry = memory.archive_many(chosen)
        undoing = f" `engram undo {entry.id}` takes that back." if entry else ""
        report(entry.memories if entry else [], lambda done: say(f"Archived {_count(done)}.{undoing}", bold=True))
    return None


def check_choice(is_named: bool, filters: dict[str, Any], dry_run: bool) -> None:
    context = click.get_current_context()
    if is_named and (given(filters) or dry_run):
        context.fail("Filters and --dry-run do not go with a name. To choose by text, use --containing.")
    if not is_named and not given(filters):
        context.fail("Name a memory, or give a filter such as --kind or --containing.")


def is_agreed(memory: Engram, chosen: list[Memory], question: str, *, dry_run: bool, yes: bool) -> bool:
    """Lists them first. Where nobody can be asked, only --yes agrees."""
    if dry_run:
        report(chosen, partial(_preview, memory))
        note(f"{_count(chosen)}. Nothing was changed.")
        return False
    if not wants_json() or should_ask(yes):
        _preview(memory, chosen, aside=should_ask(yes))
    if chosen and should_ask(yes):
        confirm(f"{question.format(_count(chosen))}?")
    elif chosen and not yes:
        raise InvalidInput(f"Nothing was changed: there is no terminal to ask about {_count(chosen)}. Add --yes.")
    return True


def _preview(memory: Engram, chosen: list[Memory], *, aside: bool = False) -> None:
    """Before a question the list goes where the question does, so that no redirection hides it."""
    with redirect_stdout(sys.stderr if aside else sys.stdout):
        Renderer(memory.settings).rows(chosen)


def _count(memories: list[Memory]) -> str:
    return counted(len(memories), "memory", "memories")


def _archived(memory: Memory) -> None:
    say(f"Archived {memory.key}", bold=True)
    say(brief(memory), lead="  ")
