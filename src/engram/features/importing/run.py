"""One import: a path gives sources, each source is read into claims, and those are stored, file by file."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from engram.clients import is_project_memory
from engram.core import limits
from engram.core.checkouts import detect_project
from engram.core.checks import storable
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.kinds import Action
from engram.core.records import Draft
from engram.core.requests import Entry, from_mapping
from engram.features.exporting.archive import is_archive
from engram.features.exporting.export import import_archive
from engram.features.importing import store
from engram.features.importing.claims import Claim, Reading, tell_twins_apart
from engram.features.importing.claude_mem import import_claude_mem, is_claude_mem
from engram.features.importing.detect import JSON_SUFFIXES, MARKDOWN_SUFFIXES, Format, Found, Source, find_sources
from engram.features.importing.histories.files import is_history
from engram.features.importing.histories.log import import_history
from engram.features.importing.reader import read_source
from engram.features.importing.reports import FileImport, Imported, ImportedFile, combined
from engram.features.importing.transcripts import chats
from engram.features.importing.transcripts.log import import_transcript, open_gate
from engram.features.importing.transcripts.reading import transcript_format
from engram.features.tree.job import sort_imported
from engram.handle import Handle, Progress
from engram.jobs import GAP_SECONDS
from engram.language.secrets import redact
from engram.language.shape import canonical
from engram.memories import log

# These may be too large to hold, or are taken whole or not at all, and have readers of their own.
_STREAMED = (Format.TRANSCRIPT, Format.ARCHIVE, Format.HISTORY, Format.CLAUDE_MEM)
# Two skills or handoffs may well share a name, so there it is only a wish for a key.
_NAMED_LOOSELY = (Format.SKILL, Format.HANDOFF)
# These repeat one another on purpose, or name what they are about.
_TWINS_ARE_REPEATS = (Format.INSTRUCTIONS, Format.DAILY_LOG, Format.LAYERS, Format.JSON)
_MAY_BE_CHATS = (Format.MARKDOWN, Format.AUTO_MEMORY, Format.OPENCLAW)
_EXPORTS = {Format.ARCHIVE: is_archive, Format.CLAUDE_MEM: is_claude_mem, Format.HISTORY: is_history}
_STEP = 200
"""So many claims are one step of the progress, and so many turns one write."""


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
    return _Import(_where_it_lies(memory, path, defaults), defaults, dry_run, embed).run(find_sources(path), progress)


def import_file(memory: Handle, /, path: str | os.PathLike[str], *, embed: bool = True, **defaults: Any) -> Imported:
    """Like `import_path`, for this one file: what it includes with `@` is not read."""
    there = _where_it_lies(memory, path, defaults)
    return _Import(there, defaults, dry_run=False, embed=embed).run(find_sources(path, includes=False), None)


class _Import:
    def __init__(self, memory: Handle, options: Mapping[str, Any], dry_run: bool, embed: bool) -> None:
        from_mapping(Draft, {"text": "", **options})  # names an unknown option
        self._options = {name: value for name, value in options.items() if value is not None}
        self._memory, self._dry_run, self._embed = memory, dry_run, embed
        self._have_turns: set[str | None] = set()

    def run(self, found: Found, progress: Progress | None) -> Imported:
        """In a folder, a file that fails is reported, and the others go on."""
        parts = [Imported(problems=found.problems, skipped=found.skipped, dry_run=self._dry_run)]
        sources = list(_within_limit(map(_sniffed, found.sources)))
        readings = _read_all([source for source in sources if source.format not in _STREAMED])
        ends = [0, *accumulate(_steps_in(readings.get(source)) for source in sources)]
        for source, (done, end) in zip(sources, pairwise(ends), strict=True):
            try:
                with _reporting(progress, done, end, ends[-1]):
                    if isinstance(reading := readings.get(source), InvalidInput):
                        raise reading
                    part = self._store(source, reading, found.folder) if reading else self._stream(source)
            except (InvalidInput, NotAllowed) as error:
                if done == 0 and found.folder in (None, source.path):
                    raise
                part = Imported(problems=[str(error) if str(source.path) in str(error) else f"{source.path}: {error}"])
            parts.append(part)
        if found.folder:
            parts += self._retire_deleted(found.folder, sources)
        if progress:
            progress(ends[-1], ends[-1])
        gates = (open_gate(self._as(agent)) for agent in self._have_turns)
        parts += [Imported(captured=kept, warnings=faults) for kept, faults in gates]
        agents = () if self._dry_run else {None, *(source.agent for source in sources)}
        return combined([*parts, *(Imported(warnings=self._as(agent).run(sort_imported)) for agent in agents)])

    def _store(self, source: Source, reading: Reading, folder: Path | None) -> Imported:
        """What a claim says of itself outranks the caller's options, and those outrank what its file suggests."""
        if _is_other_data(source, reading):
            cause = "".join(f" Line {each.line}: {each.message}" for each in reading.problems[:1])
            return Imported(skipped=[f"{source.path}: It holds no memories in a known form.{cause}"])
        name, given = storable(str(source.path)), reading.defaults | {"namespace": source.namespace} | self._options
        drafts = [(each.place(name), _draft(given | each.fields, each.place(name))) for each in reading.claims]
        reworded = ((each.text, each.written) for each in reading.claims if each.written)
        file = FileImport(
            path=name,
            folder=_with_slash(folder) if folder and not all(draft.at for _, draft in drafts) else None,
            namespace=given["namespace"],
            is_whole=not (reading.problems or reading.is_empty),
            keys_replace=source.format not in _NAMED_LOOSELY,
            dry_run=self._dry_run,
            written={text: written for text, written in reworded if canonical(written) != canonical(text)},
        )
        stored = self._as(source.agent).run(store.import_drafts, drafts, file, self._embed)
        new = sum(result.action != Action.DUPLICATE for result in stored.results)
        known, turns = len(stored.results) - new, self._log(source.agent, reading.turns, name)
        row = ImportedFile(path=name, format=source.format.value, new=new, known=known, turns=turns, agent=source.agent)
        notices: dict[str, Any] = {
            sort: [f"{name}:{each.line}: {each.message}" for each in getattr(reading, sort)]
            for sort in ("problems", "skipped", "warnings")
        }
        return combined([Imported(files=[row], redacted=reading.redacted, **notices), stored])

    def _log(self, agent: str | None, turns: list[Claim], file: str) -> int:
        """How many of the turns are new."""
        memory, origin = self._as(agent), self._options.get("origin")
        entries = [Entry(**each.fields, ref=each.place(file)[-limits.NAME_CHARS :], origin=origin) for each in turns]
        known = set(memory.run(store.logged_events, [each.event or "" for each in entries]) if entries else ())
        if (new := [each for each in entries if each.event not in known]) and not self._dry_run:
            for start in range(0, len(new), _STEP):
                time.sleep(GAP_SECONDS if start else 0)
                memory.run(log.log, new[start : start + _STEP], self._embed)
            self._have_turns.add(agent)
        return len(new)

    def _stream(self, source: Source) -> Imported:
        if source.format is Format.ARCHIVE and not source.is_named:  # it sets its own trust, so it must be meant
            return Imported(skipped=[f"{source.path}: It is an export of a whole memory. Name it to import it."])
        if source.format is Format.CLAUDE_MEM:
            return import_claude_mem(self._as(source.agent), source.path, self._options, self._dry_run, self._embed)
        is_among_notes = not source.is_named and source.path.suffix.lower() in MARKDOWN_SUFFIXES
        if (option := next(iter(self._options), None)) and not is_among_notes:
            raise InvalidInput(f"{source.path} is read as it is, so {option} cannot apply to it. Import it without.")
        if source.format is Format.HISTORY:
            return self._history(source)
        return self._transcript(source) if source.format is Format.TRANSCRIPT else self._archive(source)

    def _history(self, source: Source) -> Imported:
        told = import_history(self._as(source.agent), source.path, dry_run=self._dry_run)
        if told.files[0].turns and not self._dry_run:
            self._have_turns.add(source.agent)
        return told

    def _transcript(self, source: Source) -> Imported:
        told = import_transcript(self._as(source.agent), source.path, dry_run=self._dry_run, gate=False)
        if told.turns and not self._dry_run:
            self._have_turns.add(source.agent)
        row = ImportedFile(path=told.path, format=f"{told.client} transcript", turns=told.turns)
        notices = {name: getattr(told, name) for name in ("problems", "skipped", "warnings", "redacted")}
        parts = [Imported(files=[row], **notices)]
        if told.client == chats.NAME:  # it may have been imported as notes before
            parts.append(self._retire(source.agent, FileImport(path=storable(str(source.path)))))
        return combined(parts)

    def _archive(self, source: Source) -> Imported:
        told = import_archive(self._memory, source.path, embed=self._embed, dry_run=self._dry_run)
        new, turns = (told.added.get(table, 0) for table in ("memories", "turns"))
        known = told.rows.get("memories", 0) - new - told.forgotten
        row = ImportedFile(path=str(source.path), format=source.format.value, new=new, known=known, turns=turns)
        return Imported(files=[row], forgotten=told.forgotten, warnings=told.notices, redacted=told.redacted)

    def _retire_deleted(self, folder: Path, sources: list[Source]) -> Iterator[Imported]:
        present = {redact(storable(str(source.path)))[0] for source in sources}
        for agent in {None, *(source.agent for source in sources)}:
            try:
                for known in self._as(agent).run(store.imported_files, _with_slash(folder)):
                    if known.path not in present and _is_deleted(known.path):
                        yield self._retire(agent, known)
            except (InvalidInput, NotAllowed) as error:
                yield Imported(problems=[f"{folder}: {error}"])

    def _retire(self, agent: str | None, file: FileImport) -> Imported:
        """All that a file gave, by importing it with no claims."""
        return self._as(agent).run(store.import_drafts, [], replace(file, dry_run=self._dry_run), False)

    def _as(self, agent: str | None) -> Handle:
        return self._memory.acting_as(replace(self._memory.caller, agent=agent)) if agent else self._memory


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


