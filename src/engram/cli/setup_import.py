"""The last step of `engram setup`: the notes and transcripts that the clients already have."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from engram.api import Engram
from engram.cli.command import chosen, open_for_change
from engram.cli.habits import go_through
from engram.cli.search import index_with_progress
from engram.cli.terminal import can_ask, progress_bar, redaction_notice, say, wants_json, warn
from engram.core.caller import ProjectRef
from engram.core.errors import InvalidInput, ModelError
from engram.core.kinds import Action
from engram.core.plain_files import is_within
from engram.features.importing.transcripts.projects import Projects
from engram.language.shape import counted
from engram.setup.finds import Finds, Notes, size_of

T = TypeVar("T")
_MOST_LISTED = 10


@dataclass
class Brought:
    """What the import did, for all the clients together."""

    memories: int = 0
    turns: int = 0
    kept: int = 0
    doubtful: int = 0
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)


def show(finds: Finds, short: Callable[[Path], str]) -> None:
    err = wants_json()
    say("\nFound, and ready to import:", bold=True, err=err)
    for notes in finds.notes:
        say(short(notes.path), lead="  notes        ", err=err)
    if finds.transcripts:
        size = sum(map(size_of, finds.transcripts)) / 2**20
        say(f"{counted(len(finds.transcripts), 'past session')}, {size:,.1f} MB", lead="  transcripts  ", err=err)


def bring_in(finds: Finds) -> Brought:
    """Notes come first, so that the gate knows what is already written down. One bad file does not stop the rest."""
    memory, brought = open_for_change(), Brought()
    found: list[Notes | Path] = [*finds.notes, *finds.transcripts]
    for each in _with_progress(found):
        try:
            if isinstance(each, Notes):
                _import_notes(memory, each, brought)
            else:
                _import_transcript(memory, each, brought)
        except InvalidInput as error:
            brought.problems.append(str(error))
    if brought.turns and "capture" not in memory.settings.jobs.off:  # once, since habits show only across sessions
        curated = memory.curate(only=["capture"])
        brought.kept = curated.counts("capture").get("memories kept", 0)
        brought.warnings += [f"The turns are logged, but still wait at the gate. {job.error}" for job in curated.failed]
    try:
        if brought.memories or brought.turns:
            index_with_progress(memory)
    except ModelError as error:
        brought.warnings.append(f"These are found by keyword only for now. {error}")
    return replace(brought, redacted=sorted(set(brought.redacted)), warnings=list(dict.fromkeys(brought.warnings)))


def describe(brought: Brought) -> None:
    if brought.memories:
        say(f"Imported {counted(brought.memories, 'memory', 'memories')} from notes.", bold=True)
    if brought.turns:
        kept = counted(brought.kept, "memory", "memories")
        say(f"Logged {counted(brought.turns, 'turn')} from past sessions, which gave {kept}.", bold=True)
    say("`engram boot` shows the briefing." if brought.memories or brought.turns else "Nothing new to import.")
    if brought.redacted:
        say(redaction_notice(brought.redacted), fg="yellow")
    by_cause = defaultdict(list)
    for line in brought.skipped:
        by_cause[line.partition(": ")[2]].append(line)
    alike = [first + (f" ({len(rest):,} more like it.)" if rest else "") for first, *rest in by_cause.values()]
    for line in _first_of(alike):
        say(line, lead="Skipped ")
    for line in _first_of(brought.warnings):
        warn(line)
    for line in _first_of(brought.problems):
        warn(line, label="Not imported")


def show_habits(*, asks: bool) -> None:
    """Of every project, wherever set-up is run."""
    memory = open_for_change()
    for project in memory.projects():
        there = memory.acting_as(replace(memory.caller, project=ProjectRef(project.id)))
        if found := there.habits():
            say(f"\nWhat you keep asking for in {project.name}:\n", bold=True)
            if not go_through(there, found, asks=asks and can_ask()):
                return


def _import_notes(memory: Engram, notes: Notes, brought: Brought) -> None:
    """Into the project that they are about, wherever set-up is run."""
    if notes.folder and is_within(notes.folder, memory.settings.hooks.never_log):
        brought.skipped.append(f"{notes.path}: Its project is under the setting hooks.never_log.")
        return
    project = Projects(memory.settings.user.projects).of(notes.folder) if notes.folder else None
    imported = memory.acting_as(replace(memory.caller, project=project)).import_path(notes.path, embed=False)
    brought.memories += sum(result.action != Action.DUPLICATE for result in imported.results)
    brought.problems += imported.problems
    brought.skipped += imported.skipped
    brought.redacted += imported.redacted


def _import_transcript(memory: Engram, path: Path, brought: Brought) -> None:
    """Where set-up is run says nothing of a session that names no folder."""
    memory = memory if "project" in chosen() else memory.acting_as(replace(memory.caller, project=None))
    imported = memory.import_transcript(path, gate=False)
    brought.turns += imported.turns
    brought.problems += imported.problems
    brought.skipped += imported.skipped
    brought.warnings += imported.warnings
    brought.redacted += imported.redacted


def _with_progress(items: Sequence[T]) -> Iterable[T]:
    with progress_bar("Importing") as advance:
        for done, item in enumerate(items):
            advance(done, len(items))
            yield item
        advance(len(items), len(items))


def _first_of(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return lines[:_MOST_LISTED] + ([f"{more:,} more. --json lists them all."] if more > 0 else [])
