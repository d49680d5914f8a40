"""Keeps one long memory, or many near-copies, from crowding out the rest."""

from dataclasses import dataclass, replace

import numpy as np

from engram.domain.records import Memory
from engram.models.encoder import Floats
from engram.recall.catalog import Positions, Shelf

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
