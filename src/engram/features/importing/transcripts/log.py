"""Past sessions of coding clients, into the log and through the gate."""

import os
from collections import Counter
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from engram.core.checkouts import UNPLACED, worktree_of
from engram.features.importing.transcripts.past import ImportedTranscript, log_past
from engram.features.importing.transcripts.reading import Projects, Transcript
from engram.features.schedule import curate
from engram.handle import Handle, Progress

_BATCH = 200


def import_transcript(
    memory: Handle,
    path: str | os.PathLike[str],
    *,
    dry_run: bool = False,
    gate: bool = True,
    progress: Progress | None = None,
) -> ImportedTranscript:
    """Log what is new in a coding client's transcript, then open the gate.

    Turns go to the project that the client was working in, unless this `Engram` was given one.
    Without `gate`, they wait for the next `curate`. `progress` gets the bytes read and the file's size.
    """
    transcript, counts = Transcript(Path(path), memory.settings.hooks), Counter[str]()
    projects = Projects(memory.settings.user.projects)
    for folder, turns in groupby(transcript.turns(progress), lambda turn: turn.folder):
        there = memory
        if folder and memory.detects_project:
            there = memory.acting_as(replace(memory.caller, project=projects.of(folder), worktree=worktree_of(folder)))
        elif memory.detects_project and not memory.caller.project:
            there = memory.acting_as(replace(memory.caller, project=UNPLACED))
        while batch := [turn.entry for turn in islice(turns, _BATCH)]:
            logged = there.run(log_past, batch, dry_run, counts["turns"] > 0)
            counts.update(turns=logged.turns, known=logged.known, hooked=logged.hooked)
    imported = ImportedTranscript(
        path=str(path),
        client=transcript.client,
        turns=counts["turns"],
        known=counts["known"],
        hooked=counts["hooked"],
        problems=transcript.problems,
        skipped=transcript.skipped,
        warnings=transcript.warnings,
        redacted=sorted(transcript.redacted),
    )
    if not gate or dry_run or not imported.turns:
        return imported
    kept, faults = open_gate(memory)
    return replace(imported, kept=kept, warnings=imported.warnings + faults)


def open_gate(memory: Handle) -> tuple[int, list[str]]:
    """How many memories were made of the new turns, and what went wrong."""
    if "capture" in memory.settings.jobs.off:
        return 0, []
    curated = memory.run(curate, only=["capture"])
    faults = [f"The turns are logged, but still wait at the gate. {job.error}" for job in curated.failed]
    return curated.counts("capture").get("memories kept", 0), faults
