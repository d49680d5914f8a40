"""Sharing a number of bytes among sections.

The section that has used least for its weight takes the next step. So a crowded one cannot starve the others, and
room that one does not need goes to the rest.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Form(NamedTuple):
    """One way to word an entry."""

    text: str
    memory: str | None = None
    """The id of the memory that it stands for."""
    whole: bool = False


Entry = Sequence[Form]
"""The forms of one item, longest first."""


@dataclass(frozen=True)
class Section:
    heading: str
    weight: float
    entries: Iterable[Entry]
    """Most important first. Only as many are drawn as there is room for."""
    detailed: int | None = None
    """Entries after this many start in their shortest form, and grow once all are listed. None: no limit."""


class Page(NamedTuple):
    text: str
    forms: list[Form]


def size(text: str) -> int:
    return len(text.encode())


def lay_out(sections: Sequence[Section], room: int) -> Page:
    """At most `room` bytes, with the sections in the order given. Each ends with an empty line."""
    columns = [_Column(section) for section in sections]
    while growing := [column for column in columns if column.step]:
        room -= min(growing, key=_Column.load_after_step).take_step(room)
    text = "".join(column.text() for column in columns)
    return Page(text, [form for column in columns for form in column.placed.values()])


class _Step(NamedTuple):
    """Put the first of these forms that fits at this place, instead of what is there."""

    place: int
    forms: Entry


class _Column:
    """A section as it fills."""

    def __init__(self, section: Section) -> None:
        self.placed: dict[int, Form] = {}
        self._section = section
        self._used = 0
        self._steps = self._plan()
        self.step = next(self._steps, None)

    def load_after_step(self) -> float:
        assert self.step
        return (self._used + self._cost(self.step.place, self.step.forms[0])) / self._section.weight

    def take_step(self, room: int) -> int:
        """Returns the bytes taken. What does not fit ends the section, so nothing lesser shows in its stead."""
        assert self.step
        place, forms = self.step
        for form in forms:
            if (cost := self._cost(place, form)) <= room:
                self.placed[place] = form
                self._used += cost
                self.step = next(self._steps, None)
                return cost
        self.step = None
        return 0

    def text(self) -> str:
        return self._around("".join(f"{form.text}\n" for form in self.placed.values())) if self.placed else ""

    def _around(self, lines: str) -> str:
        return f"## {self._section.heading}\n{lines}\n"

    def _cost(self, place: int, form: Form) -> int:
        if place in self.placed:
            return size(form.text) - size(self.placed[place].text)
        return size(form.text) + 1 + (0 if self.placed else size(self._around("")))

    def _plan(self) -> Iterator[_Step]:
        detailed, shortened = self._section.detailed, []
        for place, forms in enumerate(self._section.entries):
            if place == 0:  # a line for each section comes before detail for any
                yield _Step(place, forms[-1:])
            if detailed is None or place < detailed:
                yield _Step(place, forms)
            else:
                shortened.append(_Step(place, forms))
                yield _Step(place, forms[-1:])
        yield from shortened
