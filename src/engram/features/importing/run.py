"""One import, file by file. A file that fails is reported, and the others go on."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from engram.clients import is_project_memory
from engram.core import limits
from engram.core.checkouts import detect_project
from engram.core.checks import storable
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.kinds import Action
from engram.core.records import Draft, Imported, ImportedFile, combined
from engram.core.requests import Entry, FileImport, from_mapping
from engram.features.exporting.archive import is_archive
from engram.features.exporting.export import import_archive
from engram.features.importing import store as importing_store
from engram.features.importing.claims import Claim, Problem, Reading
from engram.features.importing.detect import JSON_SUFFIXES, MARKDOWN_SUFFIXES, Format, Found, Source, find_sources
from engram.features.importing.markdown import tell_twins_apart
from engram.features.importing.reader import read_source
from engram.features.importing.transcripts import chats
from engram.features.importing.transcripts.log import import_transcript
from engram.features.importing.transcripts.reading import transcript_format
from engram.features.schedule import curate
from engram.handle import Handle, Progress
from engram.language.secrets import redact
from engram.language.shape import canonical
from engram.memories import log

# From files to the drafts and log entries that an import stores.


@dataclass(frozen=True)
class FileDrafts:
    """Each draft with its place in the file. The last fields are those of `Imported`."""

    name: str
    drafts: list[tuple[str, Draft]]
    entries: list[Entry]
    problems: list[str]
    skipped: list[str]
    warnings: list[str]
    redacted: list[str]


def drafts_from(source: Source, reading: Reading, options: Mapping[str, Any]) -> FileDrafts:
    """What a claim says of itself outranks the caller's options, and those outrank what its file suggests."""
    name = storable(str(source.path))
    layers = (reading.defaults, {"namespace": source.namespace}, options)
    given = {key: value for layer in layers for key, value in layer.items() if value is not None}

    def place(claim: Claim) -> str:
        return f"{name}:{claim.first_line}" + (f"-{claim.last_line}" if claim.last_line > claim.first_line else "")

    def notices(found: list[Problem]) -> list[str]:
        return [f"{name}:{each.line}: {each.message}" for each in found]

    drafts = [(place(each), _draft({"source": place(each), **given, **each.fields})) for each in reading.claims]
    entries = [
        Entry(**each.fields, ref=place(each)[-limits.NAME_CHARS :], origin=given.get("origin"))
        for each in reading.turns
    ]
    said = map(notices, (reading.problems, reading.skipped, reading.warnings))
    return FileDrafts(name, drafts, entries, next(said), next(said), next(said), reading.redacted)


def _draft(fields: dict[str, Any]) -> Draft:
    if fields.get("kind") == "identity" and fields.get("scope") == "project":
        fields.setdefault("layer", "long")  # an invariant holds everywhere
    return from_mapping(Draft, fields)


# One import, file by file. A file that fails is reported, and the others go on.

# Two skills or handoffs may well share a name, so there it is only a wish for a key.
_NAMED_LOOSELY = (Format.SKILL, Format.HANDOFF)
# These repeat one another on purpose, or name what they are about.
_TWINS_ARE_REPEATS = (Format.INSTRUCTIONS, Format.DAILY_LOG, Format.LAYERS, Format.JSON)
_MAY_BE_CHATS = (Format.MARKDOWN, Format.AUTO_MEMORY, Format.OPENCLAW)
_STEP = 200
_NOTHING = Imported(results=[], forgotten=0, problems=[])


