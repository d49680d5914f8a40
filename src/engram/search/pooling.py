"""The log keeps fewer vectors of what agents wrote, since in full those take twelve times the room of their text.

A reply keeps a few vectors that each stand for several tokens. A tool call keeps only its sketch. Keywords make up
for what that blurs.
"""

import numpy as np

from engram.core.kinds import Role
from engram.language.encoder import Floats
from engram.search.catalog import Positions, Shelf
from engram.search.vectors import Vectors

POOLED = 32  # so many vectors of tokens are kept of a passage of a reply
# Fitted so that a word scores on average as it would among all tokens. It gains a share of what it lacks:
_UNSPELT, _SPELT = 0.11, 0.62  # against a sketch, by whether the passage has the word,
_POOLED_BLUR = 0.35  # and this much of that against pooled tokens


def kept_of(vectors: Vectors, role: Role) -> Vectors:
    if role is Role.TOOL:
        return Vectors(vectors.sketch, b"", b"")
    if role is Role.ASSISTANT and len(vectors.tokens) > POOLED * len(vectors.sketch):
        return vectors._replace(tokens=_pooled(vectors.tokens, len(vectors.sketch)))
    return vectors


def _pooled(tokens: bytes, width: int) -> bytes:
    """Picks the tokens that best stand for the rest. Each then takes the signs that most of its group have."""
    rows = np.frombuffer(tokens, np.uint8).reshape(-1, width)
    words = rows.view(np.uint64)
    distances = np.bitwise_count(words[:, None] ^ words).sum(axis=2, dtype=np.int32)
    picked, nearest = [], np.full(len(rows), 4 * width, np.int32)
    for _ in range(POOLED):
        picked.append(best := int(np.minimum(distances, nearest).sum(axis=1).argmin()))
        nearest = np.minimum(nearest, distances[best])
    picked.sort()
    signs = 2 * np.unpackbits(rows, axis=1).astype(np.float32) - 1
    members = distances[picked].argmin(axis=0) == np.arange(POOLED)[:, None]
    return np.packbits(np.einsum("gt,td->gd", members, signs) + signs[picked] / 2 > 0, axis=1).tobytes()


def from_sketch(sketch: bytes, size: int) -> tuple[bytes, bytes]:
    """It stands for the sentence vector, and for the tokens."""
    return (2 * np.unpackbits(np.frombuffer(sketch, np.uint8), count=size).view(np.int8) - 1).tobytes(), sketch


def blur_of(shelf: Shelf, positions: Positions, token_bytes: list[int]) -> Floats:
    """For each passage: 1 if it has only a sketch, and 0 if it has all its tokens."""
    counts = np.array(token_bytes) // (8 * len(shelf.sketches))
    is_sketch = (counts == 1) & shelf.having(lambda facet: facet["role"] == Role.TOOL)[positions]
    is_pooled = (counts == POOLED) & shelf.having(lambda facet: facet["role"] == Role.ASSISTANT)[positions]
    blur: Floats = is_sketch + np.float32(_POOLED_BLUR) * is_pooled
    return blur


def made_up(by_word: Floats, credits: Floats, blur: Floats) -> Floats:
    raised: Floats = by_word + blur * (1 - by_word) * (_UNSPELT + (_SPELT - _UNSPELT) * credits)
    return raised
