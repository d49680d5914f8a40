"""Indexes what is written: terms in the same transaction, vectors then or soon after."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engram.core.checks import checked_count
from engram.core.errors import StoreError
from engram.core.fields import SEARCHED
from engram.core.records import Memory, Turn
from engram.db import entities, memories, passages, turns
from engram.db.database import Connection, Corpus, chunks, marks, new_id
from engram.db.passages import Passage, Vectors, Waiting, fit_together
from engram.db.view import Where, next_revision
from engram.language import shape
from engram.language.dates import mentions_time
from engram.language.encoder import Encoded, Encoder, Floats
from engram.language.words import index_terms, spellings, tokens
from engram.runtime import Context, operation

# Vectors as sign bits: 48 bytes for 384 dimensions, which ranks nearly as well as floats.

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


# What of a memory or a turn is searched, and how it is cut into passages.

Item = Memory | Turn
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")
PASSAGE_CHARS = 800  # longer texts are indexed in passages of at most this size


class Trait(IntFlag):
    ASKS = 1
    ENDS_ASKING = 2
    TELLS_TIME = 4
    FIRST_PERSON = 8


class Document(NamedTuple):
    heading: str
    """Goes with every passage."""
    body: str

    def passage(self, start: int, stop: int) -> str:
        return f"{self.heading}: {self.body[start:stop]}" if self.heading else self.body[start:stop]


def corpus_of(item: Item) -> Corpus:
    return Corpus.MEMORIES if isinstance(item, Memory) else Corpus.TURNS


def items_numbered(db: Connection, corpus: Corpus, numbers: Collection[int]) -> Mapping[int, Item]:
    where = Where(f"seq IN {marks(numbers)}", tuple(numbers))
    return memories.numbered(db, where) if corpus is Corpus.MEMORIES else turns.numbered(db, where)


def document_of(item: Item) -> Document:
    if isinstance(item, Turn):
        return Document("", item.text)
    own_title = "" if _bare(item.title) in _bare(item.text[: 8 * len(item.title)]) else item.title
    heading = " > ".join(filter(None, [item.context, own_title]))
    body = (getattr(item, name) for name in SEARCHED if name != "title")
    return Document(shape.clip(heading, 200), "\n".join(filter(None, body)))


def passages_of(document: Document) -> list[Passage]:
    found = []
    for start, stop in shape.passages(document.body, PASSAGE_CHARS):
        words = tokens(document.passage(start, stop))
        length = sum(not word.stop for word in words)
        found.append(
            Passage(start, stop, length, _traits(document.body[start:stop]), index_terms(words), spellings(words))
        )
    return found


def _bare(text: str) -> str:
    return re.sub(r"\W+", "", text)


def _traits(text: str) -> int:
    return (
        Trait.ASKS.value * ("?" in text or "？" in text)
        + Trait.ENDS_ASKING.value * text.rstrip().endswith(("?", "？"))
        + Trait.TELLS_TIME.value * mentions_time(text)
        + Trait.FIRST_PERSON.value * bool(_FIRST_PERSON.search(text))
    )


# Indexes what is written: terms in the same transaction, vectors then or soon after.

logger = logging.getLogger("engram")
_CHUNK = 1024
CATCH_UP = 32  # how many waiting passages an ordinary call embeds along the way


@dataclass(frozen=True)
class Step:
    done: int
    left: int


class Indexer:
    """For one write. A few items are embedded before it, to sync the disk once; many after, to be found at once."""

    def __init__(self, ctx: Context, items: Sequence[Item], embed: bool, ahead: int = 0) -> None:
        """`ahead` widens "a few", for a write that needs its vectors."""
        self._ctx = ctx
        self._embed = embed
        self._waiting: dict[Corpus, list[Waiting]] = {corpus: [] for corpus in Corpus}
        self._passages: dict[Document, list[Passage]] = {}
        self._vectors: dict[str, Vectors] = {}
        self.model = ""
        few = max(CATCH_UP, ahead)
        if embed and len(items) <= few:
            documents = [document_of(item) for item in items]
            self._passages = {each: passages_of(each) for each in documents}
            texts = [each.passage(part.start, part.stop) for each, parts in self._passages.items() for part in parts]
            if 0 < len(texts) <= few and (encoder := ctx.runtime.encoders.get()):
                self._vectors, self.model = _encoded(encoder, texts), encoder.identity

    def vector_of(self, item: Item) -> Floats | None:
        """Its first passage's unit vector, if that was made ahead of the write."""
        document = document_of(item)
        parts = self._passages.get(document)
        vectors = self._vectors.get(document.passage(parts[0].start, parts[0].stop)) if parts else None
        return unit_vectors([vectors.vector])[0] if vectors else None

    def add(self, db: Connection, item: Item, number: int, revision: int) -> None:
        document, corpus = document_of(item), corpus_of(item)
        parts = self._passages.get(document) or passages_of(document)
        for passage, part in zip(passages.add(db, corpus, item.namespace, revision, number, parts), parts, strict=True):
            if vectors := self._vectors.get(document.passage(part.start, part.stop)):
                passages.set_vectors(db, corpus, item.namespace, passage, self.model, vectors)
            else:
                self._waiting[corpus].append(Waiting(passage, item.namespace, number, part.start, part.stop))

    def finish(self) -> None:
        """Call after the commit. The write stands whatever happens here."""
        if not (self._embed and any(self._waiting.values()) and (encoder := self._ctx.runtime.encoders.get())):
            return
        try:
            for corpus, waiting in self._waiting.items():
                for start in range(0, len(waiting), _CHUNK):
                    _embed(self._ctx, encoder, corpus, waiting[start : start + _CHUNK], wait=True)
        except StoreError as error:
            logger.warning("Stored, but found by keyword only until `engram index` runs. %s", error)


