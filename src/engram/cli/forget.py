"""Commands that take memories out of use, by name or by filter: `forget` and `archive`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import TextCommand, command, filters, open_for_change, text_of, together, yes_option
from engram.cli.terminal import (
    brief,
    confirm,
    note,
    printed_json,
    report_status,
    say,
    should_ask,
    show_rows,
    wants_json,
    warn,
)
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.kinds import Status
from engram.core.records import Memory
from engram.language.shape import clip, counted, one_line

if TYPE_CHECKING:
    from engram import Engram, Erased

_OUT_OF_USE = (Status.ARCHIVED, Status.SUPERSEDED)
_by_filter = together(
    click.option("--containing", metavar="TEXT", help="Only what has this text, in any case."),
    click.option("--captured", is_flag=True, default=None, help="Only what Engram took from the log by itself."),
    filters,
    click.option("--dry-run", is_flag=True, help="List what the filters choose, and change nothing."),
    yes_option,
)


@command(cls=TextCommand)
@click.argument("what", metavar="[ID_KEY_OR_TEXT]", nargs=-1)
@click.option(
    "--everywhere", is_flag=True, help="Erase this literal text from the log, other memories and the backups too."
)
@_by_filter
def forget(what: tuple[str, ...], everywhere: bool, dry_run: bool, yes: bool, **options: Any) -> None:
    """Erase a memory for good.

    Its earlier versions and its source in the log go too, and an import will not bring it back. Text must match
    exactly, but for case, spacing and final punctuation: near matches are named, never erased. With filters in
    place of a name, it lists what they choose and asks first. It says where the text remains.

    If a fact has only changed, use `engram remember --replaces`, which keeps its history.

    $ engram forget staging-port
    $ engram forget "The staging database listens on port 5433" --yes
    $ engram forget "Project Heron" --everywhere
    $ engram forget --containing "Project Heron" --dry-run
    """
    _check_choice(bool(what), options, dry_run)
    if everywhere and not what:
        raise click.UsageError("--everywhere erases a text, so it takes no filters. Give the text.")
    memory = open_for_change(creates=False)
    if what:
        erased = _forget_named(memory, text_of(what), everywhere=everywhere, yes=yes)
    elif _is_agreed(found := memory.select(**options), "Erase {} for good?", dry_run, yes, erasing_in=memory):
        if not printed_json(erased := memory.forget_many(found)):
            say(f"{_erased(erased)}.", bold=True)
    else:
        return
    for each in erased.remains:
        warn(f'"{clip(one_line(each.text), 100)}" remains in: {each.where}.')
    if erased.remains and not everywhere:
        note("To erase it there too, run `engram forget TEXT --everywhere`.")


def _forget_named(memory: Engram, name: str, *, everywhere: bool, yes: bool) -> Erased:
    if should_ask(yes):
        show_what_goes(memory, name)
        confirm(f'Erase "{clip(name, 200)}" {"wherever it stands, backups too, " * everywhere}for good?')
    if not printed_json(erased := memory.forget(name, everywhere=everywhere)):
        if erased:
            say(_erased(erased), bold=True)
        elif not erased.blanked:
            say("Nothing was erased: no memory here has that id, key or text.")
        for each in erased:
            say(brief(each), lead=f"  {each.id}  ")
        if erased.blanked:
            places = ", ".join(f"{place} ({count:,})" for place, count in erased.blanked.items())
            say(f"Erased the text from: {places}. No backup holds it now.", bold=True)
    return erased


def show_what_goes(memory: Engram, what: str | list[Memory]) -> None:
    """Where the question goes. Of memories that were listed already, only what goes with them."""
    from engram.features.forgetting.preview import preview_erasure, preview_forgetting

    try:
        if isinstance(what, str):
            doomed = memory.run(preview_forgetting, what)
        else:
            doomed = replace(memory.run(preview_erasure, [each.id for each in what]), named=[])
    except NotAllowed:  # the erasure itself says why, and what happens in its place
        return
    for heading, lines in {
        "This goes:": map(brief, doomed.named),
        "And what it replaced:": map(brief, doomed.earlier),
        "And what repeats its words:": map(brief, doomed.derived),
        "And these sentences of the log:": (" … ".join(each.sentences) for each in doomed.log),
    }.items():
        for number, line in enumerate(lines):
            if not number:
                say(heading, bold=True, err=True)
            say(clip(one_line(line), 200), lead="  - ", err=True)


def _erased(erased: list[Memory]) -> str:
    ids = {memory.id for memory in erased}
    earlier = sum(memory.superseded_by in ids for memory in erased)
    versions = f" and {counted(earlier, 'earlier version')}" if earlier else ""
    return f"Erased {counted(len(erased) - earlier, 'memory')}{versions}"


@command()
@click.argument("name", metavar="[ID_OR_KEY]", required=False)
@_by_filter
def archive(name: str | None, dry_run: bool, yes: bool, **options: Any) -> None:
    """Put memories away without erasing them.

    Only --status archived finds one, until you reopen it. With filters in place of a name, it lists what they choose
    and asks first, and one `engram undo` brings them all back.

    $ engram archive staging-port
    $ engram archive --captured --before 2026-03-01 --dry-run
    """
    _check_choice(name is not None, options, dry_run)
    memory = open_for_change(creates=False)
    if name is not None:
        report_status("Archived", memory.archive(name))
        return
    found = [each for each in memory.select(**options) if each.status not in _OUT_OF_USE]
    if _is_agreed(found, "Archive {}?", dry_run, yes):
        entry = memory.archive_many(found)
        if not printed_json(done := entry.memories if entry else []):
            undoing = f" `engram undo {entry.id}` takes that back." if entry else ""
            say(f"Archived {counted(len(done), 'memory')}.{undoing}", bold=True)


def _check_choice(is_named: bool, options: dict[str, Any], dry_run: bool) -> None:
    if is_named and (options or dry_run):
        raise click.UsageError("Filters and --dry-run do not go with a name. To choose by text, use --containing.")
    if not is_named and not options:
        raise click.UsageError("Name a memory, or give a filter such as --kind or --containing.")


def _is_agreed(found: list[Memory], question: str, dry_run: bool, yes: bool, erasing_in: Engram | None = None) -> bool:
    """Lists them first. Where nobody can be asked, only --yes agrees."""
    amount = counted(len(found), "memory")
    if dry_run:
        if not printed_json(found):
            show_rows(found)
        note(f"{amount}. Nothing was changed.")
        return False
    if should_ask(yes):
        with redirect_stdout(sys.stderr):  # where the question goes, so that no redirection hides the list
            show_rows(found)
        if found:
            if erasing_in:
                show_what_goes(erasing_in, found)
            confirm(question.format(amount))
        return True
    if not wants_json():
        show_rows(found)
    if found and not yes:
        raise InvalidInput(f"Nothing was changed: there is no terminal to ask about {amount}. Add --yes.")
    return True
