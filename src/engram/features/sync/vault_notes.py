"""Where a vault's notes go, how they and its journal read, and what an edit of a note changed."""

import re
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Any

from engram.core.caller import is_shared
from engram.core.errors import InvalidInput
from engram.core.fields import DETAILS, FIELDS, details_of
from engram.core.folder import file_stem
from engram.core.kinds import Link
from engram.core.records import Memory
from engram.core.skills import steps_of
from engram.features.sync.store import Deed
from engram.language.frontmatter import Note, frontmatter
from engram.language.shape import one_line
from engram.memories.markdown import LINKS, WIKI_LINK, as_body

HOMES = ("Global/", "Projects/", "Shared/")
_CHOICES = ("kind", "layer", "status")
_OURS = {"id", "title", *_CHOICES, "importance", "personal", *DETAILS, "context", "steps", "observed", *LINKS}
_RESERVED = re.compile(r'[<>:"/\\|?*#^\[\]\x00-\x1f]')
_LONGEST_NAME = 120


def home_of(memory: Memory, branch: Iterable[str] = ()) -> str:
    shared = ["Shared", *memory.namespace.split("/")[1:]] if is_shared(memory.namespace) else []
    scope = ["Projects", memory.project] if memory.project else ["Global"]
    return "/".join(map(_folder_name, [*shared, *scope, *branch]))


def _folder_name(name: str) -> str:
    """As people wrote it, where every system and Obsidian's links allow that."""
    plain = " ".join(_RESERVED.sub(" ", name).split()).strip(". ")
    first = plain.partition(".")[0].casefold()
    is_device = first.isascii() and first.isalnum() and file_stem(first) != first
    return plain if plain and len(plain.encode()) <= _LONGEST_NAME and not is_device else file_stem(name)


def note_text(memory: Memory, links: Iterable[tuple[Link, str]], zone: tzinfo, extra: str = "") -> str:
    """`links` lead to notes, by name. `extra` is the frontmatter that the user added."""
    said = {name: getattr(memory, name) for name in ("id", "title", *_CHOICES)} | details_of(memory)
    lines = [
        frontmatter(said | {"context": memory.context, "steps": steps_of(memory)}).removesuffix("\n---\n\n"),
        f"importance: {memory.importance:g}",
        f"personal: {str(memory.personal).lower()}",
        f"observed: {memory.observed_at.astimezone(zone).date()}",
    ]
    linked = sorted(links)
    for link in LINKS:
        if names := [f'  - "[[{name}]]"' for sort, name in linked if sort is link]:
            lines += [f"{link}:", *names]
    return "\n".join([*lines, *filter(None, [extra]), "---", "", as_body(memory.text), ""])


def journal_text(deeds: Iterable[Deed], names: Mapping[str, str], zone: tzinfo) -> str:
    """A memory is named by a link or an id, never quoted, so that forgetting has only those to remove."""
    lines = []
    for deed in deeds:
        subject = f"[[{names[deed.memory]}]]" if deed.memory in names else f"`{deed.memory}`"
        time = f"{deed.at.astimezone(zone):%H:%M}"
        lines.append(f"- {time} {deed.action.capitalize()}: {subject} ({one_line(deed.reason).rstrip('.')})\n")
    return "".join(lines)


def changes_in(edited: Note, written: Note, memory: Memory, shown_status: str) -> dict[str, Any]:
    """Arguments for `update`. Comparing with what was written, not with the memory, hides what writing loses."""
    if not edited.body:
        raise InvalidInput("the note has no text. Write some, or delete the file to drop the memory.")
    changes: dict[str, Any] = {} if edited.body == written.body else {"text": edited.body}
    for name in ("title", "kind", "layer", "importance", "personal", *DETAILS):
        if (edited.text(name) or name in DETAILS) and (value := _value(edited, name)) != _value(written, name):
            changes[name] = value
    if shown_status and (status := _value(edited, "status")) not in ("", shown_status):
        changes["status"] = status
    was, now = ({"context": each.text("context"), "steps": each.items("steps")} for each in (written, edited))
    if changed := {name: value for name, value in now.items() if value != was[name]}:
        changes["data"] = {
            name: value for name, value in (memory.data | changed).items() if value or name not in changed
        }
    return changes


def _value(note: Note, name: str) -> object:
    if not (text := note.text(name)) or name in _CHOICES:
        return text.lower()
    field = FIELDS[name]
    if isinstance(value := field.read(text), str) and field.sort in (bool, float):
        wanted = "true or false" if field.sort is bool else "a number from 0 to 1"
        raise note.error(name, f"{name} cannot be {text!r}. Use {wanted}.")
    return value


def extra_in(note: Note) -> str:
    return "\n".join([*(each.source for name, each in note.properties.items() if name not in _OURS), *note.comments])


def without_traces(text: str, traces: Iterable[str]) -> str:
    """Without the links to these notes and the mentions of these ids. A list's item that holds no other goes whole."""
    gone, kept = {each.casefold() for each in traces}, []
    mention = re.compile(rf"{WIKI_LINK.pattern}|`(\w+)`")
    for line in text.split("\n"):
        left = mention.sub(lambda found: "" if (found[1] or found[2]).casefold() in gone else found[0], line)
        if left == line or not re.fullmatch(r"""\s*- (?:["' ]*|\d\d:\d\d [\w ]+:  \(.*\))""", left):
            kept.append(left)
    return "\n".join(kept)
