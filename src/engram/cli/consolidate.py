"""`engram consolidate`."""

from functools import partial

import click

from engram.cli.command import Command
from engram.cli.invocation import open_for_change, report
from engram.cli.render import Renderer, redaction_notice
from engram.cli.terminal import counted, note, say, warn
from engram.core.records import Consolidated, Remembered


@click.command(
    cls=Command,
    examples="""
    engram consolidate k3x9w2ab branch-names --principle "Name a branch after its ticket"
    engram consolidate name-a-branch --exception "A release branch is named after its version"
    """,
)
@click.argument("memories", nargs=-1, required=True)
@click.option("--principle", metavar="TEXT", help="The one rule that replaces them.")
@click.option("--why", metavar="TEXT", help="Its reason.")
@click.option("--key", metavar="KEY", help="Its stable name.")
@click.option("--scope", metavar="global|project", help="Where it holds, if the memories differ in that.")
@click.option("--dry-run", is_flag=True, help="Show the tokens that it would save, and change nothing.")
@click.option("--exception", metavar="TEXT", help="Add this exception to the one principle named.")
def consolidate(
    memories: tuple[str, ...], principle: str | None, exception: str | None, dry_run: bool, **details: str | None
) -> None:
    """Replace several memories with one principle.

    Name them by id or key. They stay in the principle's history, and `engram undo` brings them back.
    """
    if exception is not None and (len(memories) > 1 or dry_run or any((principle, *details.values()))):
        raise click.UsageError("--exception takes one principle's id or key, and no other option.")
    if exception is None and principle is None:
        raise click.UsageError("Add --principle TEXT, the one rule that replaces them.")
    memory = open_for_change(creates=False)
    render = Renderer(memory.settings)
    if exception is not None:
        report(memory.add_exception(memories[0], exception), partial(_excepted, render))
    else:
        done = memory.consolidate(memories, principle or "", dry_run=dry_run, **details)
        report(done, partial(describe, render))


def savings(done: Consolidated) -> str:
    change = f"{done.tokens_saved:,} saved" if done.tokens_saved >= 0 else f"{-done.tokens_saved:,} more"
    return f"{counted(done.tokens_after, 'token')} in place of {done.tokens_before:,}: {change}."


def describe(render: Renderer, done: Consolidated) -> None:
    verb = "Replaced" if done.entry else "Would replace"
    say(f"{verb} {counted(len(done.replaced), 'memory', 'memories')}. {savings(done)}", bold=True)
    if done.entry:
        render.memory(done.memory)
        note(f"`engram undo {done.entry}` takes it back.")
    else:
        render.rows(done.replaced)
    _warn(done)


def _excepted(render: Renderer, result: Remembered) -> None:
    render.memory(result.memory)
    _warn(result)


def _warn(result: Consolidated | Remembered) -> None:
    for warning in result.warnings:
        warn(warning)
    if result.redacted:
        warn(redaction_notice(result.redacted))
