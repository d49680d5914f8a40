"""Picks the reader for a file."""

import hashlib
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from engram.clients import instruction_names
from engram.core.decode import read_text
from engram.core.errors import InvalidInput
from engram.core.handoffs import KEY_PREFIX
from engram.core.kinds import Kind
from engram.features.importing.claims import Claim, LineCounter, Problem, Reading, date_in_name, read_date
from engram.features.importing.detect import MARKDOWN_SUFFIXES, Format, Source, find_sources
from engram.features.importing.jsonl import read_jsonl
from engram.features.importing.markdown import cleaned, read_markdown, read_note
from engram.features.importing.workspaces import layer_of, read_layer_file
from engram.language.shape import make_key

# What the files of an OpenClaw workspace mean: each one's part, its daily logs and its handoff.

_PARTS: dict[str, dict[str, Any]] = {
    "soul.md": {"kind": "identity"},
    "identity.md": {"kind": "identity"},
    "security.md": {"kind": "feedback", "importance": 0.9},
    "user.md": {"kind": "person"},
    # A workspace loads these two in its main session only, never in a group chat.
    "memory.md": {"personal": True},
    "friction-log.md": {"kind": "feedback", "personal": True},
}
_FOLDER_KINDS = {"people": "person", "customers": "person", "decisions": "decision", "procedures": "skill"}
_RULE_HEADING = re.compile(r"(?i)\bbehaviou?r(?:al)?\b|\bagent patterns\b")
_LASTING = (Kind.DECISION, Kind.FEEDBACK, Kind.PREFERENCE, Kind.PERSON)
_PENDING = (Kind.TASK, Kind.BLOCKER)
_RECENT_LOGS = 2
_TICKED = re.compile(r"^\[([ xX])\]\s++")
_TIME = re.compile(r"\b([01]?\d|2[0-3]):([0-5]\d)\b\s*+([ap]m\b)?", re.IGNORECASE)
_STATE = re.compile(r"(?i)\b(?:state|status|summary|tl;dr|where)\b")
_DAY_IN_TITLE = re.compile(r"\s*+# .{0,200}?(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d)?)")
_LONGEST_HANDOFF = 4000
# Further down, a state is that of some earlier work.
_OPENING_CLAIMS = 5


def read_workspace_file(path: Path, workspace: Path, text: str, subject: str) -> Reading:
    folders = [part.lower() for part in path.relative_to(workspace).parts[:-1]]
    kind = next((_FOLDER_KINDS[folder] for folder in folders if folder in _FOLDER_KINDS), None)
    reading = read_note(text, subject) if kind == "skill" else read_markdown(text, subject)
    told = {} if folders else _PARTS.get(path.name.lower(), {})
    reading.defaults = told | ({"kind": kind} if kind else {}) | ({"personal": True} if "life" in folders else {})
    for claim in reading.claims:
        if told.get("kind") in ("identity", "feedback") and claim.fields.get("kind") in ("skill", "preference"):
            del claim.fields["kind"]  # the file's part says more than the shape of a passage
        elif "kind" not in reading.defaults and _RULE_HEADING.search(claim.context):
            claim.fields.setdefault("kind", "feedback")
        elif kind == "person" and subject and subject.lower() not in claim.fields["text"].lower():
            claim.fields["text"] = f"{subject}: {claim.fields['text']}"
    return reading


