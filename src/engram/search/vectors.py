"""How vectors are stored and compared: as sign bits, 48 bytes for 384 dimensions, which rank nearly as well."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engram.language.encoder import Encoded, Floats, unit

Bytes = NDArray[np.uint8]
# A unit vector's dot product with its own signs, per root of its size, if its entries are normal.
SELF_SIMILARITY = float(np.sqrt(2 / np.pi))
_BLOCK = 4096  # this many sketches are compared at once, so that the steps between stay in the processor's cache


class Vectors(NamedTuple):
    """One passage as the encoder sees it."""

    sketch: bytes
    """The sentence vector's signs."""
    vector: bytes
    """The sentence vector, a signed byte for each dimension."""
    tokens: bytes
    """The signs of each telling token's vector."""


def packed(encoded: Encoded) -> Vectors:
    scaled = encoded.vector * (127 / max(float(np.abs(encoded.vector).max()), 1e-9))
    return Vectors(
        signs(encoded.vector).tobytes(), scaled.round().astype(np.int8).tobytes(), signs(encoded.tokens).tobytes()
    )


def signs(vectors: Floats) -> Bytes:
    """Padded to whole 64-bit words."""
    bits = np.packbits(vectors > 0, axis=-1)
    spare = -bits.shape[-1] % 8
    return np.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, spare)]) if spare else bits


def similarity(rows: Bytes, queries: Floats) -> Floats:
    """Estimates the cosine of each row of bits with each unit vector, as queries by rows."""
    size = queries.shape[-1]
    ones = np.unpackbits(rows, axis=-1, count=size).astype(np.float32)
    # Not the @ operator: for matrices this small, BLAS spends longer waking its threads than multiplying.
    products: Floats = np.vecdot(ones[:, None], queries).T
    estimates: Floats = (products - queries.sum(axis=-1, keepdims=True) / 2) * (2 / (SELF_SIMILARITY * size**0.5))
    return estimates


def unit_vectors(stored: list[bytes]) -> Floats:
    return unit(np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1).astype(np.float32))


def hamming(sketches: NDArray[np.uint64], vector: Floats) -> NDArray[np.uint16]:
    """The distance of each column of `sketches` from the vector's signs."""
    distances, words = np.empty(sketches.shape[1], np.uint16), signs(vector).view(np.uint64)[:, None]
    for start in range(0, len(distances), _BLOCK):
        block = slice(start, start + _BLOCK)
        np.add.reduce(np.bitwise_count(sketches[:, block] ^ words), 0, np.uint16, out=distances[block])
    return distances


def fit_together(vectors: Sequence[Any], tokens: Sequence[Any], size: int) -> bool:
    """Whether these parts of passages' `Vectors` have the lengths that they should, with a model of this size."""
    if {*map(type, vectors), *map(type, tokens)} != {bytes} or {*map(len, vectors)} != {size} or not size:
        return False
    return all(length and not length % width_of(size) for length in {*map(len, tokens)})


def width_of(size: int) -> int:
    """How many bytes the signs of a vector take."""
    return -(-size // 64) * 8


def are_sound_vectors(sketch: bytes, vector: bytes, tokens: bytes) -> bool:
    """A sketch holds the vector's signs, so each checks the other."""
    size = len(vector) if isinstance(vector, bytes) else 0
    if not (fit_together([vector], [tokens], size) and isinstance(sketch, bytes) and len(sketch) == width_of(size)):
        return False
    numbers = np.frombuffer(vector, np.int8)
    is_positive = np.unpackbits(np.frombuffer(sketch, np.uint8), count=len(vector)).view(bool)
    return bool(numbers.any()) and not np.where(is_positive, numbers < 0, numbers > 0).any()
