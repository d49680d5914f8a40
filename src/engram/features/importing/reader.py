"""Picks the reader for a file, and adds what its name and its neighbours say about it."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from engram.clients import instruction_names
from engram.core.decode import read_text
from engram.core.errors import InvalidInput
from engram.features.importing.claims import LineCounter, Problem, Reading
from engram.features.importing.dates import date_in_name
from engram.features.importing.detect import MARKDOWN_SUFFIXES, Format, Source, find_sources
from engram.features.importing.dot_memory import layer_of, read_layer_file
from engram.features.importing.jsonl import read_jsonl
from engram.features.importing.markdown import cleaned, read_markdown, read_whole
from engram.features.importing.openclaw import read_daily_log, read_handoff, read_workspace_file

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
        reading = read_whole(text, f"Skill {skill.name} > {path.stem}")
        reading.defaults = {"kind": "reference"}
        return reading
    reading = read_whole(text)
    for claim in reading.claims:
        entries = claim.fields.get("data", {}).get("frontmatter", {})
        name, when = (" ".join(str(entries.get(each, "")).split()) for each in ("name", "description"))
        told = {"key": name or path.parent.name, "trigger": when or None}
        claim.fields = told | claim.fields | {"kind": "skill"}
    return reading


def _notes(source: Source, text: str) -> Reading:
    path = source.path
    text, indexed = _without_index(path, text) if source.name == "memory.md" else (text, [])
    if source.workspace:
        reading = read_workspace_file(path, source.workspace, text, _subject(path))
    else:
        reading = read_markdown(text, _subject(path))
    reading.skipped += indexed
    for first in reading.claims[:1] if source.name != "memory.md" else ():
        if "key" not in first.fields and (hook := _index_hook(path)).lower() not in first.context.lower():
            first.add_data(context=" > ".join(filter(None, [first.context, hook])))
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
