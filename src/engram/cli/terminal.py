"""All output passes through here, where stored text loses whatever could steer a terminal."""

import json
import os
import shutil
import sys
import textwrap
from dataclasses import is_dataclass
from datetime import datetime
from typing import IO, Any

import click

from engram.core.records import fields_of
from engram.language.shape import one_line, printable

_WIDEST = 110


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


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"
