"""A memory as the fields of its edit form, and the form as changes to it."""

from collections.abc import Mapping
from typing import Any

from engram.core.corrections import given_concerns
from engram.core.kinds import Kind
from engram.core.records import CONCERNS, Memory

_PLAIN = ("text", "why", "kind", "layer", "scope", "trigger", "until")
_LISTS = ("steps", "tools", CONCERNS)
"""Kept in `data`, and edited one a line."""


def fields_of(memory: Memory) -> dict[str, str]:
    fields = {name: getattr(memory, name) or "" for name in _PLAIN}
    if memory.kind is Kind.SKILL:
        fields |= {name: _as_text(memory.data.get(name)) for name in ("steps", "tools", "script")}
    if memory.kind is Kind.FEEDBACK or given_concerns(memory.data):
        fields[CONCERNS] = "\n".join(given_concerns(memory.data))
    return fields


def changes_to(memory: Memory, form: Mapping[str, str]) -> dict[str, Any]:
    """Only what differs, so that a new kind still implies its layer."""
    typed = {name: text.replace("\r\n", "\n") for name, text in form.items()}
    changes: dict[str, Any] = {
        name: typed[name] if name == "script" else typed[name].strip()
        for name, shown in fields_of(memory).items()
        if name in typed and typed[name].strip() != shown.replace("\r\n", "\n").strip()
    }
    changes |= {name: _as_lines(changes[name]) for name in _LISTS if name in changes}
    if parts := {name: changes.pop(name) for name in ("steps", "tools", "script") if name in changes}:
        changes["data"] = {name: value for name, value in (memory.data | parts).items() if value or name not in parts}
    return changes


def _as_text(part: object) -> str:
    return "\n".join(map(str, part)) if isinstance(part, list) else str(part or "")


def _as_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
