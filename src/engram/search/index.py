"""Indexes memories and turns: their terms in the transaction that writes them, their vectors then or soon after."""

import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

from engram.core.checks import checked_count
from engram.core.errors import StoreError
from engram.core.fields import SEARCHED
from engram.core.records import Memory, Turn
from engram.db import entities, memories, turns
from engram.db.database import Connection, Corpus, chunks, marks, new_id
from engram.db.view import Where, next_revision
from engram.handle import Handle, Progress
from engram.language import shape
from engram.language.dates import mentions_time
from engram.language.encoder import Encoder, Floats, meanwhile
from engram.language.words import index_terms, spellings, tokens
from engram.runtime import Context, operation
from engram.search import passages
from engram.search.passages import Passage, Waiting
from engram.search.pooling import kept_of
from engram.search.vectors import Vectors, packed, unit_vectors

logger = logging.getLogger("engram")
Item = Memory | Turn
PASSAGE_CHARS = 800  # longer texts are indexed in passages of at most this size
CATCH_UP = 32  # how many waiting passages an ordinary call embeds along the way
_EMBEDDED_AT_ONCE, _REINDEXED_AT_ONCE = 1024, 200
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")


class Trait(IntFlag):
    """What the search of the log weighs besides a passage's words."""

    ASKS = 1
    ENDS_ASKING = 2
    TELLS_TIME = 4
    FIRST_PERSON = 8


class Document(NamedTuple):
    """What is searched of an item."""

    heading: str
    """Goes with every passage."""
    body: str

    def passage(self, start: int, stop: int) -> str:
        return f"{self.heading}: {self.body[start:stop]}" if self.heading else self.body[start:stop]


@dataclass(frozen=True)
class Step:
    done: int
    left: int


class Indexer:
    """For one write. A few items are embedded before it, to sync the disk once; many after, to be found at once."""

    def __init__(self, ctx: Context, items: Sequence[Item], embed: bool, ahead: int = 0) -> None:
        """`ahead` widens "a few", for a write that needs its vectors. One text is encoded while that goes on."""
        self._ctx = ctx
        self._embed = embed
        self._waiting: dict[Corpus, list[Waiting]] = {corpus: [] for corpus in Corpus}
        self._vectors: Callable[[], dict[str, Vectors]] = dict
        self.model = ""
        few = max(CATCH_UP, ahead)
        documents = [document_of(item) for item in items] if embed and len(items) <= few else []
        texts = [each.passage(*span) for each in documents for span in shape.passages(each.body, PASSAGE_CHARS)]
        if 0 < len(texts) <= few and (encoder := ctx.runtime.encoders.get()):
            self.model = encoder.identity
            if ahead and len(texts) == 1 and ctx.caller.holds_store:  # a server has other requests for its cores
                self._vectors = meanwhile(lambda: _encoded(encoder, texts))
            else:
                encoded = _encoded(encoder, texts)
                self._vectors = lambda: encoded
        self._passages = {each: passages_of(each) for each in documents}

    def vector_of(self, item: Item) -> Floats | None:
        """Its first passage's unit vector, if that is made ahead of the write."""
        document = document_of(item)
        parts = self._passages.get(document)
        vectors = self._vectors().get(document.passage(parts[0].start, parts[0].stop)) if parts else None
        return unit_vectors([vectors.vector])[0] if vectors else None

    def add(self, db: Connection, item: Item, number: int, revision: int) -> None:
        document, corpus = document_of(item), Corpus.MEMORIES if isinstance(item, Memory) else Corpus.TURNS
        parts = self._passages.get(document) or passages_of(document)
        for passage, part in zip(passages.add(db, corpus, item.namespace, revision, number, parts), parts, strict=True):
            if vectors := self._vectors().get(document.passage(part.start, part.stop)):
                passages.set_vectors(db, corpus, item.namespace, passage, self.model, _kept(vectors, item))
            else:
                self._waiting[corpus].append(Waiting(passage, item.namespace, number, part.start, part.stop))

    def finish(self) -> None:
        """Call after the commit. The write stands whatever happens here."""
        if not (self._embed and any(self._waiting.values()) and (encoder := self._ctx.runtime.encoders.get())):
            return
        try:
            for corpus, waiting in self._waiting.items():
                for start in range(0, len(waiting), _EMBEDDED_AT_ONCE):
                    _embed(self._ctx, encoder, corpus, waiting[start : start + _EMBEDDED_AT_ONCE], wait=True)
        except StoreError as error:
            logger.warning("Stored, but found by keyword only until `engram index` runs. %s", error)


