"""`engram backup` and `restore`."""

from contextlib import suppress
from functools import partial

import click

from engram.cli.command import Command
from engram.cli.confirm import confirm, should_ask, yes_option
from engram.cli.invocation import chosen_memory, open_for_change, report
from engram.cli.render import Renderer
from engram.cli.terminal import counted, note, say, warn
from engram.core.curation import Backup, Restored
from engram.core.errors import EngramError
from engram.core.settings_file import load_settings


@click.command(
    cls=Command,
    examples="""
    engram backup
    engram backup /mnt/drive/memory.db
    engram backup --list
    """,
)
@click.argument("path", required=False, type=click.Path(readable=False))
@click.option("--list", "lists", is_flag=True, help="Make none; show the backups that are kept, oldest first.")
def backup(path: str | None, lists: bool) -> None:
    """Copy the whole store to a file, and verify the copy.

    Without PATH it goes to the store's folder of backups, which keeps the latest few. The store stays in use meanwhile.
    """
    from engram.features.backup import whole_store

    store = chosen_memory()[0]
    if lists:
        report(whole_store.backups(store=store), partial(_list, Renderer(load_settings())))
    else:
        report(
            whole_store.backup(path, store=store), lambda made: say(f"Saved and verified {made.path}: {_size(made)}.")
        )


@click.command(
    cls=Command,
    examples="""
    engram restore /mnt/drive/memory.db
    """,
)
@click.argument("path", type=click.Path(readable=False))
@yes_option
def restore(path: str, yes: bool) -> None:
    """Put the whole store back as it was in a backup.

    What it replaces is kept as another backup, and what was forgotten since stays forgotten. Programs that have the
    store open carry on. `engram backup --list` shows the backups.
    """
    from engram.features.backup import whole_store

    if should_ask(yes):
        confirm(f"Replace every agent's memories and log with those in {path}? The present ones are kept as a backup.")
    restored = whole_store.restore(path, store=chosen_memory()[0])
    report(restored, _restored)
    for warning in restored.warnings:
        warn(warning)
    with suppress(EngramError):  # so that the clients' instruction files follow suit
        open_for_change()


def _list(render: Renderer, backups: list[Backup]) -> None:
    for each in backups:
        say(each.path)
        say(f"{render.minute(each.at)}  {_size(each)}", lead="  ", dim=True)
    note("Go back to one with `engram restore PATH`." if backups else "There are none yet. `engram backup` makes one.")


def _restored(restored: Restored) -> None:
    say(f"Restored {restored.store}: {_contents(restored)}.")
    if restored.still_forgotten:
        say(f"Left out {counted(restored.still_forgotten, 'memory', 'memories')} forgotten since.")
    if restored.kept:
        say(f"What it replaced is in {restored.kept}")


def _contents(store: Backup | Restored) -> str:
    return f"{counted(store.memories, 'memory', 'memories')}, {counted(store.turns, 'turn')}"


def _size(backup: Backup) -> str:
    return f"{_contents(backup)}, {backup.bytes / 1e6:,.1f} MB"
