"""The second step of a search: proposes passages and measures them. `ranking` and `log` weigh the measures."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from engram.core.times import to_micros
from engram.db.database import Connection, Corpus
from engram.db.view import View
from engram.language.dates import Period
from engram.language.encoder import Encoder, Floats
from engram.runtime import Context
from engram.search import index, passages, pooling
from engram.search.catalog import Mask, Positions, Shelf, catalog_of
from engram.search.names import NameFinder
from engram.search.query import Query, Speller, parse
from engram.search.vectors import SELF_SIMILARITY, hamming, signs, similarity, unit_vectors, width_of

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
_WORDS_AHEAD = 32
_CORES = os.cpu_count() or 1
Interval = tuple[int, int]
"""In microseconds, without its end."""
Ahead = dict[tuple[str, ...], Callable[[], tuple[Floats, list[Floats]]]]
"""The encoding that is under way, by the words that it is of."""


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
    ahead: Ahead

    @property
    def weights(self) -> Floats:
        """Each word's share of the query."""
        weights = [word.weight for word in self.query.words]
        total = max(sum(weights), 1e-9)
        return np.array([each / total for each in weights], np.float32)

    def weighted(self, by_word: Floats) -> Floats:
        """From words by passages, each passage's score for the whole query."""
        # Not the @ operator: with AVX-512, OpenBLAS computes on stale memory for five words, and numpy may warn of it.
        scores: Floats = np.vecdot(by_word.T, self.weights)
        return scores

    def vectors_with(self, *items: int) -> Floats | None:
        """The query's vector, then that of each item's opening. None if one is missing."""
        if self._encoded is None or self.encoder is None:
            return None
        stored = passages.opening_vectors(self.db, self.corpus, self.encoder.identity, items)
        if len(stored) < len(set(items)):
            return None
        return np.vstack([self._encoded[0], unit_vectors([stored[item] for item in items])])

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
        return (pool | self._proposed(allowed & self.shelf.during(*period), limit) if period else pool).nonzero()[0]

    def _proposed(self, allowed: Mask, limit: int) -> Mask:
        """Nearest in meaning, or best by keywords as typed or as corrected."""
        size = max(_NEAREST, 2 * limit)
        if np.count_nonzero(allowed) <= 2 * size:
            return allowed
        scores = np.zeros(len(self.shelf), np.float32)
        for word in self.query.words:
            scores[word.positions] += word.weight * word.credits
        matching = ((scores > 0) & allowed).nonzero()[0]
        if len(matching) > size:
            matching = matching[best(scores[matching] * self.brevity(matching), size)]
        proposed = np.zeros(len(self.shelf), bool)
        proposed[matching] = True
        if self._encoded is not None:
            vector, eligible = self._encoded[0], allowed & self.shelf.embedded
            near = self._from_index(vector, eligible, size)
            proposed[near if len(near) == size else self._from_scan(vector, eligible, size)] = True
        return proposed

    def _from_index(self, vector: Floats, eligible: Mask, size: int) -> Positions:
        """Fewer than `size` if a scan is better: the filter is selective, or it rejects what the index finds."""
        count, numbers = int(np.count_nonzero(eligible)), self.shelf.passage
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
        # Finding the cut among small numbers is quicker than finding their places.
        near = (distances <= min(np.partition(distances, size - 1)[size - 1], _FAR - 1)).nonzero()[0]
        return near[best(-distances[near].astype(np.float32), size)]

    def credits(self, positions: Positions) -> Floats:
        """Words by passages."""
        return np.array([word.credit_at(positions) for word in self.query.words], np.float32)

    def brevity(self, positions: Positions) -> Floats:
        slope = _K1 * _B / self.shelf.mean_length
        factor: Floats = (_K1 + 1) / (1 + _K1 * (1 - _B) + slope * self.shelf.length[positions])
        return factor

    def rough_meaning(self, positions: Positions, coverage: Floats) -> Floats:
        """The cosine with the query, from the sketches alone."""
        if self._encoded is None:
            return _FULL_MATCH * coverage
        rows = np.ascontiguousarray(self.shelf.sketches.T[positions]).view(np.uint8)
        estimate = similarity(rows, self._encoded[0][None])[0]
        return self._judged(estimate, self.shelf.embedded[positions], coverage)

    def compare(self, positions: Positions, credits: Floats) -> Comparison:
        """Late interaction: reads the passages' token vectors, so it is for a shortlist."""
        words, coverage, encoded = self.query.words, self.weighted(credits), self._encoded
        numbers = self.shelf.passage[positions]
        if not (encoded and (stored := self._stored(positions[self.shelf.embedded[positions]], len(encoded[0])))):
            by_word = _by_keywords(credits, coverage)
            return Comparison(by_word, by_word, _FULL_MATCH * coverage, np.zeros((len(numbers), 1), np.float32))
        vector, units = encoded
        found = [stored.get(number) for number in numbers.tolist()]
        embedded = np.array([each is not None for each in found])
        sentence_blobs, token_blobs = zip(*filter(None, found), strict=True)
        vectors = np.zeros((len(numbers), len(vector)), np.float32)
        vectors[embedded] = unit_vectors(list(sentence_blobs))
        judged = [row for row, word in enumerate(words) if not word.literal and len(units[id(word)])]
        both = _nearest_tokens([units[id(words[row])] for row in judged], token_blobs) if judged else credits[:0]
        if both.shape != (2, *credits.shape):
            nearest, both = both, np.array([credits, credits])
            if judged:
                both[:, judged] = _by_keywords(credits, coverage)[judged]
                both[np.ix_(np.arange(2), np.array(judged), embedded)] = nearest
        if self.corpus is Corpus.TURNS:
            blur = pooling.blur_of(self.shelf, positions, [len(each[1]) if each else 0 for each in found])
            both[:, judged] = pooling.made_up(both[:, judged], credits[judged], blur)
            vectors[blur == 1] /= SELF_SIMILARITY
        for row in judged:
            if words[row].floored:
                both[:, row] = np.maximum(both[:, row], credits[row])
            # The encoder sees little difference between C and C++, pre-push and push, or 4 and 5.
            if not words[row].token.surface.isalpha() and credits[row].max() == 1:
                both[:, row] *= np.where(credits[row] == 1, 1, _NOT_THE_IDENTIFIER)
        meaning = self._judged(np.vecdot(vectors, vector), embedded, coverage)
        return Comparison(both[0], both[1], meaning, vectors)

    def _stored(self, positions: Positions, size: int) -> dict[int, tuple[bytes, bytes]]:
        numbers = self.shelf.passage[positions].tolist()
        stored = passages.vectors_of(self.db, self.corpus, numbers, size)
        if len(stored) < len(numbers) and self.corpus is Corpus.TURNS:
            for number, sketch in zip(numbers, self.shelf.sketches.T[positions], strict=True):
                if number not in stored:
                    stored[number] = pooling.from_sketch(sketch.tobytes(), size)
        return stored

    def _judged(self, cosines: Floats, embedded: Mask, coverage: Floats) -> Floats:
        """Keywords stand in for the encoder as far as it cannot judge."""
        blind = self.weights @ [word.literal for word in self.query.words]
        if not blind and np.count_nonzero(embedded) == len(embedded):
            return cosines
        trusted = embedded * (1 - blind)
        blended: Floats = (trusted * cosines + (1 - trusted) * _FULL_MATCH * coverage).astype(np.float32)
        return blended

    @cached_property
    def _encoded(self) -> tuple[Floats, dict[int, Floats]] | None:
        if self.encoder is None or self.query.is_unread or self.shelf.unembedded == len(self.shelf):
            return None
        sequence = self.query.sequence
        readings = tuple(word.reading for word in sequence)
        vector, units = begun() if (begun := self.ahead.get(readings)) else self.encoder.encode_query(readings)
        if self.encoder.is_multilingual and any(word.token.unspaced for word in sequence):
            vector, _ = self.encoder.encode_query([self.query.text])
        return vector, {id(word): each for word, each in zip(sequence, units, strict=True)}


