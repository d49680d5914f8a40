"""What a memory's source and data say of how it came: from a file, from the user's own words, or as a habit."""

import re
from typing import Any

from engram.core.kinds import Origin
from engram.core.records import Memory

CAPTURED = "captured"
"""The key in a captured memory's `data`. Its value says how it was learned."""
HABIT = "habit"
ASKED_FOR = "Asked for in"
HABIT_LEAD = "Often asks: "
SURE = 0.25  # the confidence that keeps a statement which is not declared to be lasting
REMOVED = " (since removed)"
"""Ends the source of a memory that its file no longer says."""
CHAT_SESSIONS = {"ChatGPT": "chatgpt.com/c/", "claude.ai": "claude.ai/chat/"}
"""For each chat service, how the names of the sessions start that came from its export."""
_BY_USER, _BY_OTHER = "edited by you, first from ", "edited by an agent, first from "


def is_captured(memory: Memory) -> bool:
    """Whether Engram took this from the log by itself, and nobody has asked for it since."""
    return CAPTURED in memory.data and (memory.source or "").startswith("turn:")


def is_habit(memory: Memory) -> bool:
    """Whether it is only quotations of what the user keeps asking for, which nobody has kept or worded yet."""
    return is_captured(memory) and memory.data[CAPTURED] == HABIT


def is_from_file(memory: Memory) -> bool:
    """A transcript's prompts are imported too, and still the user's own word."""
    return memory.origin is Origin.IMPORT and not (memory.source or "").startswith("turn:")


def is_own_word(memory: Memory) -> bool:
    return memory.origin is Origin.USER or (memory.origin is Origin.IMPORT and not is_from_file(memory))


def is_undated(memory: Memory) -> bool:
    """From a file that does not say when it was written, so its date is only that of the import."""
    return is_from_file(memory) and memory.observed_at >= memory.recorded_at


def gives_way(one: Memory, other: Memory) -> bool:
    """What the user said outranks a file that may be older, however lately that was imported."""
    return is_undated(one) and is_own_word(other)


def first_from(memory: Memory) -> str | None:
    """The file and lines that an edited memory began as."""
    source = memory.source or ""
    return next((source.removeprefix(lead) for lead in (_BY_USER, _BY_OTHER) if source.startswith(lead)), None)


def without_headings(memory: Memory) -> dict[str, Any]:
    """Its data, less what its file said about its old words. The subfolder for which it holds stays."""
    data = {name: value for name, value in memory.data.items() if name not in ("context", "frontmatter")}
    folder = re.match(r"In [^>]+/(?= > |$)", memory.context or "")
    return data | {"context": folder[0]} if folder else data


def edited_source(memory: Memory, editor: Origin) -> str | None:
    """The source once its text is edited, if it began in a file."""
    place = (memory.source or "").removesuffix(REMOVED) if is_from_file(memory) else first_from(memory)
    return (_BY_USER if editor is Origin.USER else _BY_OTHER) + place if place else None
