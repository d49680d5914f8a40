"""`engram migrate`."""

import sys

import click

from engram.cli.command import Command
from engram.cli.invocation import chosen_memory, report
from engram.cli.terminal import counted, is_terminal, note, say, warn
from engram.domain.records import Migrated


@click.command(
    cls=Command,
    examples="""
    engram migrate postgresql://engram@localhost/engram
    engram migrate postgresql://engram@localhost/engram copy.db
    """,
)
@click.argument("stores", nargs=-1, required=True, metavar="[SOURCE] TARGET")
def migrate(stores: tuple[str, ...]) -> None:
    """Copy a whole store between SQLite and PostgreSQL.

    SOURCE is your own store unless given, and keeps its data. TARGET must be new or empty. Every table is compared
    with the original, and after a failure the target holds nothing.
    """
    from rich.console import Console
    from rich.progress import Progress

    from engram.api import migrate as migrate_store

    if len(stores) > 2:
        raise click.UsageError("Give a target, or a source and a target.", click.get_current_context())
    source = stores[0] if len(stores) == 2 else chosen_memory()[0]
    with Progress(console=Console(stderr=True), transient=True, disable=not is_terminal(sys.stderr)) as bar:
        task = bar.add_task("Copying", total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total, description="Copying" if done < total else "Verifying")

        migrated = migrate_store(source, stores[-1], progress=advance)
    report(migrated, _print)
    if migrated.source_changed:
        warn("The source was written to meanwhile, and the copy lacks that. Stop its writers and copy it anew.")


def _print(migrated: Migrated) -> None:
    rows = migrated.rows
    say(f"Copied {migrated.source} to {migrated.target}.")
    say(
        f"Verified {counted(len(rows), 'table')}: {counted(rows['memories'], 'memory', 'memories')}, "
        f"{counted(rows['turns'], 'turn')}, {counted(sum(rows.values()), 'row')} in all."
    )
    note("To use the copy, put its address in ENGRAM_STORE or store.location, and run `engram setup` again.")