@operation()
def embed_some(ctx: Context, most: int) -> Step:
    """One step of `index`. Each is committed, so a stop loses little."""
    checked_count(most, "most")
    if not ctx.runtime.encoders.enabled:
        return Step(0, 0)
    encoder = ctx.runtime.encoders.require()
    with ctx.read() as (db, view):
        visible = list(view.versions)
        waiting = {
            corpus: passages.waiting(db, corpus, visible, encoder.identity, min(most, _CHUNK)) for corpus in Corpus
        }
        total = sum(passages.count_waiting(db, corpus, visible, encoder.identity) for corpus in Corpus)
    done = sum(_embed(ctx, encoder, corpus, some, wait=True) for corpus, some in waiting.items() if some)
    return Step(done, total - done)


def catch_up(ctx: Context, encoder: Encoder, corpus: Corpus) -> None:
    """Embed a little of what is waiting, if the store is free. For readers, who never wait."""
    with ctx.read() as (db, view):
        waiting = passages.waiting(db, corpus, view.versions, encoder.identity, CATCH_UP)
    if waiting:
        with suppress(StoreError):
            with ctx.runtime.database.write({each.namespace for each in waiting}, wait=False):
                pass  # no use in embedding what could not be kept
            _embed(ctx, encoder, corpus, waiting, wait=False)


def _embed(ctx: Context, encoder: Encoder, corpus: Corpus, waiting: list[Waiting], *, wait: bool) -> int:
    with ctx.runtime.database.read() as db:
        documents = {n: document_of(item) for n, item in items_numbered(db, corpus, {w.item for w in waiting}).items()}
    texts = {each: documents[each.item].passage(each.start, each.stop) for each in waiting if each.item in documents}
    vectors = _encoded(encoder, texts.values())
    with ctx.runtime.database.write({each.namespace for each in texts}, wait=wait) as db:
        revisions = {name: next_revision(db, name) for name in sorted({each.namespace for each in texts})}
        for each, text in texts.items():
            passages.set_vectors(db, corpus, each.namespace, each.passage, encoder.identity, vectors[text])
        touched = {(revisions[each.namespace], each.item) for each in texts}
        db.run_many(f"UPDATE {corpus} SET revision = ? WHERE seq = ?", sorted(touched))
    return len(texts)


