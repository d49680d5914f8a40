"""The memories on a card of the inbox, each with all that an answer would keep or lose."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from engram.core.fields import DETAILS, FIELDS
from engram.core.kinds import Topic
from engram.core.records import DATES, GUARDS, Memory, ReviewItem
from engram.features.review.principles import SOURCES
from engram.language.shape import make_title

_WORDS = re.compile(r"\w+|\W")
_MOST_COMPARED = 1500  # pieces of a text, since comparing takes quadratic time
_ALIKE = 0.5  # texts that share less are not marked word by word
_STANDING = ("kind", "scope", "layer", "personal", "importance")


class Piece(NamedTuple):
    text: str
    differs: bool


class Exhibit(NamedTuple):
    label: str
    memory: Memory
    text: list[Piece]
    fields: dict[str, Piece]
    """By label."""


def exhibits_of(item: ReviewItem) -> list[Exhibit]:
    """An old and a new memory are compared. For a replacement, that is in every field."""
    is_pair = len(set(item.labels)) == len(item.memories) > 1
    if not is_pair:
        return [
            Exhibit(label, it, [Piece(it.text, False)], {name: Piece(text, False) for name, text in _said(it).items()})
            for label, it in item.labelled
        ]
    (_, one), (_, other) = item.labelled
    said = [_said(it) | (_standing(item, it) if item.topic is Topic.REPLACE else {}) for it in (one, other)]
    changed = {name for name in said[0] | said[1] if said[0].get(name) != said[1].get(name)}
    names = [name for name in said[0] | said[1] if name in changed or name in _said(one)]
    return [
        Exhibit(label, memory, text, {name: Piece(fields.get(name, "none"), name in changed) for name in names})
        for (label, memory), text, fields in zip(item.labelled, _marked(one.text, other.text), said, strict=True)
    ]


def _said(memory: Memory) -> dict[str, str]:
    values = {FIELDS[name].label or name: getattr(memory, name) for name in DETAILS}
    return _as_texts(values | {name: memory.data.get(name) for name in ("concerns", "steps", "tools", "script")})


def _standing(item: ReviewItem, memory: Memory) -> dict[str, str]:
    values = {name: getattr(memory, name) for name in _STANDING}
    values |= {"title": memory.title != make_title(memory.text) and memory.title}
    if memory is item.memories[0]:  # which is stored as no invariant until it is accepted
        values["layer"] = item.details["layer"]
    # A guard passes to the successor.
    return _as_texts({name: it for name, it in memory.data.items() if name not in (DATES, SOURCES, GUARDS)} | values)


def _as_texts(values: dict[str, object]) -> dict[str, str]:
    return {name.replace("_", " ").capitalize(): _as_text(value) for name, value in values.items() if value}


def _as_text(value: object) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else "yes" if value is True else str(value)


def _marked(one: str, other: str) -> list[list[Piece]]:
    left, right = _WORDS.findall(one), _WORDS.findall(other)
    if max(len(left), len(right)) <= _MOST_COMPARED:
        steps = SequenceMatcher(str.isspace, left, right).get_opcodes()
        ones = [Piece("".join(left[start:stop]), step != "equal") for step, start, stop, _, _ in steps]
        others = [Piece("".join(right[start:stop]), step != "equal") for step, _, _, start, stop in steps]
        if sum(len(each.text) for each in ones if not each.differs) >= _ALIKE * min(len(one), len(other)):
            return [ones, others]
    return [[Piece(one, False)], [Piece(other, False)]]
