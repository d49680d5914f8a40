"""The operations on items. A query ranks them by a scan of their keywords and vectors."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from engram.core import limits
from engram.core.checks import checked_count, checked_data, checked_list, required_text, storable, with_strings
from engram.core.errors import ItemChanged, NotAllowed, StoreError
from engram.core.kinds import Origin
from engram.core.limits import QUERY_CHARS
from engram.core.records import Memory
from engram.core.times import to_micros
from engram.db.database import Connection, chunks, marks
from engram.db.view import Where, next_revision
from engram.features.items import rows
from engram.features.items.rows import Index
from engram.features.items.values import (
    Item,
    ItemChange,
    ItemFilter,
    as_json,
    checked_change,
    checked_path,
    fields_matcher,
    texts_in,
)
from engram.handle import Handle
from engram.language import shape
from engram.language.encoder import Encoder, Floats
from engram.language.secrets import redact, redact_data
from engram.language.shape import canonical, sentences
from engram.language.words import content_terms, index_terms, tokens
from engram.memories.echoes import blanked
from engram.memories.erasure import Erasure, withdraws
from engram.runtime import Context, operation
from engram.search.index import PASSAGE_CHARS
from engram.search.vectors import packed

_MEANING = 0.7
_MOST_PASSAGES = 64  # of a longer item, only these are searched by meaning
_EMBEDDED_A_SEARCH = 256


@operation(reads=True)
def get_item(ctx: Context, collection: str, path: Sequence[str] = ()) -> Item | None:
    where = rows.at(ctx.caller.agent, required_text(collection, "collection"), checked_path(path))
    with ctx.runtime.database.read() as db:
        return next(iter(rows.numbered(db, rows.numbers(db, where)).values()), None)


@operation(reads=True)
def item_folders(ctx: Context, collection: str) -> list[tuple[str, ...]]:
    """The paths that have an item directly beneath them, sorted."""
    where = rows.under(ctx.caller.agent, required_text(collection, "collection"), ())
    with ctx.runtime.database.read() as db:
        return sorted({path[:-1] for path in rows.paths(db, where)})


@operation(reads=True)
def find_items(
    ctx: Context,
    collection: str,
    under: Sequence[str] = (),
    query: str | None = None,
    having: ItemFilter = ItemFilter(),
    limit: int | None = None,
    offset: int = 0,
) -> list[Item]:
    """The items beneath a path that pass the filter: the oldest first, or with a query the best first."""
    where = rows.under(
        ctx.caller.agent, required_text(collection, "collection"), checked_path(under, may_be_empty=True)
    )
    start = checked_count(offset, "offset")
    stop = None if limit is None else start + checked_count(limit, "limit")
    # What is stored was redacted, and the caller may quote it as they gave it.
    wanted = redact_data(checked_data(having.data, ctx.settings.store.max_text))[0]
    passes, asked = fields_matcher(wanted), storable(query or "").strip()[:QUERY_CHARS]
    encoder = ctx.runtime.encoders.get() if asked else None
    if asked:
        _catch_up(ctx, where, encoder)
    with ctx.runtime.database.read() as db:
        most = None if asked else stop
        if wanted:
            found = list(islice((number for number, data, _ in rows.contents(db, where) if passes(data)), most))
        else:
            found = rows.numbers(db, where, most)
        scores = _scores(_indexes(db, where, found), asked, encoder) if asked else {}
        page = sorted(found, key=lambda number: -scores.get(number, -math.inf))[start:stop]
        loaded = rows.numbered(db, page)
    return [replace(loaded[number], score=scores.get(number)) for number in page]


def index_of(data: dict[str, Any], searched: list[str] | None, encoder: Encoder | None) -> Index:
    text = "\n".join(texts_in(data) if searched is None else searched).strip()
    terms = f" {' '.join(sorted(index_terms(tokens(text))))} " if text else ""
    if encoder is None:
        return Index(terms)
    spans = shape.passages(text, PASSAGE_CHARS)[:_MOST_PASSAGES] if text else []
    vectors = (packed(encoder.encode(text[start:stop])).vector for start, stop in spans)
    return Index(terms, encoder.identity, b"".join(vectors))


def _catch_up(ctx: Context, where: Where, encoder: Encoder | None) -> None:
    """Index some of what was imported, or stored without this model. A reader never waits for the store."""
    current = "SELECT 1 FROM items_index x WHERE x.item = i.seq AND ? IN (x.model, '')"
    with ctx.runtime.database.read() as db:
        waiting = where.also(f"NOT EXISTS ({current})", encoder.identity if encoder else "")
        if not (numbers := rows.numbers(db, waiting, _EMBEDDED_A_SEARCH)):
            return
        stored = rows.numbered(db, numbers)
        contents = list(rows.contents(db, Where(f"i.seq IN {marks(numbers)}", tuple(numbers))))
    made = {number: index_of(data, searched, encoder) for number, data, searched in contents}
    with suppress(StoreError), ctx.runtime.database.write([ctx.caller.agent], wait=False) as db:
        for number, index in made.items():
            rows.set_index(db, number, stored[number].revision, index)


def _indexes(db: Connection, where: Where, found: list[int]) -> dict[int, Index]:
    """Of the items that are searched. Those that still wait for an index are found by keyword."""
    known = rows.indexes(db, where)
    if any(number not in known for number in found):
        waiting = where.also("NOT EXISTS (SELECT 1 FROM items_index x WHERE x.item = i.seq)")
        known |= {number: index_of(data, searched, None) for number, data, searched in rows.contents(db, waiting)}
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


@operation()
def put_items(ctx: Context, collection: str, changes: Sequence[ItemChange] = ()) -> None:
    """Store or delete all of these, in order, or none."""
    if ctx.caller.trust is Origin.UNTRUSTED:
        raise NotAllowed("An untrusted caller cannot change items. Use a token with more trust.")
    changes = checked_list(changes, "items", limits.BATCH_ITEMS)
    collection, changes = required_text(collection, "collection"), [_cleaned(ctx, each) for each in changes]
    encoder = ctx.runtime.encoders.get() if any(each.data and each.searched != [] for each in changes) else None
    indexes = [index_of(each.data or {}, each.searched, encoder) for each in changes]
    with ctx.write(shared=()) as (db, view):
        revision = next_revision(db, view.agent)
        for change, index in zip(changes, indexes, strict=True):
            where = rows.at(view.agent, collection, change.path)
            if change.if_revision is not None and change.if_revision != rows.revision_of(db, where):
                raise ItemChanged(f"Nothing was stored: {change.path} has changed meanwhile. Read it and try again.")
            if change.data is None:
                rows.delete(db, where)
            else:
                number = rows.put(db, where.parameters, revision, to_micros(ctx.now), change.data, change.searched)
                rows.set_index(db, number, revision, index)
        ctx.conclude(db, None)


def _cleaned(ctx: Context, given: ItemChange) -> ItemChange:
    change = checked_change(given, ctx.settings.store.max_text)
    searched = change.searched and [redact(text)[0] for text in change.searched]
    return replace(change, data=redact_data(change.data)[0], searched=searched)


@withdraws
def _blank_in_items(db: Connection, erasure: Erasure) -> list[Memory]:
    """Only the very sentences go, not those like them: an item is a program's data."""
    namespace, texts = erasure.agent, [text for each in erasure.memories for text in (each.text, each.why) if text]
    said = {canonical(text[start:end]) for text in texts for start, end in sentences(text)}
    doomed = {sentence for sentence in said if " " in sentence or not sentence.isascii()}
    if not doomed:
        return []
    removed: list[str] = []

    def without(text: str) -> str:
        left, gone = blanked(text, lambda sentence: not doomed.isdisjoint(_readings(sentence)))
        removed.extend(gone)
        return left

    changed = []
    for number, data, searched in rows.contents(db, Where("i.namespace = ?", (namespace,))):
        removed.clear()
        data, searched = with_strings([data, searched], without)
        if removed:
            # A searched text may hold part of the data as JSON.
            quoted = [as_json(sentence)[1:-1] for sentence in removed]
            searched = searched and [text for text in searched if not any(each in text for each in quoted)]
            changed.append((number, data, searched))
    for number, data, searched in changed:
        rows.rewrite(db, number, next_revision(db, namespace), data, searched)
    return []


def _readings(sentence: str) -> set[str]:
    """As it stands, and without the mark of a list or a heading."""
    return {canonical(sentence), canonical(sentence.lstrip("-*+>#• "))}


def item(memory: Handle, collection: str, path: Sequence[str]) -> Item | None:
    """The item at this path, as it was stored but for secrets."""
    return memory.run(get_item, collection, checked_path(path))


def items(
    memory: Handle,
    collection: str,
    under: Sequence[str] = (),
    *,
    query: str | None = None,
    having: dict[str, Any] | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Item]:
    """The items beneath a path whose fields match `having`: the oldest first, or the best for `query` first.

    A query ranks every item beneath the path, so its time grows with their number.
    """
    path = checked_path(under, may_be_empty=True)
    return memory.run(
        find_items,
        collection,
        path,
        query,
        ItemFilter(data=having),
        limit,
        offset,
    )
