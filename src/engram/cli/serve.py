"""`engram serve`."""

import click

from engram.cli.command import Command
from engram.cli.invocation import open_memory


@click.command(
    cls=Command,
    examples="""
    engram serve
    engram serve --host 0.0.0.0 --allow-host memory.example.org
    """,
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=7437, show_default=True, help="0 takes a free one.")
@click.option("--allow-host", "names", metavar="NAME", multiple=True, help="A name that clients reach the server by.")
def serve(host: str, port: int, names: tuple[str, ...]) -> None:
    """Serve the store over HTTP, as a JSON API and as MCP.

    Every client needs a token, from `engram token create`. The log goes to standard error, as JSON lines.
    """
    from engram.server import app

    app.serve(open_memory(), host, port, names)
