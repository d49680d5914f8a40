"""A memory as the fields of its form, and the form as a new memory or as changes to one."""

from collections.abc import Mapping
from typing import Any

from engram.core.corrections import given_concerns
from engram.core.errors import InvalidInput
from engram.core.kinds import Kind
from engram.core.memory_marks import is_from_file, without_headings
from engram.core.records import CONCERNS, Memory
from engram.language.rules.demands import demands_of
from engram.language.shape import clip, make_title, one_line

_PLAIN = ("text", "why", "kind", "layer", "scope", "trigger", "until")
_LISTS = ("steps", "tools", CONCERNS)
"""Kept in `data`, and edited one a line."""
_IN_DATA = ("context", "steps", "tools", "script")
_HEADING_CHARS = 80
BLANK = dict.fromkeys((*_PLAIN, "title", "context", CONCERNS, "guard"), "")
"""The fields of a new memory."""


def own_title(memory: Memory) -> str:
    """Empty if it is only the opening of the text, which it then follows."""
    return "" if memory.title == make_title(memory.text) else memory.title


def heading_of(memory: Memory) -> str:
    """For lists: the nearest headings that it stood under, and its own title."""
    names = dict.fromkeys(filter(None, [*(memory.context or "").split(" > "), own_title(memory)]))
    nearest = list(names)[-2:]
    return both if len(both := " / ".join(nearest)) <= _HEADING_CHARS else clip(nearest[-1], _HEADING_CHARS)


def fields_of(memory: Memory) -> dict[str, str]:
    fields = {name: getattr(memory, name) or "" for name in (*_PLAIN, "context")} | {"title": own_title(memory)}
    fields |= {name: one_line(fields[name]) for name in ("trigger", "context")}  # a browser would join their lines
    if memory.kind is Kind.SKILL:
        fields |= {name: _as_text(memory.data.get(name)) for name in ("steps", "tools", "script")}
    return fields | {CONCERNS: "\n".join(given_concerns(memory.data)), "guard": "on" * memory.guard}


def draft_of(form: Mapping[str, str]) -> dict[str, Any]:
    """The arguments of `remember`. What was left empty is Engram's to choose."""
    draft = _differing(BLANK, form)
    if context := draft.pop("context", None):
        draft["data"] = {"context": context}
    return {"text": ""} | draft


def changes_to(memory: Memory, form: Mapping[str, str]) -> dict[str, Any]:
    """What differs, so that a new kind still implies its layer, and what must stay as the form shows it."""
    if not (changes := _differing(fields_of(memory), form)):
        return {}
    parts, data = {name: changes.pop(name) for name in _IN_DATA if name in changes}, memory.data
    if "text" in changes and is_from_file(memory) and "context" in form:  # by itself, it would lose its headings
        data, parts = without_headings(memory), {"context": memory.context} | parts
        changes.setdefault("title", own_title(memory))
    if parts:
        changes["data"] = {name: value for name, value in (data | parts).items() if value or name not in parts}
    return {"scope": memory.scope} | changes  # or an invariant would become global unasked


def _differing(shown: dict[str, str], form: Mapping[str, str]) -> dict[str, Any]:
    typed = {name: text.replace("\r\n", "\n") for name, text in form.items() if name in shown}
    now = shown | typed
    if now.get("guard") and not demands_of(now["text"], now["trigger"], tuple(_as_lines(now[CONCERNS]))).can_stop:
        raise InvalidInput("Engram cannot tell which calls break this rule. Name the commands or files to stop.")
    changes: dict[str, Any] = {
        name: text if name == "script" else text.strip()
        for name, text in typed.items()
        if text.strip() != shown[name].replace("\r\n", "\n").strip()
    }
    readers = {"guard": bool, "context": one_line, **dict.fromkeys(_LISTS, _as_lines)}
    return changes | {name: read(changes[name]) for name, read in readers.items() if name in changes}


def _as_text(part: object) -> str:
    return "\n".join(map(str, part)) if isinstance(part, list) else str(part or "")


def _as_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
