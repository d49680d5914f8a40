"""One memory as one Markdown note. A note changes only when its memory does: it holds no id, count or time of use."""

import re
from collections.abc import Mapping

from engram.core.fields import details_of
from engram.core.kinds import Kind, Link
from engram.core.records import Memory
from engram.core.skills import script_of, steps_of, tools_of
from engram.language.frontmatter import Note, frontmatter
from engram.language.shape import one_line

LINKS = [each for each in Link if each is not Link.SUPERSEDES]
WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|#\n]*/)?([^\[\]|#/\n]+?)(?:\.md)?(?:[|#][^\[\]\n]*)?\]\]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
# Text that quotes a merge conflict must not look like one.
_CONFLICT_START = re.compile(r"^(?=<{7} )", re.MULTILINE)


def note(stem: str, memory: Memory, more: Mapping[str, object] | None = None) -> str:
    """Claude Code's `name`, `description` and `type`, then Engram's own fields."""
    entries = {"name": stem, "description": one_line(memory.title), "type": _note_type(memory.kind)}
    return f"{frontmatter(entries | own_fields(memory) | dict(more or {}))}{body(memory)}\n"


def own_fields(memory: Memory) -> dict[str, object]:
    return {
        "key": memory.key,
        "kind": memory.kind,
        "layer": memory.layer,
        "personal": memory.personal,
        "context": memory.context,
        **details_of(memory),
        "why": None,  # it ends the body
    }


def body(memory: Memory, after_text: str = "") -> str:
    steps = "\n".join(f"{number}. {step}" for number, step in enumerate(steps_of(memory), 1))
    tools, script = ", ".join(tools_of(memory)), script_of(memory)
    parts = [memory.text + after_text, steps, tools and f"Tools: {tools}", script and _fenced(script)]
    return "\n\n".join(filter(None, [*parts, memory.why and f"**Why:** {memory.why}"]))


def as_body(text: str) -> str:
    """A text as it will be read back from a file."""
    return _CONFLICT_START.sub(" ", _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n")))


def links_in(note: Note) -> list[tuple[Link, str]]:
    found: list[tuple[Link, str]] = []
    for link in LINKS:
        if entry := note.properties.get(link):
            if re.search(r"\w", WIKI_LINK.sub("", entry.written).replace("null", "")):
                raise note.error(link, f'{link} takes links to notes. Write each as "[[name]]".')
            found += [(link, name.strip()) for name in WIKI_LINK.findall(entry.written)]
    return found


def _fenced(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{code.rstrip()}\n{fence}"


def _note_type(kind: Kind) -> str:
    if kind in (Kind.PERSON, Kind.PREFERENCE, Kind.IDENTITY):
        return "user"
    return str(kind) if kind in (Kind.FEEDBACK, Kind.REFERENCE) else "project"
