"""Memories as the sorting sees them: a direction, and the phrases that could name them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engram.curate.tree.naming import Phrases, phrases_of
from engram.domain.kinds import Origin
from engram.domain.records import Memory
from engram.models.encoder import Floats
from engram.recall.bits import unit_vectors
from engram.store import memories, passages
from engram.store.database import Connection, Corpus, chunks
from engram.store.view import Where

WORDS = ""
SORTED = "m.status IN ('open', 'stale', 'resolved')"
_WORD_DIMENSIONS = 1024
_ROUNDS = 15
_STARTS = 4


@dataclass
class Leaf:
    memory: Memory
    vector: Floats | None = None
    """None while it waits for the model."""

    @property
    def is_trusted(self) -> bool:
        return self.memory.origin is not Origin.UNTRUSTED

    @cached_property
    def phrases(self) -> Phrases:
        return phrases_of(self.memory)


def space_of(db: Connection, namespace: str) -> str:
    """The model that embedded the namespace's latest memories, if any did."""
    sql = "SELECT model FROM memories_passages WHERE namespace = ? AND model <> '' ORDER BY seq DESC LIMIT 1"
    return next((str(model) for (model,) in db.rows(sql, [namespace])), WORDS)


def load(db: Connection, where: Where, space: str) -> list[Leaf]:
    found = {number: Leaf(memory) for number, memory in memories.numbered(db, where).items()}
    if space == WORDS:
        for leaf in found.values():
            leaf.vector = _word_vector(leaf.phrases)
    else:
        for some in chunks(list(found)):
            for number, stored in passages.opening_vectors(db, Corpus.MEMORIES, space, some).items():
                found[number].vector = unit_vectors([stored])[0]
    return list(found.values())


def unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return units


def cluster(leaves: Sequence[Leaf], count: int) -> list[list[Leaf]]:
    """Spherical k-means on what sets them apart, the best of a few starts. The largest group comes first."""
    vectors = np.stack([leaf.vector for leaf in leaves if leaf.vector is not None])
    vectors = unit(vectors - vectors.mean(axis=0))
    random = np.random.default_rng(0)
    _, labels = max((_k_means(vectors, count, random) for _ in range(_STARTS)), key=lambda tried: tried[0])
    groups = [[leaves[int(row)] for row in np.flatnonzero(labels == label)] for label in range(count)]
    return sorted(groups, key=len, reverse=True)


def _k_means(vectors: Floats, count: int, random: np.random.Generator) -> tuple[float, Floats]:
    centres = vectors[[random.integers(len(vectors))]]
    while len(centres) < count:
        distance = np.maximum(1 - _likeness(vectors, centres).max(axis=1), 1e-6).astype(float) ** 2
        centres = np.vstack([centres, vectors[random.choice(len(vectors), p=distance / distance.sum())]])
    labels = np.full(len(vectors), -1)
    for _ in range(_ROUNDS):
        likeness = _likeness(vectors, centres)
        if (labels == (labels := likeness.argmax(axis=1))).all():
            break
        centres = unit(np.stack([vectors[labels == label].sum(axis=0) for label in range(count)]))
    return float(likeness.max(axis=1).sum()), labels.astype(np.float32)


def _likeness(vectors: Floats, centres: Floats) -> Floats:
    # Not the @ operator, whose threads would take the cores from recall.
    products: Floats = np.einsum("rd,cd->rc", vectors, centres)
    return products


def _word_vector(phrases: Phrases) -> Floats:
    vector = np.zeros(_WORD_DIMENSIONS, np.float32)
    for terms, phrase in phrases.items():
        if len(terms) == 1:
            hashed = zlib.crc32(terms[0].encode())
            vector[hashed % _WORD_DIMENSIONS] += phrase.weight if hashed >> 31 else -phrase.weight
    return unit(vector)