def read_daily_log(path: Path, text: str) -> Reading:
    """Every passage is a turn. Those under a heading that says they last are memories as well."""
    day = (date_in_name(path.stem) or "")[:10]
    reading, is_recent, seen = read_markdown(text), _is_recent(path, day), Counter[str]()
    passages, reading.claims = reading.claims, []
    for claim in passages:
        at, kind = f"{day}T{_time_in(claim.context)}", claim.fields.get("kind")
        heading = f"## {claim.context}\n\n" if claim.context else ""
        why = f"\nWhy: {claim.fields['why']}" if "why" in claim.fields else ""
        said = heading + claim.fields["text"] + why
        # By the words as written, so that a turn is known however they are read.
        name = (
            heading + _TICKED.sub(lambda box: "Done: " * (box[1] != " "), claim.written or claim.fields["text"]) + why
        )
        seen[name] += 1
        event = hashlib.sha256(f"{day}\n{seen[name]}\n{name}".encode()).hexdigest()[:32]
        turn = {"text": said, "session": f"daily/{day}", "role": "assistant", "at": at, "event": f"daily:{event}"}
        reading.turns.append(Claim(turn, claim.first_line, claim.last_line))
        if kind in _LASTING or (kind in _PENDING and is_recent):
            reading.claims.append(replace(claim, fields=claim.fields | {"at": at}))
        elif kind in _PENDING:
            reading.skipped.append(Problem(claim.first_line, "Later logs follow, so this to-do is in the log only."))
    reading.defaults = {"personal": True}
    return reading


def read_handoff(path: Path, text: str) -> Reading:
    """One handoff. A long one is a manual too, which has to outlast being picked up: only its state is the handoff."""
    reading = read_note(text) if len(text) <= _LONGEST_HANDOFF else read_markdown(text)
    stating = [claim for claim in reading.claims[:_OPENING_CLAIMS] if _STATE.search(claim.context.rpartition(" > ")[2])]
    for claim in (stating or reading.claims)[:1]:
        claim.fields |= {"kind": "handoff", "key": KEY_PREFIX + make_key(path.parent.name)}
        if written := _DAY_IN_TITLE.match(text):
            with suppress(InvalidInput):  # then it is no date, and stays in the text
                claim.fields.setdefault("at", read_date(written[1]))
    return reading


def _time_in(heading: str) -> str:
    if not (found := _TIME.search(heading)):
        return "00:00"
    hour = int(found[1]) % 12 + 12 * (found[3].lower() == "pm") if found[3] else int(found[1])
    return f"{hour:02}:{found[2]}"


def _is_recent(path: Path, day: str) -> bool:
    """Whether it is one of the logs that the workspace's agent would read on waking."""
    later = set()
    for other in path.parent.glob("*.[mM][dD]"):
        with suppress(InvalidInput):
            if (its := (date_in_name(other.stem) or "")[:10]) > day:
                later.add(its)
    return len(later) < _RECENT_LOGS


# Picks the reader for a file.

_JSON_START = re.compile(r"""\s*+(?:\[\s*+)?\{\s*+["']""")
_INDEX_LINE = re.compile(r"(?m)^[ \t]*+[-*+] ++\[(?:\\.|[^\[\]\n])*+\]\((?:\./)?([^()/\n]+\.(?i:md))\)[ \t:–—-]*+(.*)$")
# Names that say what a file is, not what it is about.
_PLAIN_NAME = re.compile(
    r"(?i)notes?|memor(?:y|ies)|soul|identity|user|security|tools|friction-log|untitled|[a-z]|[\d\W_]+"
)
_FOLDER_NOTE = re.compile(r"(?i)index|readme|summary|items")


def read_file(path: Path) -> Reading:
    return read_source(find_sources(path, includes=False).sources[0])


def read_source(source: Source) -> Reading:
    path, text = source.path, read_text(source.path)
    if not text.strip():
        return Reading(skipped=[Problem(1, "The file is empty.")], is_empty=True)
    if source.format is Format.JSON or (path.suffix.lower() not in MARKDOWN_SUFFIXES and _JSON_START.match(text)):
        is_about_folder = source.workspace and _FOLDER_NOTE.fullmatch(path.stem)
        return read_jsonl(text, _subject(path) if is_about_folder else "")
    if source.format is Format.LAYERS and (layer := layer_of(path)):
        return read_layer_file(path, text, layer)
    readers = {
        Format.INSTRUCTIONS: _instructions,
        Format.RULES: lambda _, text: read_markdown(text),
        Format.SKILL: _skill,
        Format.HANDOFF: read_handoff,
        Format.DAILY_LOG: read_daily_log,
    }
    return readers[source.format](path, text) if source.format in readers else _notes(source, text)


