"""Reading items: by path, by filter, and ranked for a query by a scan of their keywords and vectors."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from engram.domain.checks import checked_count, checked_data, required_text, storable
from engram.domain.errors import StoreError
from engram.domain.items import Item, ItemFilter
from engram.models.encoder import Encoder, Floats
from engram.recall.bits import packed
from engram.runtime import Context
from engram.store import items
from engram.store.database import Connection, chunks, marks
from engram.store.items import Index
from engram.store.view import Where
from engram.text import shape
from engram.text.item_values import checked_path, fields_matcher, texts_in
from engram.text.secrets import redact_data
from engram.text.words import content_terms, index_terms, tokens

_MEANING = 0.7
_MOST_PASSAGES = 64
_EMBEDDED_A_SEARCH = 256


def get_item(ctx: Context, collection: str, path: list[str]) -> Item | None:
    where = items.at(ctx.caller.agent, required_text(collection, "collection"), checked_path(path))
    with ctx.runtime.database.read() as db:
        return next(iter(items.numbered(db, items.numbers(db, where)).values()), None)


def item_folders(ctx: Context, collection: str) -> list[tuple[str, ...]]:
    """The paths that have an item directly beneath them, sorted."""
    where = items.under(ctx.caller.agent, required_text(collection, "collection"), ())
    with ctx.runtime.database.read() as db:
        return sorted({path[:-1] for path in items.paths(db, where)})


def find_items(
    ctx: Context,
    collection: str,
    under: list[str],
    query: str | None,
    having: ItemFilter,
    limit: int | None,
    offset: int = 0,
) -> list[Item]:
    """The items beneath a path that pass the filter: the oldest first, or with a query the best first."""
    where = items.under(
        ctx.caller.agent, required_text(collection, "collection"), checked_path(under, may_be_empty=True)
    )
    start = checked_count(offset, "offset")
    stop = None if limit is None else start + checked_count(limit, "limit")
    # What is stored was redacted, and the caller may quote it as they gave it.
    wanted = redact_data(checked_data(having.data, ctx.settings.store.max_text))[0]
    passes, asked = fields_matcher(wanted), storable(query or "").strip()[: ctx.settings.search.query_chars]
    encoder = ctx.runtime.encoders.get() if asked else None
    if asked:
        _catch_up(ctx, where, encoder)
    with ctx.runtime.database.read() as db:
        most = None if asked else stop
        if wanted:
            found = list(islice((number for number, data, _ in items.contents(db, where) if passes(data)), most))
        else:
            found = items.numbers(db, where, most)
        scores = _scores(_indexes(ctx, db, where, found), asked, encoder) if asked else {}
        page = sorted(found, key=lambda number: -scores.get(number, -math.inf))[start:stop]
        loaded = items.numbered(db, page)
    return [replace(loaded[number], score=scores.get(number)) for number in page]


def index_of(ctx: Context, data: dict[str, Any], searched: list[str] | None, encoder: Encoder | None) -> Index:
    text = "\n".join(texts_in(data) if searched is None else searched).strip()
    terms = f" {' '.join(sorted(index_terms(tokens(text))))} " if text else ""
    if encoder is None:
        return Index(terms)
    spans = shape.passages(text, ctx.settings.search.passage_chars)[:_MOST_PASSAGES] if text else []
    vectors = (packed(encoder.encode(text[start:stop])).vector for start, stop in spans)
    return Index(terms, encoder.identity, b"".join(vectors))


def _catch_up(ctx: Context, where: Where, encoder: Encoder | None) -> None:
    """Index some of what was imported, or stored without this model. A reader never waits for the store."""
    current = "SELECT 1 FROM items_index x WHERE x.item = i.seq AND ? IN (x.model, '')"
    with ctx.runtime.database.read() as db:
        waiting = where.also(f"NOT EXISTS ({current})", encoder.identity if encoder else "")
        if not (numbers := items.numbers(db, waiting, _EMBEDDED_A_SEARCH)):
            return
        stored = items.numbered(db, numbers)
        contents = list(items.contents(db, Where(f"i.seq IN {marks(numbers)}", tuple(numbers))))
    made = {number: index_of(ctx, data, searched, encoder) for number, data, searched in contents}
    with suppress(StoreError), ctx.runtime.database.write([ctx.caller.agent], wait=False) as db:
        for number, index in made.items():
            items.set_index(db, number, stored[number].revision, index)


def _indexes(ctx: Context, db: Connection, where: Where, found: list[int]) -> dict[int, Index]:
    """Of the items that are searched. Those that still wait for an index are found by keyword."""
    known = items.indexes(db, where)
    if any(number not in known for number in found):
        waiting = where.also("NOT EXISTS (SELECT 1 FROM items_index x WHERE x.item = i.seq)")
        known |= {number: index_of(ctx, data, searched, None) for number, data, searched in items.contents(db, waiting)}
    return {number: known[number] for number in found if known[number].terms}


def _scores(indexes: dict[int, Index], query: str, encoder: Encoder | None) -> dict[int, float]:
    """The best passage's cosine, blended with the share of the query's words that the item holds."""
    if not indexes:
        return {}
    scores = _coverage(list(indexes.values()), query)
    embedded = [bool(encoder and each.model == encoder.identity) for each in indexes.values()]
    if encoder and any(embedded):
        blobs = [each.vectors for each, has_vectors in zip(indexes.values(), embedded, strict=True) if has_vectors]
        asked = encoder.encode_query(query.split())[0]
        meaning = np.concatenate([_best_cosines(some, asked) for some in chunks(blobs)])
        scores[embedded] = _MEANING * meaning + (1 - _MEANING) * scores[embedded]
    return dict(zip(indexes, scores.round(4).tolist(), strict=True))


def _coverage(indexes: list[Index], query: str) -> Floats:
    """Rare words count for more."""
    covered, total = np.zeros(len(indexes)), 0.0
    for word in (f" {term} " for term in sorted(content_terms(query))):
        holds = np.array([word in each.terms for each in indexes])
        weight = math.log(1 + len(indexes) / (1 + holds.sum()))
        covered, total = covered + weight * holds, total + weight
    return covered / (total or 1)


def _best_cosines(blobs: Sequence[bytes], query: Floats) -> Floats:
    vectors = np.frombuffer(b"".join(blobs), np.int8).reshape(-1, len(query)).astype(np.float32)
    cosines = np.einsum("pd,d->p", vectors, query) / np.maximum(np.linalg.norm(vectors, axis=1), 1e-9)
    counts = np.array([len(blob) // len(query) for blob in blobs])
    best: Floats = np.maximum.reduceat(cosines, counts.cumsum() - counts)
    return best
