"""Short remarks on memories, worked out as they are read. To add a sort of remark, add its function to `_SOURCES`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from engram.core.records import Memory
from engram.db.database import chunks
from engram.features.rules.rules import repeat_notes
from engram.search.disagreements import conflict_notes, dispute_notes
from engram.search.notes import Reading, anchor_notes, as_it_stands, date_notes, until_notes

M = TypeVar("M", bound=Memory)
Source = Callable[[Reading, Sequence[Memory]], Iterable[tuple[str, str]]]
"""Yields a memory's id with a remark on it: one line, with no full stop."""

_SOURCES: tuple[Source, ...] = (
    date_notes,
    anchor_notes,
    until_notes,
    conflict_notes,
    dispute_notes,
    repeat_notes,
)


def with_notes(reading: Reading, found: Sequence[M]) -> list[M]:
    notes: dict[str, list[str]] = defaultdict(list)
    found = [as_it_stands(reading, memory) for memory in found]
    for some in chunks(found):
        for source in _SOURCES:
            for memory_id, note in source(reading, some):
                notes[memory_id].append(note)
    return [replace(memory, notes=tuple(notes[memory.id])) if memory.id in notes else memory for memory in found]
