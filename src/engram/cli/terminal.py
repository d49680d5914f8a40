"""Talking to the person at the terminal: output, questions and progress.

All output passes through here, where stored text loses whatever could steer a terminal.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import is_dataclass
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any

import click

from engram.core import limits
from engram.core.corrections import given_concerns
from engram.core.fields import FIELDS
from engram.core.kinds import Origin, Status
from engram.core.memory_marks import ASKED_FOR
from engram.core.records import fields_of
from engram.core.times import zone_named
from engram.language.shape import clip, one_line, printable

if TYPE_CHECKING:
    from engram import Consolidated, Memory, Remembered, Turn

_WIDEST = 110
_PIPED_CHARS = 200
_COLUMNS_FOR_DATES = 100
_QUIET_SECONDS = 10


def is_terminal(stream: IO[str] | None) -> bool:
    return stream is not None and stream.isatty()


def width() -> int | None:
    """The columns to fill, or None when a program reads the output."""
    return max(40, min(shutil.get_terminal_size().columns, _WIDEST)) if is_terminal(sys.stdout) else None


def say(text: str = "", *, lead: str = "", err: bool = False, **style: Any) -> None:
    """Print text after `lead`, with its later lines indented to match. The style is as in `click.style`."""
    columns = width()
    lines = printable(text).split("\n")
    if columns:
        room = max(columns - len(lead), 20)
        lines = [
            part
            for line in lines
            for part in textwrap.wrap(line, room, break_on_hyphens=False, break_long_words=False) or [""]
        ]
    for number, line in enumerate(lines):
        margin = " " * len(lead) if number else printable(lead)
        plain = (margin + line).rstrip()
        styled = click.style(margin, dim=True) + (click.style(line, **style) if style else line)
        click.echo(styled if columns and line and not os.environ.get("NO_COLOR") else plain, err=err)


def verbatim(text: str) -> None:
    """Print a document as it is, unwrapped."""
    click.echo(printable(text).rstrip("\n"))


def note(text: str) -> None:
    """Say something about the result, on standard error so that it is not taken for part of it."""
    say(one_line(text), err=True, dim=True)


def warn(text: str, *, label: str = "Warning", colour: str = "yellow") -> None:
    click.echo(f"{label if os.environ.get('NO_COLOR') else click.style(label, fg=colour)}: {one_line(text)}", err=True)


def error(text: str, label: str = "Error") -> None:
    warn(text, label=label, colour="red")


def wants_json() -> bool:
    return "json" in click.get_current_context().meta.get("options", {})


def printed_json(result: object) -> bool:
    """Print a command's result if --json was given. If not, the command goes on to tell it in words."""
    if wants_json():
        print_json(result)
    return wants_json()


def report(result: object, words: str) -> None:
    """Print a command's result: as JSON if that was asked for, and else in these words."""
    if not printed_json(result):
        say(words)


def report_status(done: str, memory: Memory) -> None:
    if not printed_json(memory):
        say(f"{done} {memory.key}", bold=True)
        say(brief(memory), lead="  ")


def print_json(result: object) -> None:
    is_unicode = (getattr(sys.stdout, "encoding", None) or "").lower().startswith("utf")
    document = json.dumps(result, default=_as_json, indent=2, ensure_ascii=not is_unicode)
    # JSON leaves some control characters raw; escaped, they mean the same and steer nothing.
    unsafe = {ord(char): f"\\u{ord(char):04x}" for char in set(document) if not printable(char)}
    click.echo(document.translate(unsafe) if unsafe else document)


def _as_json(value: object) -> object:
    if is_dataclass(value):
        return fields_of(value)
    return value.isoformat() if isinstance(value, datetime) else str(value)


def local(moment: datetime) -> datetime:
    """In the user's time zone."""
    from engram.core.settings_file import load_settings

    known = click.get_current_context().meta
    if "timezone" not in known:
        known["timezone"] = load_settings().user.timezone
    return moment.astimezone(zone_named(known["timezone"]) if known["timezone"] else None)


def day(moment: datetime) -> str:
    return f"{local(moment):%Y-%m-%d}"


def minute(moment: datetime) -> str:
    return f"{local(moment):%Y-%m-%d %H:%M}"


