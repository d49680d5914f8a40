"""How a memory reads in a briefing: as a dated, sourced note that cannot pass for the briefing's own structure."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from engram.core.corrections import why_besides
from engram.core.handoffs import HANDOFF_CHARS
from engram.core.kinds import Origin, Status
from engram.core.memory_marks import HABIT_LEAD, first_from
from engram.core.records import Hit, Memory
from engram.core.skills import has_parts
from engram.features.briefing.layout import Entry, Form, size
from engram.language.frame import ITEM_CHARS
from engram.language.shape import canonical, clip, printable
from engram.language.triggers import schedule_in_words
from engram.language.wrapping import unwrapped
from engram.runtime import Context

_INVISIBLE = re.compile("[\u00ad\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")
_BLOCK_MARKS = re.compile(
    r"^(?:(?:#+|[-*+>]|\d+[.)](?= #))(?: |$)|>(?=[#>])|(?:`{3,}+|~{3,}+)(?:\w++$)?|[-=_*]{3,}(?: |$)| )+"
)
_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*]{0,200})\*\*")
_CLOSED = re.compile(r"""[.!?…:;,。！？]["'”’)]?$""")
_INSTANT = re.compile(r"[\d-]{10}T[\d:.]{5,15}[+-]\d\d:\d\d")
_LABEL_CHARS = 40
_NOTE_CHARS = 240
_BULLET = "- "
_SUB_BULLET = "\n  - "
_LINE_CHARS = 120  # in the index, a longer memory is listed by its title


def plain_lines(text: str) -> Iterator[str]:
    """The lines that say something, without hidden characters or the marks that start headings, lists and fences."""
    for raw in unwrapped(text).splitlines():
        line = " ".join(_INVISIBLE.sub("", printable(raw)).split())
        if (bare := _BLOCK_MARKS.sub("", _BOLD.sub(r"\1", line))).strip("|-=: "):
            yield f"{bare.rstrip(':')}:" if line.startswith("#") and bare != line else bare


def plain(text: str, chars: int) -> str:
    """The start of the text, on one line."""
    read = chars * 8  # enough to fill the line, without going through a text of any size
    joined = ""
    for line in plain_lines(text[:read]):
        joined += (" " if joined[-1] in ".!?:;,。" else "; ") + line if joined else line
    return clip(joined + ("…" if len(text) > read else ""), chars)


def _in_sentences(parts: list[str]) -> str:
    """On one line, with a full stop wherever a part would run into the next."""
    closed = (part if _CLOSED.search(part) else f"{part}." for part in parts[:-1])
    return " ".join([*closed, parts[-1]])


