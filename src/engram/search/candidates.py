"""The second step of a search: proposes passages and measures them. `ranking` and `log` weigh the measures."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engram.core.times import to_micros
from engram.db.database import Connection, Corpus
from engram.db.view import View
from engram.language.dates import Period
from engram.language.encoder import Encoder, Floats
from engram.runtime import Context
from engram.search import index, passages
from engram.search.catalog import Catalog, Mask, Positions, Shelf
from engram.search.query import Query, Speller, parse
from engram.search.vectors import hamming, signs, similarity, unit_vectors

# BM25's length normalisation, for a term that occurs once.
_K1, _B = 1.2, 0.5
# What passages without vectors are taken to score: unrelated words' similarity, and a full match's cosine.
_CHANCE, _FULL_MATCH = 0.2, 0.7
_NOT_THE_IDENTIFIER = 0.75
_OPENING_TOKENS = 20
# The index knows only the namespace and the model, so it is asked for more, to allow for the rest of the filter.
_SPARE, _MOST_OVERFETCH = 1.25, 4
_FAR = np.iinfo(np.uint16).max
_NEAREST = 400  # how many passages are proposed by meaning, and how many by keywords
_YEARS_BACK = 10
Interval = tuple[int, int]
"""In microseconds, without its end."""


class Comparison(NamedTuple):
    by_word: Floats
    """Words by passages: how near each query word comes to the passage's nearest token."""
    in_opening: Floats
    """The same for the passage's first tokens, where its title and subject stand."""
    meaning: Floats
    vectors: Floats
    """Zero for a passage that is not embedded."""


