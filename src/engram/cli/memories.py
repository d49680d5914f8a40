"""Commands that store, change and show memories."""

from __future__ import annotations

import json
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import (
    TextCommand,
    command,
    field_options,
    filters,
    limit_option,
    load_model_meanwhile,
    name_argument,
    open_for_change,
    open_to_read,
    text_of,
)
from engram.cli.terminal import (
    answer_to,
    brief,
    minute,
    note,
    printed_json,
    report_status,
    say,
    should_ask,
    show_cautions,
    show_memory,
    show_rows,
    verbatim,
    wants_json,
)
from engram.core.corrections import ASKS_WHY, with_guard
from engram.core.fields import FIELDS, UPDATABLE
from engram.core.kinds import Action, Origin, Status, Topic
from engram.core.records import Memory, Remembered, fields_of
from engram.language.shape import clip, counted

if TYPE_CHECKING:
    from engram import Activity, Engram

_MOST_REASONS = 200
_ECHO_CHARS = 400
_HEADINGS = {
    Action.CREATED: "Remembered",
    Action.DUPLICATE: "Already remembered",
    Action.MERGED: "Merged into",
    Action.SUPERSEDED: "Updated",
}


@command(cls=TextCommand)
@click.argument("text", nargs=-1, required=True)
@field_options(name for name in FIELDS if name != "text")
def remember(text: tuple[str, ...], **options: Any) -> None:
    """Store one claim.

    A TEXT of - reads standard input. Secrets, and text between <private> tags, are removed first. Inside a git
    repository the memory belongs to that project, unless it is an identity, a person or a preference.

    $ engram remember "The staging database listens on port 5432" --key staging-port
    $ engram remember "The staging database listens on port 5433" --key staging-port
    $ engram remember "Never force-push to main" --kind feedback --why "It erased a release"
    $ git log -1 --format=%B | engram remember - --kind decision
    """
    load_model_meanwhile()
    memory = open_for_change()
    result = memory.remember(text_of(text), **options)
    if should_ask(yes=wants_json()) and any(each.startswith(ASKS_WHY) for each in result.warnings):
        result = _completed(memory, result)
    if not printed_json(result):
        _show_remembered(result)


def _completed(memory: Engram, result: Remembered) -> Remembered:
    """The feedback is stored by now, so leaving the questions loses nothing."""
    note("Saved. A rule sticks better with its reason; Enter skips a question.")
    answers = {"why": answer_to("Why?")}
    if not result.memory.trigger:
        answers["trigger"] = answer_to("When and how does it apply?")
    result = replace(result, warnings=[each for each in result.warnings if not each.startswith(ASKS_WHY)])
    if not any(answers.values()):
        return result
    updated = memory.update(result.memory.id, **{name: answer for name, answer in answers.items() if answer})
    return replace(result, memory=updated.memory, redacted=[*result.redacted, *updated.redacted])


def _show_remembered(result: Remembered) -> None:
    stored = result.memory
    say(f"{_HEADINGS[result.action]} {stored.key}", bold=True)
    show_memory(stored, text=clip(stored.text, _ECHO_CHARS))
    if stored.status == Status.SUPERSEDED:
        say(f"It is kept as history, because a later memory holds: {stored.superseded_by}")
    for old in result.replaced:
        say(f"Replaces {old.id}: {brief(old)}")
    for other in result.conflicts:
        say(f"May conflict with {other.id}: {brief(other)}", fg="yellow")
    if result.conflicts and stored.status == Status.OPEN:
        several = ", with `--other ID`" * (len(result.conflicts) > 1)
        say(f"Both are kept. Settle it with `engram review {stored.id} new`, `old` or `both`{several}.")
    if result.replaced:
        note("`engram undo` takes this back.")
    _show_cautions(result)


def _show_cautions(result: Remembered) -> None:
    advice = f"{ASKS_WHY} Add it with `engram update {result.memory.key} --why TEXT`."
    show_cautions(replace(result, warnings=[advice if each.startswith(ASKS_WHY) else each for each in result.warnings]))