@contextmanager
def searching(ctx: Context, corpus: Corpus, text: str) -> Iterator[Search | None]:
    """None if the store or the query is empty. If passages wait for their vectors, it embeds a few of them first."""
    with _begun(ctx, corpus, text) as search:
        encoder, waiting = search.encoder, []
        if encoder and search.shelf.unembedded:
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
    ahead = _encoded_ahead(ctx, encoder, query)
    catalog = catalog_of(ctx, corpus, encoder.identity if encoder else "none")
    with ExitStack() as transaction:
        with catalog.lock:
            db, view = transaction.enter_context(ctx.read())
            versions = view.versions if corpus is Corpus.MEMORIES else {view.agent: view.versions[view.agent]}
            if shelf := catalog.refreshed(db, versions):
                Speller(db, corpus, versions, catalog).look_up(query, shelf, encoder)
                NameFinder(db, corpus, versions, catalog, shelf).add_to(query)
        yield Search(ctx, db, view, corpus, shelf, query, encoder, ahead)
    catalog.save_if_due(ctx)


def _encoded_ahead(ctx: Context, encoder: Encoder | None, query: Query) -> Ahead:
    """The words as typed, while they are looked up. That is in vain if one is corrected, as in most long queries."""
    typed = tuple(word.reading for word in query.sequence)
    has_spare_core = ctx.caller.holds_store and _CORES > 1  # a server has other requests for its cores
    is_worth_it = has_spare_core and 0 < len(typed) <= _WORDS_AHEAD and not query.language
    return {typed: encoder.begin_query(typed)} if encoder and is_worth_it else {}


def _unless_empty(search: Search) -> Search | None:
    return search if search.shelf and search.query.words else None


def best(scores: Floats, count: int) -> Positions:
    """Where the highest scores are, in no order."""
    return np.arange(len(scores)) if len(scores) <= count else (-scores).argpartition(count)[:count]


def _interval(period: Period, zone: tzinfo) -> Interval:
    since, before = (to_micros(datetime.combine(day, time(), zone)) for day in (period.first, period.end))
    return since, before


def _by_keywords(credits: Floats, coverage: Floats) -> Floats:
    """What passages without vectors are taken to score, word by word."""
    return np.where(coverage > 0, _CHANCE + (1 - _CHANCE) * credits, 0).astype(np.float32)


def _nearest_tokens(units: list[Floats], token_blobs: tuple[bytes, ...]) -> Floats:
    """The mean, over a word's tokens, of each one's best match: in each passage, and in its opening."""
    queries = np.concatenate(units)
    width = width_of(queries.shape[1])
    cosines = similarity(np.frombuffer(b"".join(token_blobs), np.uint8).reshape(-1, width), queries)
    lengths = [len(blob) // width for blob in token_blobs]
    *starts, end = accumulate(lengths, initial=0)
    edges = [
        edge for at, length in zip(starts, lengths, strict=True) for edge in (at, at + min(length, _OPENING_TOKENS))
    ]
    in_opening = np.maximum.reduceat(cosines, edges[:-1] if edges[-1] == end else edges, axis=1)[:, ::2]
    by_token = np.array([np.maximum.reduceat(cosines, starts, axis=1), in_opening])
    sizes = [len(each) for each in units]
    sums = np.add.reduceat(by_token, [0, *accumulate(sizes[:-1])], axis=1)
    means: Floats = sums / np.array(sizes, np.float32)[:, None]
    return means
