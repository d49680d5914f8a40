"""`engram recall`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from engram.cli import options
from engram.cli.command import QueryCommand
from engram.cli.invocation import given, open_to_read, report, text_of
from engram.cli.render import Renderer
from engram.cli.terminal import note, say
from engram.core.records import Hit, TurnHit

_LIMIT_WITH_BUDGET = 100
_LOG_OPTIONS = {"limit", "by"}


@click.command(
    cls=QueryCommand,
    examples="""
    engram recall "which port does staging use?"
    engram recall "what did we decide last week" --kind decision
    engram recall "staging port" --as-of 2026-03-01 --explain
    engram recall --fast-sync
    engram recall --log "the flaky upload test" --by session
    """,
)
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=int, metavar="N", help="At most this many. Default: 5, or 10 with --log.")
@click.option("--budget", type=int, metavar="TOKENS", help="As many hits as fit this many tokens.")
@click.option("--explain", is_flag=True, help="Show what each signal added to each score.")
@click.option("--log", is_flag=True, help="Search the log of what was said, not the memories.")
@options.choice("--by", ("turn", "session"), "With --log, the best turns or each session's best")
@options.filters
def recall(query: tuple[str, ...], explain: bool, log: bool, **arguments: Any) -> None:
    """Find the memories that answer a question.

    It searches by meaning and by keyword, forgives typos and understands dates such as "last week". It prints no
    hits when nothing is relevant. To search for one of the options below, put -- before it.
    """
    arguments = given(arguments)
    _check_combination(log, arguments)
    if "budget" in arguments:
        arguments.setdefault("limit", _LIMIT_WITH_BUDGET)
    memory = open_to_read()
    hits = memory.search_log(text_of(query), **arguments) if log else memory.recall(text_of(query), **arguments)
    report(hits, partial(_describe, Renderer(memory.settings), explain))


def _check_combination(log: bool, arguments: dict[str, Any]) -> None:
    if log and (stray := sorted(arguments.keys() - _LOG_OPTIONS)):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} is for memories. Leave it out, or leave out --log.")
    if not log and "by" in arguments:
        raise click.UsageError("--by is for the log. Add --log.")


def _describe(render: Renderer, explain: bool, hits: Sequence[Hit | TurnHit]) -> None:
    if not hits:
        note("Nothing relevant found.")
        return
    for rank, hit in enumerate(hits, 1):
        lead = f"{rank:{len(str(len(hits)))}}. "
        if rank > 1:
            say()
        if isinstance(hit, Hit):
            render.memory(hit, text=hit.excerpt, lead=lead)
        else:
            render.turn(hit, text=hit.excerpt, lead=lead)
        if explain:
            signals = ", ".join(f"{name} {value:+.3f}" for name, value in hit.explanation.items() if round(value, 3))
            say(f"score {hit.score:.3f}: {signals}", lead=" " * len(lead), fg="cyan")
    if missing := hits[0].missing:
        say()
        say(f"No hit mentions: {', '.join(missing)}", fg="yellow")
