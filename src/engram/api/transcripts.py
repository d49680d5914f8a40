"""Past sessions of coding clients, into the log and through the gate."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from engram.api.connection import DETECT, Connection, Progress
from engram.core.checkouts import UNPLACED
from engram.core.transcripts import ImportedTranscript

_BATCH = 200


class TranscriptMethods(Connection):
    def import_transcript(
        self,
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
        from engram.core.checkouts import worktree_of
        from engram.features.importing.transcripts.reading import Projects, Transcript
        from engram.memories.log import log_past

        transcript, counts = Transcript(Path(path), self.settings.hooks), Counter[str]()
        projects = Projects(self.settings.user.projects)
        for folder, turns in groupby(transcript.turns(progress), lambda turn: turn.folder):
            there = self
            if folder and self._project is DETECT:
                there = self.acting_as(replace(self.caller, project=projects.of(folder), worktree=worktree_of(folder)))
            elif self._project is DETECT and not self.caller.project:
                there = self.acting_as(replace(self.caller, project=UNPLACED))
            while batch := [turn.entry for turn in islice(turns, _BATCH)]:
                logged = there._run(log_past, batch, dry_run, counts["turns"] > 0)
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
        return self._through_the_gate(imported) if gate and imported.turns and not dry_run else imported

    def _through_the_gate(self, imported: ImportedTranscript) -> ImportedTranscript:
        from engram.features.jobs.table import curate

        if "capture" in self.settings.jobs.off:
            return imported
        curated = self._run(curate, ["capture"], False, False)
        counts = curated.counts("capture")
        faults = [f"The turns are logged, but still wait at the gate. {job.error}" for job in curated.failed]
        return replace(
            imported,
            kept=counts.get("memories kept", 0),
            warnings=imported.warnings + faults,
        )
