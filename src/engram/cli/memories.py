"""Commands that show memories: `show`, `history` and `list`."""

from __future__ import annotations

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any

from engram.cli.command import command, filters, limit_option, name_argument, open_to_read
from engram.cli.terminal import brief, minute, note, printed_json, say, show_memory, show_rows, verbatim
from engram.core.corrections import with_guard
from engram.core.kinds import Action, Origin, Topic
from engram.core.records import Memory, fields_of
from engram.language.shape import counted

if TYPE_CHECKING:
    from engram import Activity

_MOST_REASONS = 200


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
