"""Writes docs/commands.md from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path

import click

from engram.cli.app import app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
INTRODUCTION = """\
# Commands

<!-- Generated from the help by scripts/write_command_docs.py. -->

The options of `engram` itself work before or after any command's name. Results go to standard output, as UTF-8 when
a program reads them. Errors and warnings go to standard error, one line each, also with `--json`.

| Exit code | Meaning |
|---|---|
| 0 | Done. A search that finds nothing, and a `forget` of something that is not stored, count as done |
| 1 | It failed, you declined, or part of an import could not be read |
| 2 | The command was typed wrongly |
| 130 | Interrupted |
"""


def contexts(command: click.Command = app, parent: click.Context | None = None) -> Iterator[click.Context]:
    ctx = click.Context(command, parent, command.name, terminal_width=100, **command.context_settings)
    yield ctx
    if isinstance(command, click.Group):
        for name in command.list_commands(ctx):
            yield from contexts(command.get_command(ctx, name), ctx)


def page() -> str:
    sections = [f"## {ctx.command_path}\n\n```text\n{ctx.get_help()}\n```\n" for ctx in contexts()]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
