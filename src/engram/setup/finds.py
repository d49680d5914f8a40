"""The notes and transcripts that clients have gathered, and their import at the end of set-up."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from engram.clients.common.textfile import holds_notes
from engram.clients.protocol import Client, Notes
from engram.core.errors import InvalidInput
from engram.core.kinds import Action
from engram.core.plain_files import is_within, repository_of
from engram.features.importing.transcripts.reading import Projects

if TYPE_CHECKING:
    from engram.api import Engram


@dataclass(frozen=True)
class Finds:
    notes: list[Notes]
    transcripts: list[Path]

    def __bool__(self) -> bool:
        return bool(self.notes or self.transcripts)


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


def finds_of(client: Client, here: Path | None) -> Finds:
    """`here` is the current folder. If it is in a repository, that one's instruction files are included."""
    top = repository_of(str(here)) if here else ""
    ours = client.instructions if client.instructions.stem == "engram" else None
    notes = client.notes(Path(top) if top else None)
    return Finds(
        [each for each in notes if each.path != ours and (os.path.isdir(each.path) or holds_notes(each.path))],
        client.transcript_files(),
    )


def together(finds: list[Finds]) -> Finds:
    """Each file once. Transcripts go oldest first, so that what was said later replaces what was said before."""
    notes = {os.path.realpath(notes.path): notes for each in finds for notes in each.notes}
    return Finds(list(notes.values()), sorted({path for each in finds for path in each.transcripts}, key=_changed_at))


def bring_in(memory: Engram, finds: Finds, progress: Callable[[int, int], None], *, into_project: bool) -> Brought:
    """Notes come first, so that the gate knows what is already written down. One bad file does not stop the rest.

    Where set-up is run says nothing of a session that names no folder, unless the user chose the project.
    """
    from engram.features.tree.job import sort_imported

    brought, found = Brought(), list[Notes | Path]([*finds.notes, *finds.transcripts])
    for_sessions = memory if into_project else memory.acting_as(replace(memory.caller, project=None))
    for done, each in enumerate(found):
        progress(done, len(found))
        try:
            if isinstance(each, Notes):
                _import_notes(memory, each, brought)
            else:
                _import_transcript(for_sessions, each, brought)
        except InvalidInput as error:
            brought.problems.append(str(error))
    progress(len(found), len(found))
    if brought.turns and "capture" not in memory.settings.jobs.off:  # once, since habits show only across sessions
        curated = memory.curate(only=["capture"])
        brought.kept = curated.counts("capture").get("memories kept", 0)
        brought.warnings += [f"The turns are logged, but still wait at the gate. {job.error}" for job in curated.failed]
        brought.warnings += memory.run(sort_imported)
    return replace(brought, redacted=sorted(set(brought.redacted)), warnings=list(dict.fromkeys(brought.warnings)))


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
    imported = memory.import_transcript(path, gate=False)
    brought.turns += imported.turns
    brought.problems += imported.problems
    brought.skipped += imported.skipped
    brought.warnings += imported.warnings
    brought.redacted += imported.redacted


def _changed_at(path: Path) -> tuple[float, Path]:
    try:
        return path.stat().st_mtime, path
    except OSError:
        return 0, path
