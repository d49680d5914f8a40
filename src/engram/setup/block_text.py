"""The marked block of an instruction file: its wording, and its place among the user's own text."""

import re
from collections.abc import Iterable

from engram.core.records import Memory
from engram.features.briefing.wording import plain
from engram.setup.textfile import Malformed

_GUIDE = """\
## Memory

Engram keeps notes across sessions, and shares them with the user's other agents.

- Try `recall` before asking the user again or working something out anew. With no briefing in context, call `boot`.
- `remember` one claim at a time: a correction with its why, a decision, a hard-won quirk. Skip secrets, and what the \
repository already says.
- Without those tools, run `engram recall QUERY`, `engram boot` or `engram remember TEXT`.
- Engram rewrites this block. To change it, change the memory."""
_HEADING = "\n\nWhat always holds, each with its [id]:\n\n"
_BEGIN = re.compile(r"^[ \t]*<!-- engram:begin ?(\w*) -->[ \t\r]*$", re.MULTILINE)
_END = re.compile(r"^[ \t]*<!-- engram:end -->[ \t\r]*$", re.MULTILINE)
_ID = re.compile(r"^- .* \[(\w+)\]\s*$", re.MULTILINE)
# Claude Code and Gemini CLI read "@path" as a file to include. An address such as a@b is left alone.
_IMPORT = re.compile(r"(?<![A-Za-z0-9])@")
_TAG = re.compile(r"<(?=\s*(?:[/!?]|engram|system|hook_context|instructions))", re.IGNORECASE)
_LONGEST_INVARIANT = 600  # a longer one is left to the briefing


def render(invariants: Iterable[Memory], owner: str, room: int) -> str:
    """An invariant is carried whole or not at all, since the briefing leaves out those that are here."""
    lines = []
    for memory in invariants:
        line = _line(memory, _LONGEST_INVARIANT + 1)
        if len(line) <= _LONGEST_INVARIANT and "…" not in line and len(line.encode()) < room:
            lines.append(line)
            room -= len(line.encode()) + 1
    carried = _HEADING + "\n".join(lines) if lines else ""
    return f"<!-- engram:begin {owner} -->\n{_GUIDE}{carried}\n<!-- engram:end -->"


def with_block(text: str, block: str) -> str:
    if span := _span(text):
        return text[: span[0]] + block + text[span[1] :]
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return f"{text}{gap}{block}\n"


def without_block(text: str) -> str:
    if not (span := _span(text)):
        return text
    before, after = text[: span[0]], text[span[1] :].removeprefix("\n")
    return (before[:-1] if before.endswith("\n\n") and not after[:1].strip() else before) + after


def owner_of(text: str) -> str | None:
    return begin[1] if (begin := _BEGIN.search(text)) else None


def block_in(text: str) -> str:
    """Empty if there is none, or its marks are damaged."""
    try:
        return text[span[0] : span[1]] if (span := _span(text)) else ""
    except Malformed:
        return ""


def ids_in(text: str) -> set[str]:
    return set(_ID.findall(block_in(text)))


def _span(text: str) -> tuple[int, int] | None:
    begins, ends = list(_BEGIN.finditer(text)), list(_END.finditer(text))
    if not begins and not ends:
        return None
    if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].start():
        raise Malformed("it needs one engram:begin line followed by one engram:end line, or neither")
    return begins[0].start(), ends[0].end()


def _line(memory: Memory, chars: int) -> str:
    parts = (("", memory.text), ("When: ", memory.trigger), ("Why: ", memory.why), ("Until: ", memory.until))
    said = " ".join(label + plain(text.replace("…", "..."), chars) for label, text in parts if text)
    return f"- {_TAG.sub('‹', _IMPORT.sub('＠', said))} [{memory.id}]"
