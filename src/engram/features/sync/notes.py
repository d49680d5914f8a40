"""The text of a vault's notes and of its journal, and what an edit of a note changed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from engram.core.errors import InvalidInput
from engram.core.fields import DETAILS, FIELDS, details_of
from engram.core.kinds import Link
from engram.core.records import Memory
from engram.core.skills import steps_of
from engram.features.exporting.notes import frontmatter
from engram.features.importing.frontmatter import BLOCK, is_deep, yaml_entries
from engram.features.sync.store import Deed
from engram.language.shape import one_line

# Reads a note that will be written back, so that nothing in its frontmatter is guessed at or lost.

_NAME = re.compile(r"""(["']?)([^\s:#"'-][^:]*?)\1(?<![ \t])[ \t]*+:(.*)""")
_PROPERTIES_CONFLICT_START, _CONFLICT_END = re.compile(r"^<{7} ", re.MULTILINE), "\n>>>>>>> "
_LONGEST = 100_000


@dataclass(frozen=True)
class Property:
    name: str
    """In lower case."""
    source: str
    """Its lines, as they were written."""
    place: str

    @property
    def text(self) -> str:
        """Empty if it has no value. A bare line is taken whole, with any `: ` or ` #` that YAML would trip over."""
        written = self._written.strip()
        if written in ("", "null", "~"):
            return ""
        if "\n" not in written and written[0] not in "\"'" and not self._written.lstrip(" \t").startswith("\n"):
            return written
        if not isinstance(value := self._parsed(), str):
            raise InvalidInput(f"{self.place}: {self.name} is not one piece of text. Check its quotes and indentation.")
        return value.strip()

    @property
    def items(self) -> list[str]:
        value = self._parsed() if self._written.strip() else []
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise InvalidInput(f"{self.place}: {self.name} is not a list of texts. Put each in quotes, after a dash.")
        return value

    def _parsed(self) -> object:
        is_bracketed = self._written.lstrip().startswith(("[", "{"))
        if len(self.source) >= _LONGEST or (is_bracketed and is_deep(self._written)):
            return None
        return yaml_entries(f"value: {self._written}\n").get("value")

    @property
    def _written(self) -> str:
        lines = self.source.partition(":")[2].split("\n")
        is_block = lines[0].strip().startswith(("|", ">"))
        return "\n".join([lines[0], *(each for each in lines[1:] if is_block or not each.startswith("#"))])


@dataclass(frozen=True)
class Note:
    properties: dict[str, Property]
    comments: list[str]
    body: str
    has_frontmatter: bool = True

    def text(self, name: str) -> str:
        return self.properties[name].text if name in self.properties else ""


def read_note(text: str, file: str) -> Note:
    if (found := _PROPERTIES_CONFLICT_START.search(text)) and _CONFLICT_END in text[found.end() :]:
        number = text.count("\n", 0, found.start()) + 1
        raise InvalidInput(f"{file}:{number}: a merge conflict is not resolved. Choose one side, and sync again.")
    if not (block := BLOCK.match(text)):
        if text.lstrip().startswith("---"):
            raise InvalidInput(f"{file}:1: the frontmatter does not end. Put a line with --- after it.")
        return Note({}, [], text.strip(), has_frontmatter=False)
    entries: dict[str, tuple[int, list[str]]] = {}
    comments: list[str] = []
    lines: list[str] = []
    for number, line in enumerate(block[1].split("\n"), text.count("\n", 0, block.start(1)) + 1):
        if not line[:1].isspace() and (entry := _NAME.fullmatch(line)):
            if (name := entry[2].lower()) in entries:
                raise InvalidInput(f"{file}:{number}: {name} is given twice. Remove one.")
            entries[name] = (number, lines := [line])
        elif line.startswith("#"):
            comments.append(line)
        elif lines and (not line or line[0] in " \t-"):
            lines.append(line)
        elif line.strip():
            raise InvalidInput(f"{file}:{number}: this line of the frontmatter is not `name: value`. Fix or remove it.")
    properties = {
        name: Property(name, "\n".join(its).rstrip(), f"{file}:{number}") for name, (number, its) in entries.items()
    }
    return Note(properties, comments, text[block.end() :].strip())


# The text of a vault's notes and of its journal, and what an edit of a note changed.

LINKS = [each for each in Link if each is not Link.SUPERSEDES]
WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|#\n]*/)?([^\[\]|#/\n]+?)(?:\.md)?(?:[|#][^\[\]\n]*)?\]\]")
_CHOICES = ("kind", "layer", "status")
_OURS = {"id", "title", *_CHOICES, "importance", "personal", *DETAILS, "context", "steps", "observed", *LINKS}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
# Text that quotes a merge conflict must not look like one.
_CONFLICT_START = re.compile(r"^(?=<{7} )", re.MULTILINE)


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
    for name in ("title", *_CHOICES, "importance", "personal", *DETAILS):
        if not edited.text(name) and name not in DETAILS:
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
    if found.name in _CHOICES:
        return text.lower()
    field = FIELDS[found.name]
    if isinstance(value := field.read(text), str) and field.sort in (bool, float):
        wanted = "true or false" if field.sort is bool else "a number from 0 to 1"
        raise InvalidInput(f"{found.place}: {found.name} cannot be {text!r}. Use {wanted}.")
    return value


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
