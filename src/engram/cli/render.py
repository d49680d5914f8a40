"""How memories and turns look to people."""

from collections.abc import Sequence
from datetime import datetime

from engram.cli.terminal import say, width
from engram.core.corrections import given_concerns
from engram.core.kinds import Origin, Status
from engram.core.memory_marks import ASKED_FOR
from engram.core.records import Memory, Turn
from engram.core.settings import Settings
from engram.core.times import zone_named
from engram.language.shape import clip, one_line

_PIPED_CHARS = 200
_COLUMNS_FOR_DATES = 100


class Renderer:
    def __init__(self, settings: Settings) -> None:
        self._zone = zone_named(settings.user.timezone) if settings.user.timezone else None

    def day(self, moment: datetime) -> str:
        return f"{moment.astimezone(self._zone):%Y-%m-%d}"

    def minute(self, moment: datetime) -> str:
        return f"{moment.astimezone(self._zone):%Y-%m-%d %H:%M}"

    def memory(self, memory: Memory, *, text: str | None = None, lead: str = "  ") -> None:
        """The claim, its reason, and a line that says what it is and how to name it."""
        margin = " " * len(lead)
        say(_labelled(text or memory.text, memory.origin), lead=lead)
        if memory.why:
            say(f"Why: {memory.why}", lead=margin)
        if concerns := given_concerns(memory.data):
            say(f"Concerns: {one_line(', '.join(concerns))}", lead=margin)
        if memory.guard:
            say("Guard: calls that go against it are stopped", lead=margin)
        for note in memory.notes:
            say(f"! {one_line(note)}", lead=margin, fg="yellow")
        shared = memory.namespace if memory.namespace != memory.author else None
        status = memory.status if memory.status != Status.OPEN else None
        facts = (memory.id, memory.kind, where(memory), shared, self.day(memory.observed_at), status, memory.context)
        say(_joined(facts), lead=margin, dim=True)

    def turn(self, turn: Turn, *, text: str | None = None, lead: str = "  ") -> None:
        say(_labelled(text or turn.text, turn.origin), lead=lead)
        facts = (turn.speaker or turn.role, self.minute(turn.at), f"session {turn.session}", turn.ref)
        say(_joined(facts), lead=" " * len(lead), dim=True)

    def rows(self, memories: Sequence[Memory]) -> None:
        """One line for each memory."""
        kind_width = max((len(memory.kind) for memory in memories), default=0)
        where_width = max((len(where(memory)) for memory in memories), default=0)
        columns = width()
        for memory in memories:
            day = "" if columns and columns < _COLUMNS_FOR_DATES else f"{self.day(memory.observed_at)}  "
            lead = f"{memory.id}  {day}{memory.kind:{kind_width}}  {where(memory):{where_width}}  "
            status = f"[{memory.status}] " if memory.status != Status.OPEN else ""
            room = max(columns - len(lead), 20) if columns else _PIPED_CHARS
            is_flagged = any(not note.startswith(ASKED_FOR) for note in memory.notes)
            say(brief(memory, room, prefix=status + "[!] " * is_flagged), lead=lead)


def brief(memory: Memory, chars: int = 100, *, prefix: str = "") -> str:
    return clip(prefix + _labelled(one_line(memory.text[: chars * 4]), memory.origin), chars)


def where(memory: Memory) -> str:
    return one_line(memory.project or memory.scope)


def redaction_notice(sorts: Sequence[str]) -> str:
    return f"Removed before storing: {', '.join(dict.fromkeys(sorts))}."


def _labelled(text: str, origin: Origin) -> str:
    return f"[untrusted] {text}" if origin == Origin.UNTRUSTED else text


def _joined(facts: Sequence[str | None]) -> str:
    return "  ".join(one_line(fact) for fact in facts if fact)
