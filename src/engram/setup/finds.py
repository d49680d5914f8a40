"""The notes and transcripts that a client has gathered."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from engram.core.decode import read_text
from engram.core.errors import InvalidInput
from engram.features.importing.transcripts.records import records_in, string_in
from engram.language.frame import without_instruction_block
from engram.setup.clients import Client

_TRANSCRIPTS = {
    "claude": ("projects/*/*.jsonl",),
    "codex": tuple(
        f"{folder}/**/rollout-*.{ending}"
        for folder in ("sessions", "archived_sessions")
        for ending in ("jsonl", "jsonl.zst", "json")
    ),
    "gemini": ("tmp/*/chats/session-*.jsonl", "tmp/*/chats/session-*.json"),
}
_GLOBAL_NOTES = {
    "claude": ("rules/*.md",),
    "codex": ("memories/MEMORY.md",),
    "opencode": ("AGENTS.md",),
    "cursor": ("rules/*.mdc",),
}
_PROJECT_NOTES = {
    "claude": ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/*.md", "AGENTS.md"),
    "codex": ("AGENTS.md",),
    "gemini": ("GEMINI.md",),
    "cursor": (".cursorrules", ".cursor/rules/*.mdc"),
    "opencode": ("AGENTS.md",),
    "copilot": (".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md"),
}
_FIRST_RECORDS = 20


@dataclass(frozen=True)
class Notes:
    path: Path
    folder: str | None = None
    """The working folder that they are about. None if they hold everywhere."""


@dataclass(frozen=True)
class Finds:
    notes: list[Notes]
    transcripts: list[Path]

    def __bool__(self) -> bool:
        return bool(self.notes or self.transcripts)


def finds_of(client: Client, here: Path | None) -> Finds:
    """`here` is the current folder. If it is in a repository, that one's instruction files are included."""
    top = next((each for each in (here, *here.parents) if os.path.lexists(each / ".git")), None) if here else None
    return Finds(list(_notes(client, top)), _matching(client.folder, _TRANSCRIPTS.get(client.name, ())))


def together(finds: list[Finds]) -> Finds:
    """Each file once. Transcripts go oldest first, so that what was said later replaces what was said before."""
    notes = {os.path.realpath(notes.path): notes for each in finds for notes in each.notes}
    return Finds(list(notes.values()), sorted({path for each in finds for path in each.transcripts}, key=_changed_at))


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:  # the client has just cleaned it up
        return 0


def _notes(client: Client, top: Path | None) -> Iterator[Notes]:
    if client.name == "openclaw":
        workspace = client.instructions.parent
        yield from [Notes(workspace)] if any(map(_holds_notes, _matching(workspace, ("*.md",)))) else []
        return
    own = [client.instructions, *_matching(client.folder, _GLOBAL_NOTES.get(client.name, ()))]
    is_ours = client.instructions.stem == "engram"
    yield from (Notes(path) for path in own if _holds_notes(path) and not (is_ours and path == client.instructions))
    pattern = {"claude": ("projects/*/memory/*.md",), "gemini": ("tmp/*/memory/*.md",)}.get(client.name, ())
    for memory in dict.fromkeys(path.parent for path in _matching(client.folder, pattern)):
        yield Notes(memory, _working_folder(client, memory.parent, top))
    if top:
        in_project = _matching(top, _PROJECT_NOTES.get(client.name, ()))
        yield from (Notes(path, str(top)) for path in in_project if _holds_notes(path))


def _working_folder(client: Client, project: Path, top: Path | None) -> str:
    """Claude Code names a project's folder after its path, in a way that cannot be reversed."""
    if client.name == "gemini":
        return _text(project / ".project_root").strip() or project.name
    known = _folders_named(client, project)
    spelled = (each for each in (str(top), *known) if re.sub(r"[^A-Za-z0-9]", "-", each) == project.name)
    return next(spelled, project.name.strip("-"))


def _folders_named(client: Client, project: Path) -> Iterator[str]:
    """In the client's list of projects, or else in a transcript, which it deletes after a month."""
    try:
        listed = json.loads(_text(client.servers) if client.servers else "")["projects"]
        yield from (each for each in listed if isinstance(each, str))
    except (ValueError, LookupError, TypeError):
        pass
    for path in _matching(project, ("*.jsonl",))[:_FIRST_RECORDS]:
        with suppress(InvalidInput):
            records = islice(records_in(path, lambda *_: None), _FIRST_RECORDS)
            yield next(filter(None, (string_in(record.get("cwd")) for _, record in records)), "")


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    try:
        return sorted(path for pattern in patterns for path in folder.glob(pattern) if size_of(path))
    except OSError:
        return []


def _holds_notes(path: Path) -> bool:
    """A file that cannot be read counts, so that the import says what is wrong with it."""
    try:
        return bool(size_of(path) and without_instruction_block(read_text(path)).strip())
    except InvalidInput:
        return True


def _text(path: Path) -> str:
    try:
        return read_text(path)
    except InvalidInput:
        return ""


def _changed_at(path: Path) -> tuple[float, Path]:
    try:
        return path.stat().st_mtime, path
    except OSError:
        return 0, path
