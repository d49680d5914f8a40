"""Commands that search, and those for what is searched: `recall`, `log`, `index` and `meilisearch`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import (
    QueryCommand,
    TextCommand,
    choice,
    command,
    filters,
    limit_option,
    load_model_meanwhile,
    open_memory,
    open_to_read,
    text_of,
)
from engram.cli.terminal import (
    is_terminal,
    note,
    printed_json,
    progress_bar,
    report,
    say,
    show_memory,
    show_redacted,
    show_turn,
    warn,
)
from engram.core.kinds import Origin, Role
from engram.core.records import Hit
from engram.language.shape import clip, counted

if TYPE_CHECKING:
    from engram import Engram, TurnHit

_LIMIT_WITH_BUDGET = 100
_LOG_OPTIONS = {"limit", "by"}
_TURN_CHARS = 600


@command(cls=QueryCommand)
@click.argument("query", nargs=-1, required=True)
@limit_option("At most this many. Default: 5, or 10 with --log.")
@click.option("--budget", type=int, metavar="TOKENS", help="As many hits as fit this many tokens.")
@click.option("--explain", is_flag=True, help="Show what each signal added to each score.")
@click.option("--log", is_flag=True, help="Search the log of what was said, not the memories.")
@choice("--by", ("turn", "session"), "With --log, the best turns or each session's best")
@filters
def recall(query: tuple[str, ...], explain: bool, log: bool, **options: Any) -> None:
    """Find the memories that answer a question.

    It searches by meaning and by keyword, forgives typos and understands dates such as "last week". It prints no
    hits when nothing is relevant. To search for one of the options below, put -- before it.

    $ engram recall "which port does staging use?"
    $ engram recall "what did we decide last week" --kind decision
    $ engram recall "staging port" --as-of 2026-03-01 --explain
    $ engram recall --fast-sync
    $ engram recall --log "the flaky upload test" --by session
    """
    if log and (stray := sorted(options.keys() - _LOG_OPTIONS)):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} is for memories. Leave it out, or leave out --log.")
    if not log and "by" in options:
        raise click.UsageError("--by is for the log. Add --log.")
    if "budget" in options:
        options.setdefault("limit", _LIMIT_WITH_BUDGET)
    load_model_meanwhile()
    memory = open_to_read()
    hits = memory.search_log(text_of(query), **options) if log else memory.recall(text_of(query), **options)
    if not printed_json(hits):
        _show_hits(hits, explain)


def _show_hits(hits: Sequence[Hit | TurnHit], explain: bool) -> None:
    if not hits:
        note("Nothing relevant found.")
        return
    for rank, hit in enumerate(hits, 1):
        lead = f"{rank:{len(str(len(hits)))}}. "
        if rank > 1:
            say()
        if isinstance(hit, Hit):
            show_memory(hit, text=hit.excerpt, lead=lead)
        else:
            show_turn(hit, text=hit.excerpt, lead=lead)
        if explain:
            signals = ", ".join(f"{name} {value:+.3f}" for name, value in hit.explanation.items() if round(value, 3))
            say(f"score {hit.score:.3f}: {signals}", lead=" " * len(lead), fg="cyan")
    if missing := hits[0].missing:
        say()
        say(f"No hit mentions: {', '.join(missing)}", fg="yellow")


@command(cls=TextCommand)
@click.argument("text", nargs=-1)
@click.option("--session", metavar="NAME", help="The conversation. A turn without one goes to 'cli'.")
@choice("--role", Role, "Who spoke, if not the user")
@click.option("--speaker", metavar="NAME", help="The speaker's name.")
@click.option("--at", metavar="TIME", help="When it was said, as in 2026-03-14T09:30.")
@click.option("--ref", help="Your own id for the turn: returned, never indexed.")
@choice("--origin", Origin, "Where the text came from")
@limit_option("Without TEXT, how many turns to show. Default: 20.")
def log(text: tuple[str, ...], **options: Any) -> None:
    """Add a turn to the log, or show the latest.

    The log holds what was said, dated and in order. A TEXT of - reads standard input. Search it with
    `engram recall --log`.

    $ engram log "Traced the flaky upload test to a shared temp folder"
    $ engram log "The fix is on the branch tmp-dirs" --session upload-fix --role assistant
    $ engram log --session upload-fix
    """
    if text and "limit" in options:
        raise click.UsageError("--limit is for showing the log. To search it, use `engram recall --log`.")
    if not text and (stray := [name for name in options if name not in ("session", "limit")]):
        raise click.UsageError(f"--{stray[0]} describes a new turn. Add the turn's text.")
    if text:
        if not printed_json(turn := open_memory().log(text_of(text), **{"session": "cli", **options})):
            say(f"Logged in session {turn.session}.")
            show_redacted(turn.redacted)
    elif not printed_json(turns := open_to_read().turns(**options)):
        if not turns:
            note("No turns found.")
        for number, turn in enumerate(turns):
            if number:
                say()
            show_turn(turn, text=clip(turn.text, _TURN_CHARS), lead="")


@command()
def index() -> None:
    """Embed whatever is waiting.

    Run it after working offline or changing the encoder. It can be stopped and run again, and search by keyword
    works meanwhile.

    $ engram index
    """
    memory = open_memory()
    embedded = index_with_progress(memory)
    if memory.settings.encoder.model == "none":
        message = 'Search is by keyword only, because encoder.model is "none" in the settings.'
    else:
        message = f"Embedded {counted(embedded, 'passage')}." if embedded else "Nothing was waiting to be embedded."
    report({"embedded": embedded}, message)


def index_with_progress(memory: Engram) -> int:
    if not is_terminal(sys.stderr):
        return memory.index()
    note("Preparing search by meaning...")
    with progress_bar("Embedding") as advance:
        return memory.index(progress=advance)


@command()
@click.option("--rebuild", is_flag=True, help="Drop the index and fill it again from the store.")
def meilisearch(rebuild: bool) -> None:
    """Bring the optional Meilisearch index up to date.

    Writes do this by themselves. Run it after configuring Meilisearch, or after it was down.

    $ engram meilisearch
    $ engram meilisearch --rebuild
    """
    if printed_json(state := open_memory().sync_meilisearch(rebuild=rebuild)):
        return
    say(f"{state.label} holds {counted(state.indexed, 'memory')}, counting earlier versions.")
    if state.has_drifted:
        warn(f"The store holds {state.stored:,}. Run `engram meilisearch --rebuild`.")
