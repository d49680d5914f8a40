"""`engram show`, `history` and `list`."""

import json
from datetime import datetime
from functools import partial
from typing import Any

import click

from engram.cli import options
from engram.cli.command import Command
from engram.cli.invocation import given, open_to_read, report
from engram.cli.render import Renderer, brief
from engram.cli.terminal import counted, note, say, verbatim
from engram.core.corrections import with_guard
from engram.core.kinds import Action, Origin, Topic
from engram.core.records import Activity, Memory, fields_of

_MOST_REASONS = 200


@click.command(
    cls=Command,
    examples="""
    engram show staging-port
    engram show staging-port --json
    """,
)
@click.argument("name", metavar="ID_OR_KEY")
def show(name: str) -> None:
    """Show one memory in full."""
    memory = open_to_read()
    report(memory.get(name), partial(_in_full, Renderer(memory.settings)))


def _in_full(render: Renderer, memory: Memory) -> None:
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
        say(_readable(render, value), lead=f"{name:{widest}}  ")


def _readable(render: Renderer, value: object) -> str:
    if isinstance(value, datetime):
        return render.minute(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)


@click.command(cls=Command, examples="engram history staging-port")
@click.argument("name", metavar="ID_OR_KEY")
def history(name: str) -> None:
    """Show every version of a memory, oldest first."""
    memory = open_to_read()
    versions = memory.history(name)
    report(versions, partial(_versions, Renderer(memory.settings), memory.activity(name, limit=_MOST_REASONS)))


def _versions(render: Renderer, decisions: list[Activity], versions: list[Memory]) -> None:
    for number, version in enumerate(versions, 1):
        if number > 1:
            say()
        render.memory(version, lead=f"{number}. ")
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


@click.command(
    "list",
    cls=Command,
    examples="""
    engram list --limit 20
    engram list --kind decision --since 2026-03-01
    engram list --scope global --json
    """,
)
@click.option("--limit", type=int, metavar="N", help="Only the newest this many.")
@options.filters
def list_memories(**arguments: Any) -> None:
    """List the current memories, oldest first."""
    memory = open_to_read()
    report(memory.list(**given(arguments)), partial(_table, Renderer(memory.settings), bool(given(arguments))))


def _table(render: Renderer, filtered: bool, memories: list[Memory]) -> None:
    render.rows(memories)
    if memories:
        note(counted(len(memories), "memory", "memories"))
    else:
        note(
            "No memories match."
            if filtered
            else "No memories here. Add some with `engram remember` or `engram import`."
        )
