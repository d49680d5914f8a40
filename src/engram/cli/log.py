"""`engram log`."""

from functools import partial
from typing import Any

import click

from engram.cli import options
from engram.cli.command import TextCommand
from engram.cli.invocation import given, open_memory, open_to_read, report, text_of
from engram.cli.render import Renderer, redaction_notice
from engram.cli.terminal import note, say
from engram.core.kinds import Origin, Role
from engram.core.records import Turn
from engram.language.shape import clip

_SHOWN_CHARS = 600


@click.command(
    cls=TextCommand,
    examples="""
    engram log "Traced the flaky upload test to a shared temp folder"
    engram log "The fix is on the branch tmp-dirs" --session upload-fix --role assistant
    engram log --session upload-fix
    """,
)
@click.argument("text", nargs=-1)
@click.option("--session", metavar="NAME", help="The conversation. A turn without one goes to 'cli'.")
@options.choice("--role", Role, "Who spoke, if not the user")
@click.option("--speaker", metavar="NAME", help="The speaker's name.")
@click.option("--at", metavar="TIME", help="When it was said, as in 2026-03-14T09:30.")
@click.option("--ref", help="Your own id for the turn: returned, never indexed.")
@options.choice("--origin", Origin, "Where the text came from")
@click.option("--limit", type=int, metavar="N", help="Without TEXT, how many turns to show. Default: 20.")
def log(text: tuple[str, ...], session: str | None, limit: int | None, **details: Any) -> None:
    """Add a turn to the log, or show the latest.

    The log holds what was said, dated and in order. A TEXT of - reads standard input. Search it with
    `engram recall --log`.
    """
    if text and limit is not None:
        raise click.UsageError("--limit is for showing the log. To search it, use `engram recall --log`.")
    if not text and (stray := list(given(details))):
        raise click.UsageError(f"--{stray[0]} describes a new turn. Add the turn's text.")
    memory = open_memory() if text else open_to_read()
    if text:
        report(memory.log(text_of(text), session="cli" if session is None else session, **given(details)), _confirm)
    else:
        report(memory.turns(**given({"session": session, "limit": limit})), partial(_latest, Renderer(memory.settings)))


def _confirm(turn: Turn) -> None:
    say(f"Logged in session {turn.session}.")
    if turn.redacted:
        say(redaction_notice(turn.redacted), fg="yellow")


def _latest(render: Renderer, turns: list[Turn]) -> None:
    if not turns:
        note("No turns found.")
    for number, turn in enumerate(turns):
        if number:
            say()
        render.turn(turn, text=clip(turn.text, _SHOWN_CHARS), lead="")
