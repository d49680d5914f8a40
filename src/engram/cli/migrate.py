"""`engram migrate`."""

import click

from engram.cli.command import Command
from engram.cli.invocation import chosen_memory, report
from engram.cli.progress import progress_bar
from engram.cli.terminal import counted, note, say, warn
from engram.core.records import Migrated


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
    from engram.features.backup.whole_store import migrate as migrate_store

    if len(stores) > 2:
        raise click.UsageError("Give a target, or a source and a target.", click.get_current_context())
    source = stores[0] if len(stores) == 2 else chosen_memory()[0]
    with progress_bar("Copying and verifying") as advance:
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
