"""`engram ui`."""

import sys
import threading
import webbrowser
from collections.abc import Callable
from functools import partial

import click

from engram.cli import terminal
from engram.cli.command import Command
from engram.cli.invocation import open_memory, report


@click.command(
    cls=Command,
    examples="""
    engram ui
    engram ui --no-open --port 7438
    """,
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1. Default: a free one.")
@click.option("--no-open", is_flag=True, help="Only print the link, without starting a browser.")
def ui(port: int, no_open: bool) -> None:
    """Search, edit and review your memory in a browser.

    It opens a link that logs you in once, and serves this machine alone until Ctrl-C.
    """
    from engram.setup.block import refresh_blocks
    from engram.web import site

    site.serve(open_memory(), port, partial(_invite, no_open), refresh_blocks)


def _invite(no_open: bool, new_link: Callable[[], str]) -> None:
    report({"url": new_link()}, lambda link: click.echo(link["url"]))
    sys.stdout.flush()
    is_attended = terminal.is_terminal(sys.stdin)
    terminal.note(f"The link works once. {'Enter makes another, and ' * is_attended}Ctrl-C stops.")
    if is_attended:
        threading.Thread(target=_hand_out, args=[new_link], daemon=True).start()
    if not no_open:
        threading.Thread(target=webbrowser.open, args=[new_link()], daemon=True).start()


def _hand_out(new_link: Callable[[], str]) -> None:
    # Unbuffered, since a thread that holds the buffer's lock would abort the interpreter's exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
        while keyboard.readline():
            click.echo(new_link())
