"""Indexes what is written: terms in the same transaction, vectors then or soon after."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from engram.domain.checks import checked_count
from engram.domain.errors import StoreError
from engram.models.encoder import Encoder, Floats
from engram.recall.bits import packed, unit_vectors
from engram.recall.documents import Document, Item, corpus_of, document_of, items_numbered, passages_of
from engram.runtime import Context
from engram.store import passages
from engram.store.database import Connection, Corpus
from engram.store.passages import Passage, Vectors, Waiting
from engram.store.view import next_revision

logger = logging.getLogger("engram")
_CHUNK = 1024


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
        few = max(ctx.settings.encoder.catch_up, ahead)
        if embed and len(items) <= few:
            documents = [document_of(item) for item in items]
            self._passages = {each: passages_of(each, ctx.settings.search.passage_chars) for each in documents}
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
        parts = self._passages.get(document) or passages_of(document, self._ctx.settings.search.passage_chars)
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
        waiting = passages.waiting(db, corpus, view.versions, encoder.identity, ctx.settings.encoder.catch_up)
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