@dataclass
class Search:
    """One query on one corpus, within one read transaction."""

    ctx: Context
    db: Connection
    view: View
    corpus: Corpus
    shelf: Shelf
    query: Query
    encoder: Encoder | None

    @property
    def weights(self) -> Floats:
        """Each word's share of the query."""
        weights = np.array([word.weight for word in self.query.words], np.float32)
        shares: Floats = weights / max(float(weights.sum()), 1e-9)
        return shares

    def weighted(self, by_word: Floats) -> Floats:
        """From words by passages, each passage's score for the whole query."""
        # Not the @ operator: with AVX-512, OpenBLAS computes on stale memory for five words, and numpy may warn of it.
        scores: Floats = np.einsum("w,wp->p", self.weights, by_word)
        return scores

    def cosine_of(self, item: int) -> float | None:
        """With the item's opening, or None if either has no vector."""
        if self._encoded is None or self.encoder is None:
            return None
        stored = passages.opening_vectors(self.db, self.corpus, self.encoder.identity, [item])
        return float(unit_vectors([stored[item]])[0] @ self._encoded[0]) if stored else None

    def named_period(self, allowed: Mask) -> Interval | None:
        """The query's period. With no year named, the latest in which anything was said."""
        if (period := self.query.period) is None:
            return None
        for years in range(_YEARS_BACK if period.yearly else 0):
            interval = _interval(period.years_earlier(years), self.ctx.zone)
            if (allowed & self.shelf.during(*interval)).any():
                return interval
        return _interval(period, self.ctx.zone)

    def pool(self, allowed: Mask, limit: int, period: Interval | None) -> Positions:
        """The candidates: the best of all, and the best of the period."""
        pool = self._proposed(allowed, limit)
        return np.union1d(pool, self._proposed(allowed & self.shelf.during(*period), limit)) if period else pool

    def _proposed(self, allowed: Mask, limit: int) -> Positions:
        """Nearest in meaning, or best by keywords as typed or as corrected."""
        size = max(_NEAREST, 2 * limit)
        if allowed.sum() <= 2 * size:
            return np.flatnonzero(allowed)
        scores = np.zeros(len(self.shelf), np.float32)
        for word in self.query.words:
            scores[word.positions] += word.weight * word.credits
        matching = np.flatnonzero((scores > 0) & allowed)
        found = matching[best(scores[matching] * self.brevity(matching), size)]
        if self._encoded is None:
            return np.sort(found)
        vector, eligible = self._encoded[0], allowed & self.shelf.embedded
        near = self._from_index(vector, eligible, size)
        return np.union1d(found, near if len(near) == size else self._from_scan(vector, eligible, size))

    def _from_index(self, vector: Floats, eligible: Mask, size: int) -> Positions:
        """Fewer than `size` if a scan is better: the filter is selective, or it rejects what the index finds."""
        count, numbers = int(eligible.sum()), self.shelf.passage
        is_selective = count <= self.ctx.settings.search.exact_up_to or count * _MOST_OVERFETCH < len(numbers)
        if is_selective or self.encoder is None:
            return np.zeros(0, np.intp)
        namespaces = list(self.view.versions) if self.corpus is Corpus.MEMORIES else [self.view.agent]
        wanted = int(size * _SPARE * len(numbers) / count)
        listed = self.db.nearest(self.corpus, namespaces, self.encoder.identity, signs(vector).tobytes(), wanted)
        positions = numbers.searchsorted(listed).clip(max=len(numbers) - 1)
        passing: Positions = positions[(numbers[positions] == listed) & eligible[positions]]
        return passing[:size]

    def _from_scan(self, vector: Floats, eligible: Mask, size: int) -> Positions:
        distances = np.where(eligible, hamming(self.shelf.sketches, vector), _FAR)
        # Distances are small whole numbers, so counting finds the cut sooner than sorting.
        cut = min(int(np.bincount(np.minimum(distances, 2048)).cumsum().searchsorted(size)), 2047)
        near = np.flatnonzero(distances <= cut)
        return near[best(-distances[near].astype(np.float32), size)]

    def credits(self, positions: Positions) -> Floats:
        """Words by passages."""
        return np.array([word.credit_at(positions) for word in self.query.words], np.float32)

    def brevity(self, positions: Positions) -> Floats:
        relative = self.shelf.length[positions] / self.shelf.mean_length
        factor: Floats = ((_K1 + 1) / (1 + _K1 * (1 - _B + _B * relative))).astype(np.float32)
        return factor

    def rough_meaning(self, positions: Positions, coverage: Floats) -> Floats:
        """The cosine with the query, from the sketches alone."""
        if self._encoded is None:
            return _FULL_MATCH * coverage
        rows = np.ascontiguousarray(self.shelf.sketches[:, positions].T).view(np.uint8)
        estimate = similarity(rows, self._encoded[0][None])[:, 0]
        return self._judged(estimate, self.shelf.embedded[positions], coverage)

    def compare(self, positions: Positions, credits: Floats) -> Comparison:
        """Late interaction: reads the passages' token vectors, so it is for a shortlist."""
        words, coverage = self.query.words, self.weighted(credits)
        by_word = np.where(coverage > 0, _CHANCE + (1 - _CHANCE) * credits, 0).astype(np.float32)
        numbers = self.shelf.passage[positions].tolist()
        stored = passages.vectors_of(self.db, self.corpus, self.encoder.identity, numbers) if self.encoder else {}
        if self._encoded is None or not stored:
            return Comparison(by_word, by_word, _FULL_MATCH * coverage, np.zeros((len(numbers), 1), np.float32))
        vector, units = self._encoded
        embedded = np.array([number in stored for number in numbers])
        sentence_blobs, token_blobs = zip(*(stored[number] for number in numbers if number in stored), strict=True)
        vectors = np.zeros((len(numbers), len(vector)), np.float32)
        vectors[embedded] = unit_vectors(list(sentence_blobs))
        judged = [row for row, word in enumerate(words) if not word.literal and len(units[id(word)])]
        for row in set(range(len(words))).difference(judged):
            by_word[row] = credits[row]
        both = np.array([by_word, by_word])
        if judged:
            nearest = _nearest_tokens([units[id(words[row])] for row in judged], token_blobs)
            both[np.ix_(np.arange(2), np.array(judged), embedded)] = nearest
        for row in judged:
            if words[row].floored:
                both[:, row] = np.maximum(both[:, row], credits[row])
            # The encoder sees little difference between C and C++, or pre-push and push.
            if not words[row].token.surface.isalnum() and credits[row].max() == 1:
                both[:, row] *= np.where(credits[row] == 1, 1, _NOT_THE_IDENTIFIER)
        meaning = self._judged(np.einsum("pd,d->p", vectors, vector), embedded, coverage)
        return Comparison(both[0], both[1], meaning, vectors)

    def _judged(self, cosines: Floats, embedded: Mask, coverage: Floats) -> Floats:
        """Keywords stand in for the encoder as far as it cannot judge."""
        blind = self.weights @ [word.literal for word in self.query.words]
        trusted = embedded * (1 - blind)
        blended: Floats = (trusted * cosines + (1 - trusted) * _FULL_MATCH * coverage).astype(np.float32)
        return blended

    @cached_property
    def _encoded(self) -> tuple[Floats, dict[int, Floats]] | None:
        if self.encoder is None or self.query.is_unread or not self.shelf.embedded.any():
            return None
        sequence = self.query.sequence
        vector, units = self.encoder.encode_query([word.reading for word in sequence])
        if self.encoder.is_multilingual and any(word.token.unspaced for word in sequence):
            vector, _ = self.encoder.encode_query([self.query.text])
        return vector, {id(word): each for word, each in zip(sequence, units, strict=True)}


