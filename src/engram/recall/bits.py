"""Vectors as sign bits: 48 bytes for 384 dimensions, which ranks nearly as well as floats."""

import numpy as np
from numpy.typing import NDArray

from engram.models.encoder import Encoded, Floats
from engram.store.passages import Vectors

Bytes = NDArray[np.uint8]
# A unit vector's dot product with its own signs, per root of its size, if its entries are normal.
_SELF_SIMILARITY = float(np.sqrt(2 / np.pi))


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
    """Estimates the cosine of each row of bits with each unit vector, as rows by queries."""
    size = queries.shape[-1]
    ones = np.unpackbits(rows, axis=-1, count=size).astype(np.float32)
    # Not the @ operator: for matrices this small, BLAS spends longer waking its threads than multiplying.
    products: Floats = np.einsum("rd,qd->rq", ones, queries)
    estimates: Floats = (2 * products - queries.sum(axis=-1)) / np.float32(_SELF_SIMILARITY * np.sqrt(size))
    return estimates


def unit_vectors(stored: list[bytes]) -> Floats:
    vectors = np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1).astype(np.float32)
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return units


def hamming(sketches: NDArray[np.uint64], vector: Floats) -> NDArray[np.uint16]:
    """The distance of each column of `sketches` from the vector's signs."""
    distances = np.zeros(sketches.shape[1], np.uint16)
    for row, word in zip(sketches, signs(vector).view(np.uint64), strict=True):
        distances += np.bitwise_count(row ^ word)
    return distances
