"""`engram mcp`."""

import os
from contextlib import closing
from pathlib import Path

import click

from engram.cli.command import Command
from engram.cli.invocation import at_work, chosen


@click.command(
    cls=Command,
    examples="""
    engram mcp
    engram mcp --project shop --agent reviewer
    """,
)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The project's folder. Default: the current one, else one that the client names.",
)
@click.option("--no-tools", is_flag=True, help="Offer nothing. The plugin does so where `engram setup` has been run.")
def mcp(folder: Path | None, no_tools: bool) -> None:
    """Serve memory to an MCP client.

    The client starts this command and talks to it over standard input and output.
    """
    parent = os.getppid()  # before the slow imports, during which the client may end
    from engram.api import Engram
    from engram.core.credentials import is_server
    from engram.core.settings_file import load_settings
    from engram.handle import DETECT, store_location
    from engram.mcp.stdio import serve_nothing, serve_stdio
    from engram.remote.resident import ResidentBackend

    if no_tools:
        serve_nothing(parent)
        return
    options, settings = chosen(), load_settings()
    store, project = store_location(options.get("store"), settings), options.get("project", DETECT)
    # A server keeps the model warm itself, so no resident is needed.
    backend = (
        Engram(options.get("agent"), store=store).backend if is_server(store) else ResidentBackend(store, settings)
    )
    with closing(backend):

        def open_in(named: Path | None) -> Engram:
            memory = Engram(options.get("agent"), store=store, project=project, folder=named or folder, backend=backend)
            return at_work(memory) if project is DETECT else memory

        open_in(None)  # a wrong option is reported now, not at every call
        serve_stdio(open_in, parent, find_project=project is DETECT and folder is None)