def _instructions(path: Path, text: str) -> Reading:
    """A file in a subfolder of a repository holds for that subfolder."""
    root = next((folder for folder in path.parents if (folder / ".git").exists()), path.parent)
    below = path.parent.relative_to(root).as_posix()
    is_local = f"{path.name.lower().partition('.')[0]}.md" in instruction_names() and not below.startswith(".")
    reading = read_markdown(text, f"In {below}/" if is_local else "")
    reading.defaults = {"personal": True} if ".local." in path.name.lower() else {}
    return reading


def _skill(path: Path, text: str) -> Reading:
    """SKILL.md is the skill, whole. Each page beside it is one reference."""
    if path.name.lower() != "skill.md":
        skill = next(folder for folder in path.parents if folder.parent.name.lower() == "skills")
        reading = read_note(text, f"Skill {skill.name} > {path.stem}")
        reading.defaults = {"kind": "reference"}
        return reading
    reading = read_note(text)
    for claim in reading.claims:
        entries = claim.fields.get("data", {}).get("frontmatter", {})
        name, when = (" ".join(str(entries.get(each, "")).split()) for each in ("name", "description"))
        told = {"key": name or path.parent.name, "trigger": when or None}
        claim.fields = told | claim.fields | {"kind": "skill"}
    return reading


def _notes(source: Source, text: str) -> Reading:
    path = source.path
    indexed: list[Problem] = []
    if source.name == "memory.md":
        text, indexed = _without_index(path, text)
    if source.workspace:
        reading = read_workspace_file(path, source.workspace, text, _subject(path))
    else:
        reading = read_markdown(text, _subject(path))
    reading.skipped += indexed
    if (
        source.name != "memory.md"
        and reading.claims
        and "key" not in reading.claims[0].fields
        and (hook := _index_hook(path))
    ):
        context = reading.claims[0].context
        if hook.lower() not in context.lower():
            reading.claims[0].fields.setdefault("data", {})["context"] = " > ".join(filter(None, [context, hook]))
    try:
        reading.defaults["at"] = date_in_name(path.stem)
    except InvalidInput as error:
        reading.warnings.append(Problem(1, f"{error} The memories are dated today."))
    return reading


def _without_index(path: Path, text: str) -> tuple[str, list[Problem]]:
    """A line that lists a note beside the index goes with that note."""
    listed, lines = [], LineCounter(text)

    def blanked(line: re.Match[str]) -> str:
        if not (path.parent / unquote(line[1]).replace("/", "").replace("\0", "")[:200]).is_file():
            return line[0]
        listed.append(Problem(lines.line_at(line.start()), "It lists a note, and goes with that note."))
        return ""

    return _INDEX_LINE.sub(blanked, text), listed


def _index_hook(path: Path) -> str:
    """What the index beside a note says of it."""
    for index in (path.with_name(name) for name in ("MEMORY.md", "memory.md", "Memory.md")):
        with suppress(InvalidInput):  # reported when the index itself is read
            if index.is_file() and not index.is_symlink():
                return "; ".join(_hooks(read_text(index)).get(path.name.lower(), []))
    return ""


@lru_cache(maxsize=1)  # every note of a folder asks for the same index
def _hooks(index: str) -> dict[str, list[str]]:
    hooks: dict[str, list[str]] = {}
    for line in _INDEX_LINE.finditer(cleaned(index)[0]):
        hooks.setdefault(unquote(line[1]).lower(), []).append(line[2].strip())
    return hooks


def _subject(path: Path) -> str:
    """In a folder of notes, a file's name is often its only title."""
    name = path.parent.name if _FOLDER_NOTE.fullmatch(path.stem) else path.stem
    return "" if _PLAIN_NAME.fullmatch(name) else name.encode(errors="replace").decode().replace("_", " ")
