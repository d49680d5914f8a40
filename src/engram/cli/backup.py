"""Commands that take a whole store: `backup`, `restore` and `migrate`."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import click

import engram
from engram.cli.command import PATH, chosen, command, open_for_change, yes_option
from engram.cli.terminal import confirm, minute, note, printed_json, progress_bar, report, say, should_ask, warn
from engram.core.errors import EngramError
from engram.language.shape import counted

if TYPE_CHECKING:
    from engram import Backup, Restored


@command()
@click.argument("path", required=False, type=PATH)
@click.option("--list", "lists", is_flag=True, help="Make none; show the backups that are kept, oldest first.")
def backup(path: str | None, lists: bool) -> None:
    """Copy the whole store to a file, and verify the copy.

    Without PATH it goes to the store's folder of backups, which keeps the latest few. The store stays in use meanwhile.

    $ engram backup
    $ engram backup /mnt/drive/memory.db
    $ engram backup --list
    """
    store = chosen().get("store")
    if not lists:
        made = engram.backup(path, store=store)
        report(made, f"Saved and verified {made.path}: {_size(made)}.")
    elif not printed_json(backups := engram.backups(store=store)):
        for each in backups:
            say(each.path)
            say(f"{minute(each.at)}  {_size(each)}", lead="  ", dim=True)
        note(
            "Go back to one with `engram restore PATH`."
            if backups
            else "There are none yet. `engram backup` makes one."
        )


@command()
@click.argument("path", type=PATH)
@yes_option
def restore(path: str, yes: bool) -> None:
    """Put the whole store back as it was in a backup.

    What it replaces is kept as another backup, and what was forgotten since stays forgotten. Programs that have the
    store open carry on. `engram backup --list` shows the backups.

    $ engram restore /mnt/drive/memory.db
    """
    from engram.features.backup.backups import held_store
    from engram.remote import resident

    if should_ask(yes):
        confirm(f"Replace every agent's memories and log with those in {path}? The present ones are kept as a backup.")
    resident.free_file(held_store(chosen().get("store"))[0])
    if not printed_json(restored := engram.restore(path, store=chosen().get("store"))):
        say(f"Restored {restored.store}: {_contents(restored)}.")
        if restored.still_forgotten:
            say(f"Left out {counted(restored.still_forgotten, 'memory')} forgotten since.")
        if restored.kept:
            say(f"What it replaced is in {restored.kept}")
    for warning in restored.warnings:
        warn(warning)
    with suppress(EngramError):  # so that the clients' instruction files follow suit
        open_for_change()


def _contents(store: Backup | Restored) -> str:
    return f"{counted(store.memories, 'memory')}, {counted(store.turns, 'turn')}"


def _size(backup: Backup) -> str:
    return f"{_contents(backup)}, {backup.bytes / 1e6:,.1f} MB"


@command()
@click.argument("stores", nargs=-1, required=True, metavar="[SOURCE] TARGET")
def migrate(stores: tuple[str, ...]) -> None:
    """Copy a whole store between SQLite and PostgreSQL.

    SOURCE is your own store unless given, and keeps its data. TARGET must be new or empty. Every table is compared
    with the original, and after a failure the target holds nothing.

    $ engram migrate postgresql://engram@localhost/engram
    $ engram migrate postgresql://engram@localhost/engram copy.db
    """
    if len(stores) > 2:
        raise click.UsageError("Give a target, or a source and a target.")
    source = stores[0] if len(stores) == 2 else chosen().get("store")
    with progress_bar("Copying and verifying") as advance:
        migrated = engram.migrate(source, stores[-1], progress=advance)
    if not printed_json(migrated):
        rows = migrated.rows
        say(f"Copied {migrated.source} to {migrated.target}.")
        say(
            f"Verified {counted(len(rows), 'table')}: {counted(rows['memories'], 'memory')}, "
            f"{counted(rows['turns'], 'turn')}, {counted(sum(rows.values()), 'row')} in all."
        )
        note("To use the copy, put its address in ENGRAM_STORE or store.location, and run `engram setup` again.")
    if migrated.source_changed:
        warn("The source was written to meanwhile, and the copy lacks that. Stop its writers and copy it anew.")
