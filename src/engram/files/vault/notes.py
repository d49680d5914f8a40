"""The text of a vault's notes and of its journal, and what an edit of a note changed."""

import re
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Any

from engram.domain.copies import Deed
from engram.domain.errors import InvalidInput
from engram.domain.kinds import Link
from engram.domain.records import Memory
from engram.domain.skills import steps_of
from engram.files.layouts.notes import frontmatter
from engram.files.properties import Note, Property
from engram.text.shape import one_line

LINKS = [each for each in Link if each is not Link.SUPERSEDES]
WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|#\n]*/)?([^\[\]|#/\n]+?)(?:\.md)?(?:[|#][^\[\]\n]*)?\]\]")
_CHOICES = ("kind", "layer", "status")
_CLEARABLE = ("why", "trigger", "until")
_OURS = {"id", "title", *_CHOICES, "importance", "personal", *_CLEARABLE, "context", "steps", "observed", *LINKS}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
# Text that quotes a merge conflict must not look like one.
_CONFLICT_START = re.compile(r"^(?=<{7} )", re.MULTILINE)


def note_text(memory: Memory, links: Iterable[tuple[Link, str]], zone: tzinfo, extra: str = "") -> str:
    """`links` lead to notes, by name. `extra` is the frontmatter that the user added."""
    said = {name: getattr(memory, name) for name in ("id", "title", *_CHOICES, *_CLEARABLE, "context")}
    lines = [
        frontmatter(said | {"steps": steps_of(memory)}).removesuffix("\n---\n\n"),
        f"importance: {memory.importance:g}",
        f"personal: {str(memory.personal).lower()}",
        f"observed: {memory.observed_at.astimezone(zone).date()}",
    ]
    linked = sorted(links)
    for link in LINKS:
        if names := [f'  - "[[{name}]]"' for sort, name in linked if sort is link]:
            lines += [f"{link}:", *names]
    return "\n".join([*lines, *filter(None, [extra]), "---", "", as_body(memory.text), ""])


def as_body(text: str) -> str:
    return _CONFLICT_START.sub(" ", _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n")))


def journal_text(deeds: Iterable[Deed], names: Mapping[str, str], zone: tzinfo) -> str:
    """A memory is named by a link or an id, never quoted, so that forgetting has only those to remove."""
    lines = []
    for deed in deeds:
        subject = f"[[{names[deed.memory]}]]" if deed.memory in names else f"`{deed.memory}`"
        time = f"{deed.at.astimezone(zone):%H:%M}"
        lines.append(f"- {time} {deed.action.capitalize()}: {subject} ({one_line(deed.reason).rstrip('.')})\n")
    return "".join(lines)


def changes_in(edited: Note, written: Note, memory: Memory, file: str) -> dict[str, Any]:
    """Arguments for `update`. Comparing with what was written, not with the memory, hides what writing loses."""
    if not edited.body:
        raise InvalidInput(f"{file}: the note has no text. Write some, or delete the file to drop the memory.")
    changes: dict[str, Any] = {} if edited.body == written.body else {"text": edited.body}
    for name in ("title", *_CHOICES, "importance", "personal", *_CLEARABLE):
        if not edited.text(name) and name not in _CLEARABLE:
            continue
        before, after = (_value(each.properties.get(name)) for each in (written, edited))
        if after != before:
            changes[name] = after
    was, now = _data_in(written), _data_in(edited)
    if changed := {name: value for name, value in now.items() if value != was[name]}:
        changes["data"] = {
            name: value for name, value in (memory.data | changed).items() if value or name not in changed
        }
    return changes


def _data_in(note: Note) -> dict[str, object]:
    steps = note.properties.get("steps")
    return {"context": note.text("context"), "steps": steps.items if steps else []}


def _value(found: Property | None) -> object:
    if not found or not (text := found.text):
        return ""
    try:
        if found.name == "importance":
            return float(text.replace(",", "."))
        return _TRUTH[text.lower()] if found.name == "personal" else text.lower() if found.name in _CHOICES else text
    except (ValueError, KeyError):
        wanted = "true or false" if found.name == "personal" else "a number from 0 to 1"
        raise InvalidInput(f"{found.place}: {found.name} cannot be {text!r}. Use {wanted}.") from None


def links_in(note: Note) -> list[tuple[Link, str]]:
    found: list[tuple[Link, str]] = []
    for link in LINKS:
        if entry := note.properties.get(link):
            value = entry.source.partition(":")[2]
            if re.search(r"\w", WIKI_LINK.sub("", value).replace("null", "")):
                raise InvalidInput(f'{entry.place}: {link} takes links to notes. Write each as "[[name]]".')
            found += [(link, name.strip()) for name in WIKI_LINK.findall(value)]
    return found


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
