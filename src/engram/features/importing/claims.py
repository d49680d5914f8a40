"""What a reader makes of a file. Readers never touch the store."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from engram.language.shape import canonical

SHARED_CHARS = 4000
"""What several claims share is stored with each, so its length multiplies. Past this, only the first claim has it."""


@dataclass
class Claim:
    """One memory to be. `fields` are keyword arguments of `Engram.remember`; lines count from 1, both included."""

    fields: dict[str, Any]
    first_line: int
    last_line: int
    written: str = ""
    """The words as the file has them, if the text has others. An earlier import may have stored those."""

    @property
    def text(self) -> str:
        return str(self.fields["text"])

    @property
    def context(self) -> str:
        return str(self.fields.get("data", {}).get("context", ""))

    def add_data(self, **data: Any) -> None:
        self.fields.setdefault("data", {}).update(data)

    def place(self, file: str) -> str:
        return f"{file}:{self.first_line}" + (f"-{self.last_line}" if self.last_line > self.first_line else "")


@dataclass
class Problem:
    """Something in the file that could not be read as written."""

    line: int
    message: str


@dataclass
class Reading:
    """A file's claims and problems. `redacted` names what had to be removed before the file was split."""

    claims: list[Claim] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    """Boilerplate, left out on purpose."""
    warnings: list[Problem] = field(default_factory=list)
    is_empty: bool = False
    """The file has nothing in it, as a failed save leaves it. That is no reason to retire what it said."""
    turns: list[Claim] = field(default_factory=list)
    """Their fields are arguments of `Engram.log`."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """What the file's name and place suggest for all of its claims."""


class LineCounter:
    """The line of each place in a text, for places that come in order."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text, self._line, self._counted = text, first_line, 0

    def line_at(self, place: int) -> int:
        self._line += self._text.count("\n", self._counted, place)
        self._counted = place
        return self._line


def tell_twins_apart(claims: list[Claim]) -> None:
    """The same words under two headings are two rules, and the store would take the second for a repeat."""
    places = Counter(text for text, _ in {(canonical(claim.text), _place_of(claim)) for claim in claims})
    for claim in claims:
        if places[canonical(claim.text)] > 1 and "key" not in claim.fields and (place := _place_of(claim)):
            claim.fields["text"] = f"{place}: {claim.text}"


def _place_of(claim: Claim) -> str:
    return " > ".join(filter(None, [claim.fields.get("trigger"), claim.context]))
