"""`engram import`."""

from collections import Counter, defaultdict
from typing import Any

import click

from engram.cli import options
from engram.cli.command import Command
from engram.cli.index import index_with_progress
from engram.cli.invocation import given, open_for_change, open_to_read, report
from engram.cli.progress import progress_bar
from engram.cli.render import brief, redaction_notice, where
from engram.cli.terminal import counted, say, warn
from engram.core.errors import InvalidInput, ModelError
from engram.core.kinds import Action
from engram.core.records import Imported, combined

_MOST_LISTED = 10


@click.command(
    "import",
    cls=Command,
    examples="""
    engram import CLAUDE.md
    engram import ~/.openclaw/workspace --dry-run
    engram import notes --scope global
    engram import memory.jsonl --namespace shared
    """,
)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--dry-run", "--preview", is_flag=True, help="Show what would be imported, and change nothing.")
@options.placement
def import_files(paths: tuple[str, ...], dry_run: bool, **defaults: Any) -> None:
    """Bring in notes, rules, skills, workspaces, transcripts or an export.

    What each file or folder holds is detected. Each claim becomes one memory, and the options apply to all of them.
    Importing again follows the edits of a file, and otherwise changes nothing. If a part cannot be read, the rest is
    stored and the exit code is 1.
    """
    memory = open_to_read() if dry_run else open_for_change()
    parts = []
    for path in paths:
        try:
            with progress_bar("Importing files") as advance:
                parts.append(
                    memory.import_path(path, dry_run=dry_run, embed=False, progress=advance, **given(defaults))
                )
        except InvalidInput as error:
            if len(paths) == 1:
                raise
            parts.append(Imported(results=[], forgotten=0, problems=[str(error)], dry_run=dry_run))
    imported = combined(parts)
    report(imported, _describe)
    for problem in _by_cause(imported.problems):
        warn(problem, label="Not imported")
    try:
        if not dry_run and any(file.new or file.turns for file in imported.files):
            index_with_progress(memory)
    except ModelError as error:
        warn(f"These are found by keyword only for now. {error}")
    if imported.problems:
        raise click.exceptions.Exit(1)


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
    say(_headline(imported), bold=True)
    for place in dict.fromkeys(map(where, new)):
        kinds = Counter(memory.kind for memory in new if where(memory) == place)
        say(", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()), lead=f"  {place}: ")
    _list_files(imported)
    for agent in dict.fromkeys(file.agent for file in imported.files if file.agent):
        say(f"The folder of {agent} goes to that agent's own memory: `engram --agent {agent} list` shows it.")
    if imported.captured:
        say(f"From the turns: {imported.captured:,} kept. `engram habits` shows what you keep asking for.")
    if known := sum(file.known for file in imported.files):
        say(f"Already remembered: {known:,}.")
    _list_notices(imported)


def _headline(imported: Imported) -> str:
    new, turns = sum(file.new for file in imported.files), sum(file.turns for file in imported.files)
    amounts = [counted(new, "memory", "memories")] * bool(new) + [f"{counted(turns, 'turn')} of the log"] * bool(turns)
    if amounts:
        return f"{'Would import' if imported.dry_run else 'Imported'} {' and '.join(amounts)}."
    return "Nothing was imported." if imported.problems else "Nothing new to import."


def _list_files(imported: Imported) -> None:
    """A dry run names each new memory under its file."""
    changed = [file for file in imported.files if file.new or file.turns]
    shown = changed if imported.dry_run else changed[:_MOST_LISTED]
    results = [result for result in imported.results if result.action != Action.DUPLICATE]
    pending = defaultdict(list)
    for result in results if imported.dry_run else ():
        file, _, lines = (result.memory.source or "").rpartition(":")
        pending[file].append((lines, result.memory))
    for each in shown:
        amounts = [f"{each.new:,} new"] * bool(each.new) + [counted(each.turns, "turn")] * bool(each.turns)
        say(f"{each.path} ({each.format}): {', '.join(amounts)}", lead="  ")
        for lines, memory in pending[each.path]:
            say(f"{memory.kind}: {memory.title}", lead=f"    {lines:>7}  ")
    if len(changed) > len(shown):
        say(f"{counted(len(changed) - len(shown), 'more file')}. --json lists them all.", lead="  ")


def _list_notices(imported: Imported) -> None:
    for old in imported.retired:
        say(f"Archives {old.id}, which its file no longer says: {brief(old)}")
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
    for warning in _by_cause([*imported.warnings, *(each for result in imported.results for each in result.warnings)]):
        warn(warning)
