"""`engram forget`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from engram.cli.bulk import by_filter, check_choice, is_agreed
from engram.cli.command import TextCommand
from engram.cli.confirm import confirm, should_ask
from engram.cli.invocation import given, open_for_change, report, text_of
from engram.cli.render import brief
from engram.cli.terminal import counted, note, say, warn
from engram.core.errors import NotFound
from engram.core.records import Erased, Memory, told_places
from engram.language.shape import clip, one_line

if TYPE_CHECKING:
    from engram.api import Engram


@click.command(
    cls=TextCommand,
    examples="""
    engram forget staging-port
    engram forget "The staging database listens on port 5433" --yes
    engram forget "Project Heron" --everywhere
    engram forget --containing "Project Heron" --dry-run
    """,
)
@click.argument("what", metavar="[ID_KEY_OR_TEXT]", nargs=-1)
@click.option(
    "--everywhere", is_flag=True, help="Erase this literal text from the log, other memories and the backups too."
)
@by_filter
def forget(what: tuple[str, ...], everywhere: bool, dry_run: bool, yes: bool, **filters: Any) -> None:
    """Erase a memory for good.

    Its earlier versions and its source in the log go too, and an import will not bring it back. Text must match
    exactly, but for case, spacing and final punctuation: near matches are named, never erased. With filters in
    place of a name, it lists what they choose and asks first. It says where the text remains.

    If a fact has only changed, use `engram remember --replaces`, which keeps its history.
    """
    check_choice(bool(what), filters, dry_run)
    if everywhere and not what:
        raise click.UsageError("--everywhere erases a text, so it takes no filters. Give the text.")
    memory = open_for_change(creates=False)
    if what:
        name = text_of(what)
        if should_ask(yes):
            target = f'"{clip(name, 200)}" wherever it stands, backups too,' if everywhere else _target(memory, name)
            confirm(f"Erase {target} for good, with every version of it?")
        report(erased := memory.forget(name, everywhere=everywhere), _describe)
        _tell_remains(erased, everywhere)
        return
    chosen = memory.select(**given(filters))
    if is_agreed(memory, chosen, "Erase {} for good, with every version", dry_run=dry_run, yes=yes):
        report(erased := memory.forget_many(chosen), lambda erased: say(f"{_count(erased)}.", bold=True))
        _tell_remains(erased)


def _tell_remains(erased: Erased, everywhere: bool = False) -> None:
    for each in erased.remains:
        warn(f'"{clip(one_line(each.text), 100)}" remains in: {each.where}.')
    if erased.remains and not everywhere:
        note("To erase it there too, run `engram forget TEXT --everywhere`.")


def _target(memory: Engram, name: str) -> str:
    try:
        return f'"{brief(memory.get(name), 200)}"'
    except NotFound:
        return f'any memory that says "{clip(name, 200)}"'


def _describe(erased: Erased) -> None:
    if erased:
        say(_count(erased), bold=True)
    elif not erased.blanked:
        say("Nothing was erased: no memory here has that id, key or text.")
    for memory in erased:
        say(brief(memory), lead=f"  {memory.id}  ")
    if erased.blanked:
        say(f"Erased the text from: {told_places(erased.blanked)}. No backup holds it now.", bold=True)


def _count(erased: list[Memory]) -> str:
    ids = {memory.id for memory in erased}
    earlier = sum(memory.superseded_by in ids for memory in erased)
    versions = f" and {counted(earlier, 'earlier version')}" if earlier else ""
    return f"Erased {counted(len(erased) - earlier, 'memory', 'memories')}{versions}"
