"""Candidates from Meilisearch, for the words of a query that no memory spells that way."""

import numpy as np

from engram.models.encoder import Encoder
from engram.recall.catalog import Shelf
from engram.recall.query import Query, Word, rarity
from engram.runtime import Context
from engram.store import memories
from engram.store.database import Connection
from engram.store.view import View
from engram.text.likeness import Texts
from engram.text.words import fold, spellings, tokens

_SHORTEST = 5
_MOST_WORDS = 8
_CHARS_READ = 20_000


def add_near_matches(
    ctx: Context, db: Connection, view: View, shelf: Shelf, query: Query, encoder: Encoder | None
) -> None:
    words = [word for word in query.words if _is_doubtful(word, encoder)][:_MOST_WORDS]
    if not ctx.runtime.mirror or not words:
        return
    found = ctx.runtime.mirror.search([word.token.surface for word in words], view.versions, view.projects)
    for word, ids in zip(words, found, strict=False):
        # The index may lag behind, so the database decides what exists and who may see it.
        if numbers := memories.numbers_among(db, view.memories(), ids):
            if not len(word.positions):
                word.reading = _nearest_spelling(db, next(id_ for id_ in ids if id_ in numbers), word.token.surface)
            word.also_in(np.flatnonzero(np.isin(shelf.item, list(numbers.values()))), ctx.settings.meilisearch.credit)
            word.rarity, word.floored = rarity(float(word.credits.sum()), len(shelf)), True


def _is_doubtful(word: Word, encoder: Encoder | None) -> bool:
    typed = word.token.surface
    if word.weak or word.literal or len(typed) < _SHORTEST or not typed.isalpha() or (word.credits == 1).any():
        return False
    return not (encoder and encoder.knows(typed))


def _nearest_spelling(db: Connection, memory_id: str, typed: str) -> str:
    """What the encoder should read in place of the typed word."""
    (memory,) = memories.select(db, memories.with_ids([memory_id]))
    words = spellings(tokens(f"{memory.title} {memory.why or ''} {memory.trigger or ''} {memory.text[:_CHARS_READ]}"))
    ordered = sorted(words)
    return ordered[Texts(ordered).likeness(fold(typed)).argmax()] if ordered else typed