class ImportRun:
    def __init__(self, memory: Handle, options: Mapping[str, Any], *, dry_run: bool, embed: bool) -> None:
        from_mapping(Draft, {"text": "", **options})
        self._memory, self._options, self._dry_run, self._embed = memory, options, dry_run, embed
        self._have_turns: set[str | None] = set()

    def of(self, found: Found, progress: Progress | None = None) -> Imported:
        parts = [replace(_NOTHING, problems=found.problems, skipped=found.skipped)]
        sources = [_sniffed(source) for source in found.sources]
        held = [source for source in sources if source.format not in _READ_ELSEWHERE]
        _check_size(held)
        readings = {source: self._read(source) for source in held}
        for agent in {source.agent for source in readings}:
            theirs = (read for source, read in readings.items() if source.agent == agent and _may_have_twins(source))
            tell_twins_apart([claim for read in theirs if isinstance(read, Reading) for claim in read.claims])
        ends = [0, *accumulate(_steps_in(readings.get(source)) for source in sources)]
        for source, (done, end) in zip(sources, pairwise(ends), strict=True):
            try:
                with _reporting(progress, done, end, ends[-1]):
                    parts.append(self._import(source, readings.get(source), found.folder))
            except (InvalidInput, NotAllowed) as error:
                if done == 0 and not found.folder:
                    raise
                said = str(error) if str(source.path) in str(error) else f"{source.path}: {error}"
                parts.append(replace(_NOTHING, problems=[said]))
        if found.folder:
            parts += self._retire_deleted(found.folder, sources)
        if progress:
            progress(ends[-1], ends[-1])
        return replace(combined([*parts, *map(self._open_gate, self._have_turns)]), dry_run=self._dry_run)

    def _read(self, source: Source) -> Reading | InvalidInput:
        try:
            return read_source(source)
        except InvalidInput as error:
            return error

    def _import(self, source: Source, reading: Reading | InvalidInput | None, folder: Path | None) -> Imported:
        if isinstance(reading, InvalidInput):
            raise reading
        if reading is None:
            return self._whole(source)
        if _is_other_data(source, reading):
            cause = "".join(f" Line {each.line}: {each.message}" for each in reading.problems[:1])
            return replace(_NOTHING, skipped=[f"{source.path}: It holds no memories in a known form.{cause}"])
        memory, read = self._as(source.agent), drafts_from(source, reading, self._options)
        is_dated = all(draft.at for _, draft in read.drafts)
        file = FileImport(
            path=read.name,
            folder=os.path.join(folder, "") if folder and not is_dated else None,  # noqa: PTH118  (for the last slash)
            namespace=self._options.get("namespace") or source.namespace,
            is_whole=not (read.problems or reading.is_empty),
            keys_replace=source.format not in _NAMED_LOOSELY,
            dry_run=self._dry_run,
            written={
                claim.fields["text"]: claim.written
                for claim in reading.claims
                if claim.written and canonical(claim.written) != canonical(claim.fields["text"])
            },
        )
        stored = memory.run(importing_store.import_drafts, read.drafts, file, self._embed)
        new = sum(result.action != Action.DUPLICATE for result in stored.results)
        turns = self._log(memory, source, read)
        row = ImportedFile(path=read.name, format=source.format.value, new=new, known=len(stored.results) - new)
        said = replace(_NOTHING, problems=read.problems, skipped=read.skipped, warnings=read.warnings)
        return combined(
            [
                said,
                replace(stored, files=[replace(row, turns=turns, agent=source.agent)]),
                replace(_NOTHING, redacted=read.redacted),
            ]
        )

    def _log(self, memory: Handle, source: Source, read: FileDrafts) -> int:
        if not read.entries:
            return 0
        known = set(memory.run(importing_store.logged_events, [entry.event or "" for entry in read.entries]))
        if (new := [entry for entry in read.entries if entry.event not in known]) and not self._dry_run:
            for start in range(0, len(new), _STEP):
                time.sleep(importing_store.GAP_SECONDS if start else 0)
                memory.run(log.log, new[start : start + _STEP], self._embed)
            self._have_turns.add(source.agent)
        return len(new)

    def _transcript(self, source: Source) -> Imported:
        told = import_transcript(self._as(source.agent), source.path, dry_run=self._dry_run, gate=False)
        if told.turns and not self._dry_run:
            self._have_turns.add(source.agent)
        row = ImportedFile(path=told.path, format=f"{told.client} transcript", turns=told.turns)
        notices = {name: getattr(told, name) for name in ("problems", "skipped", "warnings", "redacted")}
        parts = [replace(_NOTHING, files=[row], **notices)]
        if told.client == chats.NAME:  # the first release took such a file for notes
            as_notes = FileImport(path=storable(str(source.path)), dry_run=self._dry_run)
            parts.append(self._as(source.agent).run(importing_store.import_drafts, [], as_notes, False))
        return combined(parts)

    def _archive(self, source: Source) -> Imported:
        told = import_archive(self._memory, source.path, embed=self._embed, dry_run=self._dry_run)
        new, turns = (told.added.get(table, 0) for table in ("memories", "turns"))
        known = told.rows.get("memories", 0) - new - told.forgotten
        row = ImportedFile(path=str(source.path), format=source.format.value, new=new, known=known, turns=turns)
        return replace(_NOTHING, files=[row], forgotten=told.forgotten, warnings=told.notices)

    def _whole(self, source: Source) -> Imported:
        if source.format is Format.ARCHIVE and not source.is_named:  # it sets its own trust, so it must be meant
            return replace(
                _NOTHING, skipped=[f"{source.path}: It is an export of a whole memory. Name it to import it."]
            )
        option = next((name for name, value in self._options.items() if value is not None), None)
        is_among_notes = not source.is_named and source.path.suffix.lower() in MARKDOWN_SUFFIXES
        if option and not is_among_notes:
            raise InvalidInput(f"{source.path} is read as it is, so {option} cannot apply to it. Import it without.")
        return self._transcript(source) if source.format is Format.TRANSCRIPT else self._archive(source)

    def _retire_deleted(self, folder: Path, sources: list[Source]) -> list[Imported]:
        parts, present = [], {redact(storable(str(source.path)))[0] for source in sources}
        for agent in {None, *(source.agent for source in sources)}:
            try:
                memory = self._as(agent)
                for known in memory.run(importing_store.imported_files, os.path.join(folder, "")):  # noqa: PTH118
                    if known.path not in present and _is_deleted(known.path):
                        file = replace(known, dry_run=self._dry_run)
                        parts.append(memory.run(importing_store.import_drafts, [], file, False))
            except (InvalidInput, NotAllowed) as error:
                parts.append(replace(_NOTHING, problems=[f"{folder}: {error}"]))
        return parts

    def _open_gate(self, agent: str | None) -> Imported:
        if "capture" in self._memory.settings.jobs.off:
            return _NOTHING
        curated = self._as(agent).run(curate, only=["capture"])
        faults = [f"The turns are logged, but still wait at the gate. {job.error}" for job in curated.failed]
        counts = curated.counts("capture")
        return replace(_NOTHING, captured=counts.get("memories kept", 0), warnings=faults)

    def _as(self, agent: str | None) -> Handle:
        return self._memory.acting_as(replace(self._memory.caller, agent=agent)) if agent else self._memory