@command()
@name_argument
@field_options(UPDATABLE)
@click.option("--branch", metavar="PATH", help="Its place in the tree. Empty: let Engram sort it.")
def update(name: str, **options: Any) -> None:
    """Change a memory, and keep its history.

    What you leave out stays as it is. An empty value, as in --why "", clears an optional field.

    $ engram update staging-port --text "The staging database listens on port 5434"
    $ engram update staging-port --scope global
    """
    if printed_json(result := open_for_change(creates=False).update(name, **options)):
        return
    say(f"{'Nothing changed in' if result.action == Action.DUPLICATE else 'Updated'} {result.memory.key}", bold=True)
    show_memory(result.memory, text=brief(result.memory, _ECHO_CHARS))
    _show_cautions(result)


@command()
@name_argument
def resolve(name: str) -> None:
    """Mark a task or blocker as done.

    It leaves the briefing, and recall still finds it.

    $ engram resolve flaky-upload-test
    """
    report_status("Resolved", open_for_change(creates=False).resolve(name))


@command()
@name_argument
def reopen(name: str) -> None:
    """Bring back a resolved or archived memory.

    $ engram reopen staging-port
    """
    report_status("Reopened", open_for_change(creates=False).reopen(name))


@command()
@name_argument
def show(name: str) -> None:
    """Show one memory in full.

    $ engram show staging-port
    $ engram show staging-port --json
    """
    if printed_json(memory := open_to_read().get(name)):
        return
    if memory.origin == Origin.UNTRUSTED:
        say("[untrusted]", fg="yellow")
    verbatim(memory.text)
    for remark in memory.notes:
        say(f"! {remark}", fg="yellow")
    say()
    fields = fields_of(with_guard(memory, False)) | {"guard": memory.guard or None}
    fields = {name: value for name, value in fields.items() if value not in (None, {})}
    fields = {name: value for name, value in fields.items() if name not in ("text", "notes")}
    widest = max(map(len, fields))
    for name, value in fields.items():
        say(_readable(value), lead=f"{name:{widest}}  ")


def _readable(value: object) -> str:
    if isinstance(value, datetime):
        return minute(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)


@command()
@name_argument
def history(name: str) -> None:
    """Show every version of a memory, oldest first.

    $ engram history staging-port
    """
    memory = open_to_read()
    if printed_json(versions := memory.history(name)):
        return
    decisions = memory.activity(name, limit=_MOST_REASONS)
    for number, version in enumerate(versions, 1):
        if number > 1:
            say()
        show_memory(version, lead=f"{number}. ")
        for entry in reversed(decisions):
            if _is_about(entry, version) and not entry.undone_at:
                say(_reason(entry, version), lead=" " * len(f"{number}. "), fg="cyan")


def _is_about(entry: Activity, version: Memory) -> bool:
    """A replacement is told once, under the version that it brought."""
    brought = entry.action in (Action.SUPERSEDED, Action.MERGED)
    return version in (entry.memories[:1] if brought else entry.memories)


def _reason(entry: Activity, version: Memory) -> str:
    others = ", ".join(each.id for each in entry.memories if each.id != version.id)
    told = {
        Action.DUPLICATE: f'Said again as "{brief(entry.memories[0])}"',
        Action.MERGED: f"Merged with {others}",
        Action.SUPERSEDED: f"{'Replaced by' if version.superseded_by in others.split(', ') else 'Replaces'} {others}",
        Topic.CONFLICT: f"Conflicted with {others}",
    }
    lead = next((text for action, text in told.items() if action == entry.action), entry.action.capitalize())
    return f"{lead}: {entry.reason} (entry {entry.id})"


@command("list")
@limit_option("Only the newest this many.")
@filters
def list_memories(**options: Any) -> None:
    """List the current memories, oldest first.

    $ engram list --limit 20
    $ engram list --kind decision --since 2026-03-01
    $ engram list --scope global --json
    """
    if printed_json(memories := open_to_read().list(**options)):
        return
    show_rows(memories)
    if memories:
        note(counted(len(memories), "memory"))
    elif options:
        note("No memories match.")
    else:
        note("No memories here. Add some with `engram remember` or `engram import`.")