@contextmanager
def searching(ctx: Context, corpus: Corpus, text: str) -> Iterator[Search | None]:
    """None if the store or the query is empty. If passages wait for their vectors, it embeds a few of them first."""
    with _begun(ctx, corpus, text) as search:
        encoder, waiting = search.encoder, []
        if encoder and not search.shelf.embedded.all():
            waiting = passages.waiting(search.db, corpus, search.view.versions, encoder.identity, index.CATCH_UP)
        if not (encoder and waiting):
            yield _unless_empty(search)
            return
    index.catch_up(ctx, encoder, corpus, waiting)
    with _begun(ctx, corpus, text) as search:
        yield _unless_empty(search)


@contextmanager
def _begun(ctx: Context, corpus: Corpus, text: str) -> Iterator[Search]:
    query = parse(text, ctx.now.astimezone(ctx.zone).date())
    encoder = ctx.runtime.encoders.get()
    model = encoder.identity if encoder else "none"
    catalog = ctx.runtime.cached((corpus, ctx.caller.agent, ctx.caller.reads, model), lambda: Catalog(corpus, model))
    with ExitStack() as transaction:
        with catalog.lock:
            db, view = transaction.enter_context(ctx.read())
            versions = view.versions if corpus is Corpus.MEMORIES else {view.agent: view.versions[view.agent]}
            if shelf := catalog.refreshed(db, versions):
                Speller(db, corpus, versions, catalog).look_up(query, shelf, encoder)
        yield Search(ctx, db, view, corpus, shelf, query, encoder)


def _unless_empty(search: Search) -> Search | None:
    return search if search.shelf and search.query.words else None


def best(scores: Floats, count: int) -> Positions:
    """Where the highest scores are, in no order."""
    return np.arange(len(scores)) if len(scores) <= count else np.argpartition(-scores, count)[:count]


def _interval(period: Period, zone: tzinfo) -> Interval:
    since, before = (to_micros(datetime.combine(day, time(), zone)) for day in (period.first, period.end))
    return since, before


def _nearest_tokens(units: list[Floats], token_blobs: tuple[bytes, ...]) -> Floats:
    """The mean, over a word's tokens, of each one's best match: in each passage, and in its opening."""
    queries = np.concatenate(units)
    width = -(-queries.shape[1] // 64) * 8
    cosines = similarity(np.frombuffer(b"".join(token_blobs), np.uint8).reshape(-1, width), queries)
    lengths = np.array([len(blob) // width for blob in token_blobs])
    starts = lengths.cumsum() - lengths
    opening = starts[:, None] + np.minimum(np.arange(_OPENING_TOKENS), lengths[:, None] - 1)
    by_token = np.array([np.maximum.reduceat(cosines, starts).T, cosines[opening].max(axis=1).T])
    sizes = np.array([len(each) for each in units])
    means: Floats = np.add.reduceat(by_token, sizes.cumsum() - sizes, axis=1) / sizes[:, None]
    return means