_READ_ELSEWHERE = (Format.TRANSCRIPT, Format.ARCHIVE)


def _sniffed(source: Source) -> Source:
    """Transcripts and archives may be too large to hold, and have readers of their own."""
    may_be_any = source.format is Format.JSON or (source.is_named and source.path.is_file())
    if may_be_any and is_archive(source.path):
        return replace(source, format=Format.ARCHIVE)
    may_be_chat = source.format in _MAY_BE_CHATS and source.path.suffix.lower() in MARKDOWN_SUFFIXES
    client = transcript_format(source.path) if may_be_any or may_be_chat else None
    return replace(source, format=Format.TRANSCRIPT) if client and (may_be_chat or client != chats.NAME) else source


def _steps_in(reading: Reading | InvalidInput | None) -> int:
    """A file is one step of the progress, and a long one is several."""
    return max(len(reading.claims) // _STEP, 1) if isinstance(reading, Reading) else 1


@contextmanager
def _reporting(progress: Progress | None, start: int, end: int, total: int) -> Iterator[None]:
    def report(claims: int) -> None:
        if progress:
            progress(min(start + claims // _STEP, end - 1), total)

    report(0)
    token = importing_store.PROGRESS.set(report if end - start > 1 else None)
    try:
        yield
    finally:
        importing_store.PROGRESS.reset(token)


def _check_size(held: list[Source]) -> None:
    """These files are in memory together. One that is too large by itself is refused unread."""
    sizes = (source.path.stat().st_size for source in held if os.path.isfile(source.path))  # noqa: PTH113 (never raises)
    if sum(size for size in sizes if size <= limits.FILE_BYTES) > limits.IMPORT_BYTES:
        raise InvalidInput(
            f"The notes come to more than {limits.IMPORT_BYTES // limits.MB} MB. Import them a part at a time."
        )


def _may_have_twins(source: Source) -> bool:
    return source.format not in _TWINS_ARE_REPEATS


def _is_other_data(source: Source, reading: Reading) -> bool:
    """A folder may hold settings and other JSON. A broken file that is named like memories is still an error."""
    is_json = source.path.suffix.lower() in JSON_SUFFIXES
    return is_json and not (source.is_named or reading.claims or "mem" in source.name or source.name == "items.json")


def _is_deleted(path: str) -> bool:
    """Not if it merely cannot be reached."""
    try:
        Path(path).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def import_path(
    memory: Handle,
    /,
    path: str | os.PathLike[str],
    *,
    dry_run: bool = False,
    embed: bool = True,
    progress: Progress | None = None,
    **defaults: Any,
) -> Imported:
    """Import a file or a folder, whatever it holds. `defaults` are arguments of `remember` for every claim.

    `dry_run` reports what would happen and changes nothing. `progress` is told the steps done and their number:
    a step is a file, or a part of a long one.
    """
    there = _where_it_lies(memory, path, defaults)
    return ImportRun(there, defaults, dry_run=dry_run, embed=embed).of(find_sources(path), progress)


def import_file(
    memory: Handle,
    /,
    path: str | os.PathLike[str],
    *,
    embed: bool = True,
    **defaults: Any,
) -> Imported:
    """Like `import_path`, for this one file: what it includes with `@` is not read."""
    return ImportRun(_where_it_lies(memory, path, defaults), defaults, dry_run=False, embed=embed).of(
        find_sources(path, includes=False)
    )


def _where_it_lies(memory: Handle, path: str | os.PathLike[str], defaults: dict[str, Any]) -> Handle:
    """A project's files do not go global for being imported from outside it. A chosen caller is left as it is."""
    is_chosen = not (memory.detects_project and memory.owns_backend)
    is_path = isinstance(path, str | os.PathLike) and os.path.exists(path)  # noqa: PTH110
    if is_chosen or memory.caller.project or defaults.get("scope") or not is_path:
        return memory
    place = Path(path).absolute()
    if is_project_memory(place):
        raise InvalidInput(
            f"{path} holds the notes of one project, which cannot be told from here."
            " Import it from inside that project, or give --project or --scope global."
        )
    project = detect_project(place if place.is_dir() else place.parent, memory.settings.user.projects)
    return memory.acting_as(replace(memory.caller, project=project))
