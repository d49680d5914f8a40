"""The export of claude-mem: its observations and summaries become memories of the agent's, each in its project."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from engram.clients.common.json_values import Record, name_in, string_in
from engram.core import limits
from engram.core.caller import ProjectRef
from engram.core.checkouts import UNPLACED
from engram.core.checks import storable
from engram.core.decode import read_text, without_terminal_codes
from engram.core.kinds import Action, Kind, Origin, Scope
from engram.core.records import Draft
from engram.core.requests import from_mapping
from engram.features.importing.histories.files import Damaged, opening
from engram.features.importing.reports import FileImport, Imported, ImportedFile, combined
from engram.features.importing.store import check_drafts, import_drafts
from engram.features.importing.transcripts.reading import moment_in
from engram.features.projects.projects import list_projects
from engram.handle import Handle
from engram.language.secrets import redact
from engram.language.shape import clip, counted, one_line

NAME = "claude-mem"
_TELLTALES = (
    ("{", ('"exportedAtEpoch"', '"totalObservations"')),
    ("{", ('"exportedAtEpoch"', '"memory_session_id"')),
    ("[", ('"memory_session_id"', '"narrative"', '"created_at_epoch"')),
)
_KINDS = {"decision": Kind.DECISION} | dict.fromkeys(["discovery", "security_alert", "security_note"], Kind.FACT)
_SUMMARY = {"request": "Asked", "learned": "Learned", "completed": "Done", "notes": "Notes"}
_LISTS = ("concepts", "files_read", "files_modified", "files_edited")
_REMEDY = "Export it again."
_BATCH = 500
Drafts = list[tuple[str, Draft]]


def is_claude_mem(path: Path) -> bool:
    """Its export, or a bare list of observations as its API gives one."""
    start = opening(path)
    return any(start.startswith(mark) and all(name in start for name in names) for mark, names in _TELLTALES)


def import_claude_mem(memory: Handle, path: Path, options: Mapping[str, Any], dry_run: bool, embed: bool) -> Imported:
    """Each export holds what one search found, so what a later one lacks is not retired."""
    export, file = _document(path), FileImport(path=NAME, is_whole=False, dry_run=dry_run)
    by_project: dict[str, Drafts] = defaultdict(list)
    for project, place, fields in sorted(_entries(export, path), key=lambda each: each[2]["at"]):
        origin = Origin.parse(options.get("origin", Origin.AGENT)).capped_at(Origin.AGENT)
        by_project[project].append((place, from_mapping(Draft, {**fields, **options, "origin": origin})))
    known = {each.name for each in memory.run(list_projects)}
    homes = {name: _home(memory, name) for name in by_project}
    batches = [
        (homes[name], its[start : start + _BATCH])
        for name, its in by_project.items()
        for start in range(0, len(its), _BATCH)
    ]
    for home, drafts in batches:
        home.run(check_drafts, drafts)
    stored = combined([home.run(import_drafts, drafts, file, embed) for home, drafts in batches])
    new = sum(result.action != Action.DUPLICATE for result in stored.results)
    row = ImportedFile(path=storable(str(path)), format=NAME, new=new, known=len(stored.results) - new)
    told = Imported(files=[row])
    if unknown := sorted(name for name, home in homes.items() if home is not memory and name not in known):
        told.warnings.append(
            f"These projects are new to Engram, and known only by name: {', '.join(unknown)}."
            " Once you have worked in one, join it to its checkout with `engram project merge`."
        )
    if isinstance(prompts := export.get("prompts"), list) and prompts:
        told.skipped.append(f"{path}: {counted(len(prompts), 'prompt')}. Import the client's transcripts for those.")
    return combined([told, stored])


def _home(memory: Handle, name: str) -> Handle:
    """claude-mem knows a project only by the name of its folder."""
    here = memory.caller.project
    if here and (here.name == name or not memory.detects_project):
        return memory
    return memory.acting_as(replace(memory.caller, project=ProjectRef(name), worktree=None))


def _document(path: Path) -> Record:
    text = read_text(path)
    try:
        found = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise Damaged(f"{path}:{error.lineno}", f"The JSON is cut off or broken ({error.msg})", _REMEDY) from None
    except (ValueError, RecursionError):
        raise Damaged(path, "The JSON is nested too deeply, or a number is too long", _REMEDY) from None
    return found if isinstance(found, dict) else {"observations": found, "summaries": []}


def _entries(export: Record, path: Path) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each with its project, and its place for messages."""
    for name, read in (("observations", _observation), ("summaries", _summary)):
        if not isinstance(rows := export.get(name), list):
            raise Damaged(path, f'It has no list "{name}"', _REMEDY)
        for number, row in enumerate(rows, 1):
            place = f"{path}: Entry {number} of the {name}"
            if not isinstance(row, dict):
                raise Damaged(place, "It is not a JSON object", _REMEDY)
            if not (at := moment_in(row.get("created_at_epoch")) or moment_in(row.get("created_at"))):
                raise Damaged(place, "It has no date that can be read", _REMEDY)
            fields = read(row)
            fields |= {each: without_terminal_codes(fields[each]) for each in ("text", "title")}
            if redact(fields["text"])[0].strip():
                title = clip(one_line(redact(fields.pop("title"))[0]), limits.NAME_CHARS) or None
                data = {each: listed for each in _LISTS if (listed := _listed(row.get(each)))}
                source = f"{NAME}:{row['id'] if type(row.get('id')) is int else number}"
                common = {"title": title, "at": at, "source": source, "scope": Scope.PROJECT, "data": data}
                yield _project_of(row), place, fields | common


def _observation(row: Record) -> dict[str, Any]:
    """Work that was done is an event, unless it found a trap."""
    title, facts = string_in(row.get("title")), "\n".join(f"- {each}" for each in _listed(row.get("facts")))
    story = string_in(row.get("narrative")) or string_in(row.get("text")) or string_in(row.get("subtitle"))
    usual = Kind.FACT if "gotcha" in _listed(row.get("concepts")) else Kind.EVENT
    text = "\n\n".join(filter(None, [story.strip(), facts])) or title
    return {"text": text, "title": title, "kind": _KINDS.get(name_in(row.get("type")), usual)}


def _summary(row: Record) -> dict[str, Any]:
    """Its next steps are long past."""
    said = (f"{label}: {text}" for name, label in _SUMMARY.items() if (text := string_in(row.get(name)).strip()))
    return {"text": "\n".join(said), "title": string_in(row.get("request")), "kind": Kind.EVENT}


def _listed(value: object) -> list[str]:
    """A list is JSON inside a string, as its database has it."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return [text for each in (value if isinstance(value, list) else [value]) if (text := string_in(each).strip())]


def _project_of(row: Record) -> str:
    """A worktree is named PROJECT/WORKTREE."""
    written = PureWindowsPath(storable(name_in(row.get("merged_into_project")) or name_in(row.get("project"))))
    name = (written.name if written.anchor else "".join(written.parts[:1])).strip()
    return name if name not in ("", "unknown-project") else UNPLACED.name
