"""Commands between memory and files: `import`, `export`, `vault`, `share` and `sync`."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import click

from engram.cli.command import PATH, command, field_options, open_existing, open_for_change, open_memory, open_to_read
from engram.cli.search import index_with_progress
from engram.cli.terminal import (
    brief,
    error,
    note,
    printed_json,
    progress_bar,
    report,
    say,
    show_redacted,
    wants_json,
    warn,
    where,
)
from engram.core.errors import InvalidInput, ModelError
from engram.core.kinds import Action, Answer, Audience, Format, Topic
from engram.features.importing.reports import Imported, combined
from engram.language.shape import counted

if TYPE_CHECKING:
    from engram import Synced

_MOST_LISTED = 10


@command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@click.option("--dry-run", "--preview", is_flag=True, help="Show what would be imported, and change nothing.")
@field_options(["kind", "scope", "layer", "namespace", "personal", "importance", "confidence", "origin", "at"])
def import_files(paths: tuple[str, ...], dry_run: bool, **options: Any) -> None:
    """Bring in notes, rules, skills, workspaces, transcripts, chats or an export.

    What each file or folder holds is detected. Each claim becomes one memory, and the options apply to all of them.
    Importing again follows the edits of a file, and otherwise changes nothing. If a part cannot be read, the rest is
    stored and the exit code is 1.

    $ engram import CLAUDE.md
    $ engram import ~/.openclaw/workspace --dry-run
    $ engram import notes --scope global
    $ engram import memory.jsonl --namespace shared
    """
    memory = open_to_read() if dry_run else open_for_change()
    parts = []
    for path in paths:
        try:
            with progress_bar("Importing files") as advance:
                parts.append(memory.import_path(path, dry_run=dry_run, embed=False, progress=advance, **options))
        except InvalidInput as error:
            if len(paths) == 1:
                raise
            parts.append(Imported(problems=[str(error)], dry_run=dry_run))
    imported = combined(parts)
    if not printed_json(imported):
        _show_imported(imported)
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


def _show_imported(imported: Imported) -> None:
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
    amounts = [counted(new, "memory")] * bool(new) + [f"{counted(turns, 'turn')} of the log"] * bool(turns)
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
        for lines, memory in pending.pop(each.path, None) or pending.pop(each.format, []):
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
    show_redacted(imported.redacted)
    for warning in _by_cause([*imported.warnings, *(each for result in imported.results for each in result.warnings)]):
        warn(warning)


@command()
@click.argument("path", type=PATH)
@click.option("--format", type=click.Choice([*map(str, Format)]), help="Default: what the name tells.")
@click.option("--overwrite", is_flag=True, help="Replace your own files where they are in the way.")
@click.option("--all-agents", is_flag=True, help="Put every agent's memory in the .jsonl file.")
@click.option(
    "--audience", type=click.Choice([*map(str, Audience)]), help="With group, a folder gets nothing personal."
)
def export(path: str, **options: Any) -> None:
    """Write your memory to a file or a folder.

    A .jsonl file holds everything, with the history and the log, and `engram import` restores it. A folder holds the
    current memories as Markdown, for an agent without Engram: `.memory` and `skills` get those layouts, and any other
    gets one note a file.

    $ engram export memory.jsonl
    $ engram export .memory --audience group
    $ engram export workspace --format openclaw
    $ engram export .claude/skills
    """
    if not printed_json(exported := open_existing().export(path, **options)):
        memories, rows = counted(exported.memories, "memory"), exported.rows
        if exported.format is Format.JSONL:
            detail = f"{counted(rows.get('turns', 0), 'turn')}, {counted(sum(rows.values()), 'row')} in all"
            say(f"Exported {memories}, counting each version, to {exported.path}: {detail}.")
        else:
            detail = f"{counted(len(exported.written), 'file')} written, {len(exported.removed)} removed"
            say(f"Exported {memories} to {exported.path} in the {exported.format} layout: {detail}.")
    for notice in exported.notices:
        warn(notice)


@command()
@click.argument("folder", type=click.Path(file_okay=False), required=False)
@click.option("--stop", is_flag=True, help="Stop keeping it current. Its files stay.")
def vault(folder: str | None, stop: bool) -> None:
    """Keep your memory as notes that Obsidian opens.

    The jobs keep the folder current, and `engram sync` takes your edits back. With no folder, it lists your vaults.

    $ engram vault ~/Notes/Memory
    $ engram vault ~/Notes/Memory --stop
    """
    if folder is None and stop:
        raise click.UsageError("Name the vault to stop.")
    if folder is None:
        report(kept := open_to_read().vaults(), "\n".join(kept) or "No vault is kept. Name a folder.")
    elif stop:
        open_memory().stop_vault(folder)
        report({"stopped": folder}, "Stopped. The notes stay, and `forget` no longer reaches them.")
    else:
        _report_synced([open_for_change().vault(folder)])


@command()
@click.option(
    "--accept", is_flag=True, help="Trust every note that `engram sync` has put in the inbox. Read them first."
)
@click.option("--stop", is_flag=True, help="Stop writing to this checkout. Its files stay.")
def share(accept: bool, stop: bool) -> None:
    """Share this project's memories through git.

    It writes those that are not personal to .memory/ in the checkout, for you to read and commit.

    $ engram share
    $ engram share --accept
    """
    if accept and stop:
        raise click.UsageError("Give --accept or --stop, not both.")
    memory = open_for_change()
    if accept:
        arrived = [each for each in memory.review() if each.topic is Topic.ARRIVED]
        accepted = [kept for each in arrived if (kept := memory.settle(each, Answer.ACCEPT).memory)]
        if not printed_json(accepted):
            say(f"Accepted {counted(len(accepted), 'memory')}", bold=True)
            for kept in accepted:
                say(brief(kept), lead=f"  {kept.id}  ")
    elif stop:
        memory.stop_sharing()
        report({"stopped": True}, "Stopped. The files in .memory/ stay.")
    else:
        _report_synced([memory.share()])
        if not wants_json():
            note("Read the files before you commit them. `engram update ID --personal` takes a memory out.")


@command()
@click.argument("folder", type=click.Path(file_okay=False), required=False)
def sync(folder: str | None) -> None:
    """Take edits back from your vaults and from .memory/.

    An edited note becomes a new version. An edit on both sides, a deleted file and whatever came through git wait in
    `engram review`. A file that cannot be read is named and left as it is, and the exit code is 1.

    $ engram sync
    $ engram sync ~/Notes/Memory
    """
    _report_synced(open_for_change().sync_folders(folder))


def _report_synced(reports: list[Synced]) -> None:
    if not printed_json(reports):
        if not reports:
            say("There is nothing to sync. Start with `engram vault FOLDER` or `engram share`.")
        for each in reports:
            _show_synced(each)
    if any(each.problems for each in reports):
        raise click.exceptions.Exit(1)


def _show_synced(synced: Synced) -> None:
    say(synced.folder, bold=True)
    lists = {
        "Took the edits of {}": synced.taken,
        "Waiting in `engram review`: {}": synced.asked,
        "Wrote {}": synced.written,
        "Removed {}": synced.removed,
    }
    for wording, names in lists.items():
        if names:
            say(wording.format(counted(len(names), "file")), lead="  ")
            for name in names if len(names) <= _MOST_LISTED else []:
                say(name, lead="    ")
    if not (any(lists.values()) or synced.problems):
        say("Up to date", lead="  ")
    for line in synced.warnings:
        warn(line)
    for line in synced.problems:
        error(line, "Not synced")