def _sniffed(source: Source) -> Source:
    """Only its content tells a transcript or an export."""
    may_be_any = source.format is Format.JSON or (source.is_named and source.path.is_file())
    for format_, fits in _EXPORTS.items() if may_be_any else ():
        if fits(source.path):
            return replace(source, format=format_)
    may_be_chat = source.format in _MAY_BE_CHATS and source.path.suffix.lower() in MARKDOWN_SUFFIXES
    client = transcript_format(source.path) if may_be_any or may_be_chat else None
    return replace(source, format=Format.TRANSCRIPT) if client and (may_be_chat or client != chats.NAME) else source


def _within_limit(sources: Iterable[Source]) -> Iterator[Source]:
    """Refuses as soon as the notes are too large, since telling a note from a chat reads the whole file."""
    total = 0
    for source in sources:
        is_held_whole = source.format not in _STREAMED and os.path.isfile(source.path)  # noqa: PTH113 (never raises)
        size = source.path.stat().st_size if is_held_whole else 0
        total += size if size <= limits.FILE_BYTES else 0  # a larger one is refused unread
        if total > limits.IMPORT_BYTES:
            raise InvalidInput(
                f"The notes come to more than {limits.IMPORT_BYTES // limits.MB} MB. Import them a part at a time."
            )
        yield source


