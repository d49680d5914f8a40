"""Asking before what cannot be undone."""

import sys

import click

from engram.cli.terminal import is_terminal, note
from engram.language.shape import one_line

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is ever asked.")


def should_ask(yes: bool) -> bool:
    return not yes and is_terminal(sys.stdin) and is_terminal(sys.stderr)


def agrees(question: str) -> bool:
    """Unlike `click.confirm`, it writes nothing to standard output."""
    click.echo(f"{one_line(question)} [y/N] ", nl=False, err=True)
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def answer_to(question: str) -> str:
    """One typed line, which may be empty."""
    click.echo(f"{one_line(question)} ", nl=False, err=True)
    return sys.stdin.buffer.readline().decode(sys.stdin.encoding or "utf-8", "replace").strip()


def confirm(question: str) -> None:
    """End the command unless the user agrees."""
    if not agrees(question):
        note("Nothing was changed.")
        raise click.exceptions.Exit(1)