@operation()
def embed_some(ctx: Context, most: int = 1024) -> Step:
    """One step of `index`. Each is committed, so a stop loses little."""
    checked_count(most, "most")
    if not ctx.runtime.encoders.enabled:
        return Step(0, 0)
    encoder = ctx.runtime.encoders.require()
    with ctx.read() as (db, view):
        visible = list(view.versions)
        waiting = {
            corpus: passages.waiting(db, corpus, visible, encoder.identity, min(most, _EMBEDDED_AT_ONCE))
            for corpus in Corpus
        }
        total = sum(passages.count_waiting(db, corpus, visible, encoder.identity) for corpus in Corpus)
    done = sum(_embed(ctx, encoder, corpus, some, wait=True) for corpus, some in waiting.items() if some)
    return Step(done, total - done)


def catch_up(ctx: Context, encoder: Encoder, corpus: Corpus, waiting: list[Waiting]) -> None:
    """Embeds these if the store is free. For readers, who never wait."""
    with suppress(StoreError):
        with ctx.runtime.database.write({each.namespace for each in waiting}, wait=False):
            pass  # no use in embedding what could not be kept
        _embed(ctx, encoder, corpus, waiting, wait=False)


def reindex(ctx: Context, db: Connection) -> None:
    """Makes the whole index anew from the rows. Sound vectors are kept, since they take long to make."""
    _start_afresh(db)
    db.run("DELETE FROM mentions")
    revisions: dict[str, int] = dict(db.rows("SELECT name, revision FROM namespaces"))
    for corpus in Corpus:
        passages.clear_terms(db, corpus)
        every = db.column(f"SELECT seq FROM {corpus} ORDER BY seq")
        for numbers in chunks(every, _REINDEXED_AT_ONCE):
            _reindex_some(db, corpus, numbers, revisions)


def drop_vectors(db: Connection) -> None:
    """For when the model that made them was damaged."""
    _start_afresh(db)
    for corpus in Corpus:
        passages.clear_vectors(db, corpus)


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


def _embed(ctx: Context, encoder: Encoder, corpus: Corpus, waiting: list[Waiting], *, wait: bool) -> int:
    with ctx.runtime.database.read() as db:
        items = items_numbered(db, corpus, {each.item for each in waiting})
    documents = {number: document_of(item) for number, item in items.items()}
    texts = {each: documents[each.item].passage(each.start, each.stop) for each in waiting if each.item in documents}
    encoded = _encoded(encoder, texts.values())
    kept = {each: _kept(encoded[text], items[each.item]) for each, text in texts.items()}
    with ctx.runtime.database.write({each.namespace for each in texts}, wait=wait) as db:
        revisions = {name: next_revision(db, name) for name in sorted({each.namespace for each in texts})}
        for each, vectors in kept.items():
            passages.set_vectors(db, corpus, each.namespace, each.passage, encoder.identity, vectors)
        touched = {(revisions[each.namespace], each.item) for each in texts}
        db.run_many(f"UPDATE {corpus} SET revision = ? WHERE seq = ?", sorted(touched))
    return len(texts)


def _encoded(encoder: Encoder, texts: Collection[str]) -> dict[str, Vectors]:
    distinct = list(dict.fromkeys(texts))
    if len(distinct) == 1:
        return {distinct[0]: packed(encoder.encode(distinct[0]))}
    return {distinct[position]: packed(encoded) for position, encoded in encoder.encode_many(distinct)}


def _kept(vectors: Vectors, item: Item) -> Vectors:
    return kept_of(vectors, item.role) if isinstance(item, Turn) else vectors


def _start_afresh(db: Connection) -> None:
    """Readers drop what they have cached."""
    db.run("UPDATE namespaces SET revision = revision + 1, epoch = ?", [new_id()])
    db.run("DELETE FROM items_index")


def _reindex_some(db: Connection, corpus: Corpus, numbers: Sequence[int], revisions: dict[str, int]) -> None:
    kept = passages.sound_vectors(db, corpus, numbers)
    passages.delete(db, corpus, numbers)
    for number, item in items_numbered(db, corpus, numbers).items():
        parts = passages_of(document_of(item))
        added = passages.add(db, corpus, item.namespace, revisions[item.namespace], number, parts)
        for passage, part in zip(added, parts, strict=True):
            if found := kept.get((number, part.start, part.stop)):
                passages.set_vectors(db, corpus, item.namespace, passage, found[0], _kept(found[1], item))
        if isinstance(item, Memory):
            entities.add(db, item, number)


def index(memory: Handle, *, progress: Progress | None = None) -> int:
    """Embed whatever is waiting, and return how many passages that was. `progress` gets done and total."""
    done = 0
    while (step := memory.run(embed_some, max(done, 64))).done:
        done += step.done
        if progress:
            progress(done, done + step.left)
    return done