def _read_all(sources: list[Source]) -> dict[Source, Reading | InvalidInput]:
    """Before any is stored, since the same words may stand in two files and mean two things."""
    readings: dict[Source, Reading | InvalidInput] = {}
    by_agent: dict[str | None, list[Claim]] = {}
    for source in sources:
        try:
            readings[source] = reading = read_source(source)
        except InvalidInput as error:
            readings[source] = error
        else:
            by_agent.setdefault(source.agent, []).extend(() if source.format in _TWINS_ARE_REPEATS else reading.claims)
    for claims in by_agent.values():
        tell_twins_apart(claims)
    return readings


def _draft(fields: dict[str, Any], place: str) -> Draft:
    if fields.get("kind") == "identity" and fields.get("scope") == "project":
        fields.setdefault("layer", "long")  # an invariant holds everywhere
    return from_mapping(Draft, {"source": place} | fields)


def _steps_in(reading: Reading | InvalidInput | None) -> int:
    return max(len(reading.claims) // _STEP, 1) if isinstance(reading, Reading) else 1


@contextmanager
def _reporting(progress: Progress | None, start: int, end: int, total: int) -> Iterator[None]:
    def report(claims: int) -> None:
        if progress:
            progress(min(start + claims // _STEP, end - 1), total)

    report(0)
    token = store.PROGRESS.set(report if end - start > 1 else None)
    try:
        yield
    finally:
        store.PROGRESS.reset(token)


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


def _with_slash(folder: Path) -> str:
    return str(folder).rstrip(os.sep) + os.sep