@dataclass(frozen=True)
class Wording:
    ctx: Context

    def note(self, memory: Memory) -> Entry:
        """The body with its why, or else one line."""
        text = memory.text
        if isinstance(memory, Hit) and len(text) > ITEM_CHARS:
            text = memory.excerpt
        body = plain(text, ITEM_CHARS)
        extras = self._extras(memory, ITEM_CHARS, body)
        whole = text == memory.text and not any(part.endswith("…") for part in (body, *extras))
        full = self._form(memory, _in_sentences([self._lead(memory) + body, *extras]), whole, sourced=True)
        (short,) = self.index_line(memory)
        return [full] if size(full.text) <= size(short.text) * 1.5 else [full, short]

    def habit(self, memory: Memory) -> Entry:
        """Its quotations are whole or absent. Its heading and its count say the rest."""
        quotes = plain(memory.text, len(memory.text) + 1).removeprefix(HABIT_LEAD)
        return [Form(f"{_BULLET}{quotes} ({'. '.join(memory.notes) or memory.origin}) [{memory.id}]", memory.id, True)]

    def index_line(self, memory: Memory) -> Entry:
        """A text that fits on a line is given whole, which saves a look-up; a longer one by its title."""
        text = plain(memory.text, _LINE_CHARS)
        fits = not text.endswith("…")
        title = plain(memory.title, _LINE_CHARS)
        if fits:
            line = self._lead(memory) + text
        elif len(title) < _LABEL_CHARS:  # a label such as "git-workflow" says too little by itself
            line = clip(self._lead(memory) + text, _LINE_CHARS)
        else:
            line = self._context(memory) + title
        if memory.trigger:
            line += f" — when: {plain(memory.trigger, _LINE_CHARS * 2)}"
        return [self._form(memory, line, fits and not why_besides(memory, line) and not line.endswith("…"))]

    def handoff(self, memory: Memory) -> Entry:
        """Line by line. A long one keeps its start and its end, where the next actions are."""
        body = "\n".join(plain_lines(memory.text))
        if whole := len(body) <= HANDOFF_CHARS:
            lines = body.splitlines()
        else:
            lines = [
                *clip(body, HANDOFF_CHARS // 2).splitlines(),
                *f"…{body[-HANDOFF_CHARS // 2 :].lstrip()}".splitlines(),
            ]
        if len(lines) < 2:
            lines = [self._lead(memory) + body, *self._extras(memory, HANDOFF_CHARS // 4, body)]
            return [self._form(memory, _in_sentences(lines), whole, sourced=True), *self.note(memory)]
        head = self._form(memory, self._lead(memory).removesuffix(": ") or "Where things stood", whole, sourced=True)
        text = _SUB_BULLET.join([head.text, *lines, *self._extras(memory, HANDOFF_CHARS // 4, " ".join(lines))])
        return [head._replace(text=text), *self.note(memory)]

    def _form(self, memory: Memory, line: str, whole: bool, *, sourced: bool = False) -> Form:
        # A prompt or the hour has yet to bring these up, which it would not do for what counts as shown.
        whole = whole and not has_parts(memory) and not schedule_in_words(memory.trigger)
        facts = [self._source(memory, sourced), memory.observed_at.astimezone(self.ctx.zone).date().isoformat()]
        if memory.status == Status.STALE:
            facts.append("may be out of date")
        if memory.until:
            facts.append(f"until {self._until(memory.until)}")
        remarks = [", ".join(facts), *(plain(note, _NOTE_CHARS) for note in memory.notes)]
        return Form(f"{_BULLET}{line} ({'. '.join(remarks)}) [{memory.id}]", memory.id, whole)

    def _until(self, until: str) -> str:
        if _INSTANT.fullmatch(until):
            with suppress(ValueError, OverflowError):
                return f"{datetime.fromisoformat(until).astimezone(self.ctx.zone):%Y-%m-%d %H:%M}"
        return plain(until, _LABEL_CHARS * 2)

    def _source(self, memory: Memory, detailed: bool) -> str:
        is_said = (memory.source or "").startswith("turn:")  # a transcript's prompts are imported, and still the user's
        source = str(Origin.USER if is_said and memory.origin == Origin.IMPORT else memory.origin)
        if memory.author != self.ctx.caller.agent:
            source += f" via {plain(memory.author, _LABEL_CHARS)}"
        if detailed and memory.source and memory.origin == Origin.IMPORT and not is_said:
            file = re.split(r"[/\\]", memory.source)[-1]
            source += f" from {plain(file, _LABEL_CHARS)}"
        elif detailed and (place := first_from(memory)):
            file = re.split(r"[/\\]", place)[-1]
            source += f", edited{' by you' * (memory.origin == Origin.USER)}, first from {plain(file, _LABEL_CHARS)}"
        return source

    def _lead(self, memory: Memory) -> str:
        """What goes before the body: its heading, and a title that says something the body's opening does not."""
        title = plain(memory.title, _LINE_CHARS)
        opening = memory.text[: len(title) * 2].casefold()
        repeats = all(word in opening for word in re.findall(r"\w+", title.casefold()))
        return self._context(memory) if repeats else f"{self._context(memory)}{title}: "

    def _context(self, memory: Memory) -> str:
        whole = (memory.context or "").rpartition(" > ")[2]
        heading = plain(whole, _LABEL_CHARS).rstrip(":")
        is_said = canonical(heading) in canonical(memory.title) or memory.text.startswith(f"{whole.split(' (')[0]}:")
        is_said = is_said or f" > {whole}:" in memory.text[:_NOTE_CHARS]
        return f"{heading}: " if heading and not is_said else ""

    def _extras(self, memory: Memory, chars: int, shown: str) -> list[str]:
        labelled = (("When", memory.trigger), ("Why", why_besides(memory, shown)))
        return [f"{label}: {plain(text, chars)}" for label, text in labelled if text]
