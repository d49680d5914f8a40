"""One memory as one Markdown note. A note changes only when its memory does: it holds no id, count or time of use."""

import re
from collections.abc import Mapping

from engram.core.fields import details_of
from engram.core.kinds import Kind
from engram.core.records import Memory
from engram.core.skills import script_of, steps_of, tools_of
from engram.language.frontmatter import frontmatter
from engram.language.shape import one_line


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


def _fenced(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{code.rstrip()}\n{fence}"


def _note_type(kind: Kind) -> str:
    if kind in (Kind.PERSON, Kind.PREFERENCE, Kind.IDENTITY):
        return "user"
    return str(kind) if kind in (Kind.FEEDBACK, Kind.REFERENCE) else "project"
