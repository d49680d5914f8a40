"""`engram import`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import click

from engram.cli import options
from engram.cli.command import Command
from engram.cli.index import index_with_progress
from engram.cli.invocation import given, open_for_change, report
from engram.cli.render import brief, redaction_notice, where
from engram.cli.terminal import counted, say, warn
from engram.domain.errors import InvalidInput, ModelError
from engram.domain.kinds import Action
from engram.domain.records import Imported

_MOST_LISTED = 10


@click.command(
    "import",
    cls=Command,
    examples="""
    engram import CLAUDE.md
    engram import notes/*.md --scope global
    engram import memories.jsonl --namespace shared
    """,
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@options.placement
def import_files(paths: tuple[Path, ...], **defaults: Any) -> None:
    """Store the claims of Markdown or JSON Lines files.

    Each claim becomes one memory, and the options apply to all of them. Importing a file again adds only what is
    new. If part of it cannot be read, the rest is stored and the exit code is 1.
    """
    memory = open_for_change()
    parts = []
    for path in paths:
        try:
            parts.append(memory.import_file(path, embed=False, **given(defaults)))
        except InvalidInput as error:
            if len(paths) == 1:
                raise
            parts.append(Imported(results=[], forgotten=0, problems=[str(error)]))
    imported = _combined(parts)
    report(imported, _describe)
    for problem in _by_cause(imported.problems):
        warn(problem, label="Not imported")
    try:
        if any(result.action != Action.DUPLICATE for result in imported.results):
            index_with_progress(memory)
    except ModelError as error:
        warn(f"These are found by keyword only for now. {error}")
    if imported.problems:
        raise click.exceptions.Exit(1)


def _combined(parts: list[Imported]) -> Imported:
    return Imported(
        results=[result for part in parts for result in part.results],
        redacted=sorted({sort for part in parts for sort in part.redacted}),
        forgotten=sum(part.forgotten for part in parts),
        skipped=[each for part in parts for each in part.skipped],
        problems=list(dict.fromkeys(problem for part in parts for problem in part.problems)),
    )


def _by_cause(problems: list[str]) -> list[str]:
    """One line for each cause, since a wrong option or column fails every claim alike."""
    alike = defaultdict(list)
    for problem in problems:
        alike[problem.partition(": ")[2] or problem].append(problem)
    lines = [first + (f" (The same in {len(rest):,} more.)" if rest else "") for first, *rest in alike.values()]
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"{len(lines) - _MOST_LISTED:,} more. --json lists them all."]
    return lines


def _describe(imported: Imported) -> None:
    new = [result.memory for result in imported.results if result.action != Action.DUPLICATE]
    nothing = "Nothing was imported." if imported.problems else "Nothing new to import."
    say(f"Imported {counted(len(new), 'memory', 'memories')}." if new else nothing, bold=True)
    for place in dict.fromkeys(map(where, new)):
        kinds = Counter(memory.kind for memory in new if where(memory) == place)
        say(", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()), lead=f"  {place}: ")
    if known := len(imported.results) - len(new):
        say(f"Already remembered: {known:,}.")
    if imported.forgotten:
        say(f"Skipped, because you erased them before: {imported.forgotten:,}.")
    for skipped in _by_cause(imported.skipped):
        say(skipped, lead="Skipped ")
    for old in (old for result in imported.results for old in result.replaced):
        say(f"Replaces {old.id}: {brief(old)}")
    for result in imported.results:
        for other in result.conflicts:
            say(f"{result.memory.id} may conflict with {other.id}: {brief(other)}", fg="yellow")
    if redacted := imported.redacted:
        say(redaction_notice(redacted), fg="yellow")
    for warning in dict.fromkeys(warning for result in imported.results for warning in result.warnings):
        warn(warning)
