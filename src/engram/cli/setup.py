"""`engram setup`."""

from typing import Any

import click

from engram.cli.command import command, yes_option
from engram.clients import CLIENTS


@command()
@click.argument("names", metavar="[CLIENT]...", nargs=-1)
@click.option("--instructions", metavar="FILE", type=click.Path(dir_okay=False), help="Another agent's instructions.")
@click.option("--dry-run", is_flag=True, help="Show every line that would change, and change nothing.")
@click.option("--remove", is_flag=True, help="Take Engram out again. Memories are kept.")
@click.option("--allow-tools", is_flag=True, help="Let the client use Engram's tools without asking.")
@click.option("--own-memory-off", is_flag=True, help="Turn off the client's own memory. Its notes are kept.")
@click.option("--import/--no-import", "imports", default=None, help="Import the clients' notes and past sessions.")
@yes_option
def setup(instructions: str | None, imports: bool | None, **options: Any) -> None:
    """Put memory inside your coding agents.

    Registers the hooks, the MCP server, slash commands and a marked block in the global instruction file. It shows
    the changes first, backs up each file and keeps your other settings. It also stores the skills that ship with
    Engram, and offers to import the notes and past sessions that the clients have. Running it again is safe.

    CLIENT is one of {clients}. Default: all that are installed.

    $ engram setup
    $ engram setup claude --dry-run
    $ engram setup --yes --import
    $ engram setup --instructions AGENTS.md
    $ engram setup --remove
    """
    from engram.cli.setup_steps import run

    if not run(instructions=instructions, imports=imports, **options):
        raise click.exceptions.Exit(1)


setup.help = str(setup.help).format(clients=", ".join(CLIENTS))
