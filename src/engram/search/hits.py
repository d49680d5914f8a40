"""Keeps one long memory, or many near-copies, from crowding out the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, tzinfo

import numpy as np

from engram.core.records import Memory
from engram.core.times import to_micros
from engram.db import passages
from engram.language.dates import Period
from engram.language.encoder import Floats
from engram.language.shape import sentences
from engram.language.words import index_terms, tokens
from engram.search.candidates import Search
from engram.search.catalog import Mask, Positions, Shelf
from engram.search.index import PASSAGE_CHARS, Item, document_of

# What a hit shows besides its score: an excerpt, and the query's words that nothing mentions.

_YEARS_BACK = 10
_MENTIONED = 0.5
EXCERPT_CHARS = 400  # about how much of a long text a hit shows


def excerpt(search: Search, item: Item, position: int | None) -> str:
    """The sentences of the matching passage that hold most of the query."""
    if len(item.text) <= PASSAGE_CHARS:
        return item.text
    body = document_of(item).body
    span = None if position is None else passages.span_of(search.db, search.corpus, int(search.shelf.passage[position]))
    start, stop = span or (0, PASSAGE_CHARS)
    spans = [(start + first, start + last) for first, last in sentences(body[start:stop])]
    held = [index_terms(tokens(body[first:last])) for first, last in spans]
    worth = [sum(word.weight for word in search.query.words if word.terms & terms) for terms in held]
    if any(worth):
        first = last = worth.index(max(worth))
        while last + 1 < len(spans) and spans[last + 1][1] - spans[first][0] <= EXCERPT_CHARS:
            last += 1
        while first > 0 and spans[last][1] - spans[first - 1][0] <= EXCERPT_CHARS:
            first -= 1
        start, stop = spans[first][0], spans[last][1]
    return "…" * (start > 0) + body[start:stop].strip() + "…" * (stop < len(item.text))


def unmentioned(search: Search, item_numbers: Sequence[int]) -> tuple[str, ...]:
    positions = np.flatnonzero(np.isin(search.shelf.item, item_numbers, kind="sort"))
    telling = [word for word in search.query.words if not word.weak]
    return tuple(word.token.surface for word in telling if word.credit_at(positions).max(initial=0) < _MENTIONED)


def named_period(search: Search, allowed: Mask) -> tuple[int, int] | None:
    """The instants between which the query's period lies. With no year named, the latest in which anything was said."""
    if (period := search.query.period) is None:
        return None
    at, zone = search.shelf.at, search.ctx.zone
    for years in range(_YEARS_BACK if period.yearly else 0):
        since, before = _instants(period.years_earlier(years), zone)
        if (allowed & (at >= since) & (at < before)).any():
            return since, before
    return _instants(period, zone)


def _instants(period: Period, zone: tzinfo) -> tuple[int, int]:
    def midnight(day: date) -> int:
        return to_micros(datetime.combine(day, time(), zone))

    return midnight(period.first), midnight(period.end)


# Keeps one long memory, or many near-copies, from crowding out the rest.

_PASSAGES_A_MEMORY = 3
# Vectors with a cosine of 0.95 differ in about a tenth of their signs.
_COPY_BITS = 0.1
_CONSIDERED = 128


@dataclass(frozen=True)
class Found:
    number: int
    position: int | None
    """The passage that matched, if it is this memory's own."""
    parts: dict[str, float]
    vector: Floats | None = None

    @property
    def score(self) -> float:
        return sum(self.parts.values())


def shortlist(shelf: Shelf, pool: Positions, scores: Floats, count: int) -> Positions:
    """The rows of the best passages. Near-copies fill at most half of it while others wait."""
    order = np.lexsort((-pool, -scores))[: count + _CONSIDERED]
    items = shelf.item[pool[order]]
    order = order[np.tril(items[:, None] == items).sum(axis=1) <= _PASSAGES_A_MEMORY]
    distances = np.zeros((len(order), len(order)), np.uint16)
    for words in shelf.sketches[:, pool[order]]:
        distances += np.bitwise_count(words[:, None] ^ words)
    copies = np.tril(distances < _COPY_BITS * 64 * len(shelf.sketches)) & shelf.embedded[pool[order]]
    kept: Positions = order[np.argsort(copies.sum(axis=1) > count // 2, kind="stable")[:count]]
    return kept


def likeness(served: list[tuple[Memory, Found]]) -> Floats:
    """The cosine of each pair; zero for a memory whose own vector is not at hand."""
    size = max(1 if found.vector is None else len(found.vector) for _, found in served)
    vectors = np.array([np.zeros(size, np.float32) if found.vector is None else found.vector for _, found in served])
    cosines: Floats = np.einsum("ad,bd->ab", vectors, vectors)
    return cosines


def spread(ranked: list[tuple[Memory, Found]], alike: float) -> list[tuple[Memory, Found]]:
    """Move near-copies of a better hit behind the rest, with a score to match."""
    distinct: list[tuple[Memory, Found]] = []
    copies = []
    seen: list[Floats] = []
    for memory, found in ranked:
        if found.vector is not None and seen and float(np.einsum("sd,d->s", seen, found.vector).max()) > alike:
            copies.append((memory, found))
        else:
            distinct.append((memory, found))
            seen += [] if found.vector is None else [found.vector]
    if copies and (excess := copies[0][1].score - distinct[-1][1].score) > 0:
        copies = [
            (memory, replace(found, parts=found.parts | {"like a better hit": -excess})) for memory, found in copies
        ]
    return distinct + copies
