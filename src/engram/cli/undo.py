"""`engram activity` and `undo`."""

from functools import partial

import click

from engram.cli.command import Command
from engram.cli.confirm import confirm, should_ask, yes_option
from engram.cli.invocation import open_for_change, open_to_read, report
from engram.cli.render import Renderer, brief
from engram.cli.terminal import note, say
from engram.core.kinds import Status
from engram.core.records import Activity


@click.command(
    cls=Command,
    examples="""
    engram activity
    engram activity staging-port
    """,
)
@click.argument("name", metavar="[ID_OR_KEY]", required=False)
@click.option("--limit", type=int, default=20, metavar="N", help="At most this many. Default: 20.")
def activity(name: str | None, limit: int) -> None:
    """Show what was decided and why, the latest first.

    It lists each fold, merge, replacement, conflict and edit: all of this project's, or one memory's.
    """
    memory = open_to_read()
    report(memory.activity(name, limit=limit), partial(_list, Renderer(memory.settings), memory.agent_id))


@click.command(
    cls=Command,
    examples="""
    engram undo
    engram undo k3x9w2ab
    """,
)
@click.argument("entry", required=False)
@click.option("--dry-run", is_flag=True, help="Show what would be taken back, and change nothing.")
@yes_option
def undo(entry: str | None, dry_run: bool, yes: bool) -> None:
    """Take back a decision, by default the latest.

    ENTRY is an id from `engram activity`. Without it you are asked first, since the latest decision may be a
    background job's. After undoing what Engram inferred, both statements stand. After undoing your own edit, the old
    version is back and the new one is archived.
    """
    memory = open_for_change(creates=False)
    if entry is None and not dry_run and should_ask(yes):
        latest = memory.undo(dry_run=True)
        confirm(f'Undo "{latest.action}: {latest.reason}", about "{brief(latest.memories[0])}"?')
        entry = latest.id
    report(memory.undo(entry, dry_run=dry_run), _undone)


def _list(render: Renderer, agent: str, entries: list[Activity]) -> None:
    for entry in entries:
        say(f"{entry.action}: {entry.reason}{' (undone)' * bool(entry.undone_at)}", bold=not entry.undone_at)
        _concerned(entry)
        actor = f"  by {entry.actor}" * (entry.actor != agent)
        say(f"entry {entry.id}  {render.minute(entry.at)}{actor}", lead="  ", dim=True)
        say()
    note("Take one back with `engram undo ENTRY`." if entries else "Nothing has been decided here yet.")


def _undone(entry: Activity) -> None:
    say(f"{'Undid' if entry.undone_at else 'Would undo'} {entry.id} ({entry.action}: {entry.reason})", bold=True)
    _concerned(entry)


def _concerned(entry: Activity) -> None:
    for memory in entry.memories:
        status = f"[{memory.status}] " * (memory.status is not Status.OPEN)
        say(brief(memory, prefix=status), lead=f"  {memory.id}  ")