def show_memory(memory: Memory, *, text: str | None = None, lead: str = "  ") -> None:
    """The claim, its reason, and a line that says what it is and how to name it."""
    margin = " " * len(lead)
    say(_labelled(text or memory.text, memory.origin), lead=lead)
    for each in FIELDS.values():
        if each.label and (value := getattr(memory, each.name)):
            say(f"{each.label}: {value}", lead=margin)
    if concerns := given_concerns(memory.data):
        say(f"Concerns: {one_line(', '.join(concerns))}", lead=margin)
    if memory.guard:
        say("Guard: calls that go against it are stopped", lead=margin)
    for note in memory.notes:
        say(f"! {one_line(note)}", lead=margin, fg="yellow")
    shared = memory.namespace if memory.namespace != memory.author else None
    status = memory.status if memory.status != Status.OPEN else None
    facts = (memory.id, memory.kind, where(memory), shared, day(memory.observed_at), status, memory.context)
    say(_joined(facts), lead=margin, dim=True)


def show_turn(turn: Turn, *, text: str | None = None, lead: str = "  ") -> None:
    say(_labelled(text or turn.text, turn.origin), lead=lead)
    facts = (turn.speaker or turn.role, minute(turn.at), f"session {turn.session}", turn.ref)
    say(_joined(facts), lead=" " * len(lead), dim=True)


def show_rows(memories: Sequence[Memory]) -> None:
    """One line for each memory."""
    kind_width = max((len(memory.kind) for memory in memories), default=0)
    where_width = max((len(where(memory)) for memory in memories), default=0)
    columns = width()
    for memory in memories:
        date = "" if columns and columns < _COLUMNS_FOR_DATES else f"{day(memory.observed_at)}  "
        lead = f"{memory.id}  {date}{memory.kind:{kind_width}}  {where(memory):{where_width}}  "
        status = f"[{memory.status}] " if memory.status != Status.OPEN else ""
        room = max(columns - len(lead), 20) if columns else _PIPED_CHARS
        is_flagged = any(not note.startswith(ASKED_FOR) for note in memory.notes)
        say(brief(memory, room, prefix=status + "[!] " * is_flagged), lead=lead)


def show_fields(fields: Mapping[str, str | None], column: int) -> None:
    """Labelled lines, without those that have nothing to say."""
    for label, text in fields.items():
        if text:
            say(text, lead=f"  {label:<{column}}")


def show_cautions(result: Remembered | Consolidated) -> None:
    show_redacted(result.redacted)
    for warning in result.warnings:
        warn(warning)


def show_redacted(sorts: Sequence[str]) -> None:
    if sorts:
        say(f"Removed before storing: {', '.join(dict.fromkeys(sorts))}.", fg="yellow")


def brief(memory: Memory, chars: int = 100, *, prefix: str = "") -> str:
    return clip(prefix + _labelled(one_line(memory.text[: chars * 4]), memory.origin), chars)


def where(memory: Memory) -> str:
    return one_line(memory.project or memory.scope)


def _labelled(text: str, origin: Origin) -> str:
    return f"[untrusted] {text}" if origin == Origin.UNTRUSTED else text


def _joined(facts: Sequence[str | None]) -> str:
    return "  ".join(one_line(fact) for fact in facts if fact)


def should_ask(yes: bool) -> bool:
    return not yes and is_terminal(sys.stdin) and is_terminal(sys.stderr)


def can_ask() -> bool:
    """Whether a person sees the output, and can answer."""
    return should_ask(yes=False) and is_terminal(sys.stdout)


def answer_to(question: str) -> str | None:
    """One typed line, or None at the end of the input. Unlike `click.prompt`, it writes nothing to standard output."""
    click.echo(f"{one_line(question)} ", nl=False, err=True)
    line = sys.stdin.buffer.readline(limits.NOTE_CHARS)
    return line.decode(sys.stdin.encoding or "utf-8", "replace").strip() if line else None


def agrees(question: str) -> bool:
    return (answer_to(f"{question} [y/N]") or "").lower() in ("y", "yes")


def confirm(question: str) -> None:
    """End the command unless the user agrees."""
    if not agrees(question):
        note("Nothing was changed.")
        raise click.exceptions.Exit(1)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with what is done and the total. A terminal gets a bar, unless one step does it all.

    Anything else gets a line now and then.
    """
    bar, told = None, time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal bar, told
        if bar is None and done < total and is_terminal(sys.stderr):
            bar = drawn.enter_context(click.progressbar(length=total, label=label, show_pos=True, file=sys.stderr))
        if bar is not None:
            bar.length = total
            bar.update(done - bar.pos)
        elif done < total and time.monotonic() - told > _QUIET_SECONDS:
            told = time.monotonic()
            click.echo(f"{label}: {100 * done // total}%", err=True)

    with ExitStack() as drawn:
        yield advance