def _encoded(encoder: Encoder, texts: Collection[str]) -> dict[str, Vectors]:
    distinct = list(dict.fromkeys(texts))
    if len(distinct) == 1:
        return {distinct[0]: packed(encoder.encode(distinct[0]))}
    return {distinct[position]: packed(encoded) for position, encoded in encoder.encode_many(distinct)}


# Makes the search index anew from the rows.

_BATCH = 200
_Kept = dict[tuple[int, int, int], tuple[str, Vectors]]


def reindex(ctx: Context, db: Connection) -> None:
    """It needs the whole store. Sound vectors are kept, since they take long to make; the rest wait for `index`."""
    db.run("UPDATE namespaces SET revision = revision + 1, epoch = ?", [new_id()])
    revisions: dict[str, int] = dict(db.rows("SELECT name, revision FROM namespaces"))
    for table in ("mentions", "items_index"):
        db.run(f"DELETE FROM {table}")
    for corpus in Corpus:
        db.run(f"DELETE FROM {corpus}_terms")
        db.run(f"DELETE FROM {corpus}_words")
        db.run(f"DELETE FROM {corpus}_passages WHERE item NOT IN (SELECT seq FROM {corpus})")
        db.run(f"DELETE FROM {corpus}_vectors WHERE passage NOT IN (SELECT seq FROM {corpus}_passages)")
        for numbers in chunks([number for (number,) in db.rows(f"SELECT seq FROM {corpus} ORDER BY seq")], _BATCH):
            kept = _sound_vectors(db, corpus, list(numbers))
            passages.delete(db, corpus, numbers)
            for number, item in items_numbered(db, corpus, numbers).items():
                _index(ctx, db, corpus, (number, item), revisions[item.namespace], kept)


def drop_vectors(db: Connection) -> None:
    """For when the model that made them was damaged."""
    db.run("UPDATE namespaces SET revision = revision + 1, epoch = ?", [new_id()])
    db.run("DELETE FROM items_index")
    for corpus in Corpus:
        db.run(f"DELETE FROM {corpus}_vectors")
        db.run(f"UPDATE {corpus}_passages SET model = '', sketch = NULL")


def _sound_vectors(db: Connection, corpus: Corpus, items: list[int]) -> _Kept:
    rows = db.rows(
        f"SELECT p.item, p.start, p.stop, p.model, p.sketch, v.vector, v.tokens FROM {corpus}_passages p"
        f" JOIN {corpus}_vectors v ON v.passage = p.seq WHERE p.item IN {marks(items)} AND p.model <> ''",
        items,
    )
    return {row[:3]: (row[3], Vectors(*row[4:])) for row in rows if are_sound_vectors(*row[4:])}


def _index(ctx: Context, db: Connection, corpus: Corpus, row: tuple[int, Item], revision: int, kept: _Kept) -> None:
    number, item = row
    parts = passages_of(document_of(item))
    for passage, part in zip(passages.add(db, corpus, item.namespace, revision, number, parts), parts, strict=True):
        if found := kept.get((number, part.start, part.stop)):
            passages.set_vectors(db, corpus, item.namespace, passage, *found)
    if isinstance(item, Memory):
        entities.add(db, item, number)


def are_sound_vectors(sketch: bytes, vector: bytes, tokens: bytes) -> bool:
    """A sketch holds the vector's signs, so each checks the other."""
    if not fit_together(sketch, vector, tokens):
        return False
    numbers = np.frombuffer(vector, np.int8)
    is_positive = np.unpackbits(np.frombuffer(sketch, np.uint8), count=len(vector)).view(bool)
    return bool(numbers.any()) and not np.where(is_positive, numbers < 0, numbers > 0).any()
