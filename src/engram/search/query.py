"""The first step of a search: from text to weighted words, each with the passages that spell it or nearly do."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from itertools import chain

import numpy as np

from engram.core.checks import storable
from engram.core.errors import InvalidInput
from engram.core.fields import SEARCHED
from engram.core.limits import QUERY_CHARS
from engram.db import memories
from engram.db.database import Connection, Corpus
from engram.db.view import View
from engram.language.dates import Period, find_period
from engram.language.encoder import Encoder, Floats
from engram.language.words import STOP_WORDS, WEAK_WORDS, Token, fold, spellings, stem, tokens
from engram.runtime import Context
from engram.search import passages
from engram.search.catalog import Catalog, Mask, Positions, Shelf

# As if this many passages without the word were stored too, so that a small store does not make every word common.
_UNSEEN_PASSAGES = 50
_MOST_VARIANTS = 6
_MOST_WORDS = 48  # of a query with more, the rarest are used
VAGUE_WORDS = 3  # a query with at most this many telling words is expanded
_TYPO_CREDIT = 0.9  # what a word counts for when it is matched by near spelling,
_PART_CREDIT = 0.5  # or only by an identifier's parts,
_EXPANSION_CREDIT = 0.8  # or by a longer form,
_MEILISEARCH_CREDIT = 0.8  # or by Meilisearch
_WEAK_WORD = 0.15  # the weight of words such as "thing" and "know"
_SHORTEST_SENT, _MOST_SENT = 5, 8  # of the words that Meilisearch is asked for
_CHARS_READ = 20_000


@dataclass
class Word:
    token: Token
    reading: str
    """What the encoder is shown: the word as typed, or as corrected."""
    weak: bool = False
    literal: bool = False
    """The encoder cannot judge it, so only its spelling counts."""
    floored: bool = False
    """It is matched by more than its spelling, so its credit stands even where the encoder sees no likeness."""
    emphasis: float = 1.0
    rarity: float = 0.0
    terms: set[str] = field(default_factory=set)
    positions: Positions = field(default_factory=lambda: np.zeros(0, np.intp))
    credits: Floats = field(default_factory=lambda: np.zeros(0, np.float32))

    @property
    def weight(self) -> float:
        return self.emphasis * self.rarity

    def credit_at(self, positions: Positions) -> Floats:
        """From 0 to 1: how well each of these passages spells the word."""
        if not len(self.positions):
            return np.zeros(len(positions), np.float32)
        found = self.positions[:-1].searchsorted(positions)
        credits: Floats = self.credits[found] * (self.positions[found] == positions)
        return credits

    def also_in(self, positions: Positions, credit: float | Floats) -> None:
        credits = np.empty(len(positions), np.float32)
        credits[:] = credit
        if not len(self.positions):
            self.positions, self.credits = positions, credits
        elif len(positions):
            every, worth = np.concatenate([self.positions, positions]), np.concatenate([self.credits, credits])
            order = every.argsort(kind="stable")
            starts = np.flatnonzero(np.diff(every[order], prepend=-1))
            self.positions, self.credits = every[order[starts]], np.maximum.reduceat(worth[order], starts)

    def stands_for(self, shelf: Shelf, holders: Mask, credit: float) -> None:
        """These passages count as holding the word, whatever they spell."""
        self.also_in(np.flatnonzero(holders), credit)
        self.rarity, self.floored = _rarity(self, shelf), True


@dataclass
class Query:
    text: str
    sequence: list[Word]
    """Every word in order, for the encoder."""
    words: list[Word]
    """Those that count."""
    period: Period | None
    dating: list[Word]
    """Those that name the period."""


def parse(text: object, today: date) -> Query:
    if not isinstance(text, str):
        raise InvalidInput(f"The query must be a string, not {type(text).__name__}. Pass text.")
    half = QUERY_CHARS // 2
    text = storable(text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}")
    period = find_period(text, today)
    start, end = period.span if period else (0, 0)
    before, dating, after = (
        [Word(t, t.surface) for t in tokens(part)] for part in (text[:start], text[start:end], text[end:])
    )
    sequence = before + dating + after
    distinct = {word.token.term: word for word in reversed(sequence)}
    words = [word for word in reversed(distinct.values()) if not word.token.stop]
    for word in words:
        word.weak = fold(word.token.surface) in WEAK_WORDS or any(word is each for each in dating)
    if not words:
        words = list(distinct.values())
        for word in words:
            word.literal = True
    return Query(text, sequence, words, period, dating)


class Speller:
    """Looks a query's words up in the index. Needs the catalog's lock."""

    def __init__(self, db: Connection, corpus: Corpus, namespaces: Collection[str], catalog: Catalog) -> None:
        self._db, self._corpus, self._namespaces = db, corpus, namespaces
        self._catalog = catalog

    def look_up(self, query: Query, shelf: Shelf, encoder: Encoder | None) -> None:
        is_vague = sum(not word.weak for word in query.words) <= VAGUE_WORDS
        for word in query.words:
            self._add(word, word.token.term, 1.0)
            if word.token.parts:
                self._add_parts(word)
            elif word.token.unspaced:
                word.literal = True
                # Pairs that straddle two words occur nowhere, and say nothing.
                word.weak = not len(word.positions)
            elif word.token.surface.isalpha() and not word.weak and not word.token.stop:
                self._add_near_spellings(word, is_vague, encoder is not None and encoder.knows(word.token.surface))
            word.rarity = _rarity(word, shelf)
            word.emphasis *= _WEAK_WORD if word.weak else 1
        counted = sorted((word for word in query.words if word.emphasis), key=lambda word: -word.weight)
        kept = {id(word) for word in counted[:_MOST_WORDS]}
        query.words = [word for word in query.words if id(word) in kept]

    def _add(self, word: Word, term: str, credit: float) -> int:
        positions = self._catalog.postings(self._db, term)
        word.terms.add(term)
        word.also_in(positions, credit)
        return len(positions)

    def _add_parts(self, word: Word) -> None:
        parts = word.token.parts
        word.terms.update(parts)
        found, counts = np.unique(
            np.concatenate([self._catalog.postings(self._db, p) for p in parts]), return_counts=True
        )
        # With no whole match anywhere, "rate-limit" is only another way to write "rate limit".
        credit = _PART_CREDIT if len(word.positions) else _TYPO_CREDIT
        word.also_in(found, (credit * (counts / len(parts)) ** 2).astype(np.float32))

    def _add_near_spellings(self, word: Word, is_vague: bool, is_known: bool) -> None:
        typed, is_absent = fold(word.token.surface), not len(word.positions)
        variants: dict[str, float] = {}
        if is_absent and not is_known:
            variants = dict.fromkeys(self._corrections(typed), _TYPO_CREDIT)
            # A capital marks a name, which no slip turns into "onto".
            if word.token.surface.istitle():
                variants = {each: credit for each, credit in variants.items() if each[0] == typed[0]}
            if stop := next((each for each in variants if each in STOP_WORDS), None):
                word.reading, word.emphasis = stop, 0
                return
        may_be_short_form = (is_absent or is_vague) and not is_known and len(typed) >= 3
        if may_be_short_form:
            longer = passages.words_starting(self._db, self._corpus, self._namespaces, typed, 3 * _MOST_VARIANTS)
            variants = dict.fromkeys(sorted(longer, key=len)[:_MOST_VARIANTS], _EXPANSION_CREDIT) | variants
        uses = {each: (credit, self._add(word, stem(each), credit)) for each, credit in variants.items()}
        if is_absent and uses:
            word.reading = max(uses, key=uses.__getitem__)
            word.weak = word.reading in WEAK_WORDS

    def _corrections(self, typed: str) -> list[str]:
        """The stored words that are fewest slips away. A slip adds, drops or changes a letter, or swaps two."""
        if len(typed) < 4:
            return []
        from rapidfuzz import distance, process

        slips = 1 if len(typed) < 8 else 2
        stored = self._catalog.words(self._db, range(len(typed) - slips, len(typed) + slips + 1))
        words = [*chain(*stored, STOP_WORDS)]
        near = process.extract(typed, words, scorer=distance.OSA.distance, score_cutoff=slips, limit=None)
        return sorted({word for word, away, _ in near if away == near[0][1]})[:_MOST_VARIANTS]


def ask_meilisearch(
    ctx: Context, db: Connection, view: View, shelf: Shelf, query: Query, encoder: Encoder | None
) -> None:
    """Adds its matches for the words that no memory spells that way."""
    words = [word for word in query.words if _is_doubtful(word, encoder)][:_MOST_SENT]
    if not ctx.runtime.mirror or not words:
        return
    found = ctx.runtime.mirror.search([word.token.surface for word in words], view.versions, view.projects)
    for word, ids in zip(words, found, strict=False):
        # The index may lag behind, so the database decides what exists and who may see it.
        if numbers := memories.numbers_among(db, view.memories(), ids):
            if not len(word.positions):
                word.reading = _nearest_spelling(db, next(id_ for id_ in ids if id_ in numbers), word.token.surface)
            word.stands_for(shelf, np.isin(shelf.item, list(numbers.values())), _MEILISEARCH_CREDIT)


def _is_doubtful(word: Word, encoder: Encoder | None) -> bool:
    typed = word.token.surface
    if word.weak or word.literal or len(typed) < _SHORTEST_SENT or not typed.isalpha() or (word.credits == 1).any():
        return False
    return not (encoder and encoder.knows(typed))


def _nearest_spelling(db: Connection, memory_id: str, typed: str) -> str:
    """What the encoder should read in place of the typed word."""
    from rapidfuzz import fuzz

    (memory,) = memories.select(db, memories.with_ids([memory_id]))
    others = (getattr(memory, name) or "" for name in SEARCHED if name != "text")
    words = spellings(tokens(" ".join([*others, memory.text[:_CHARS_READ]])))
    return max(sorted(words), key=lambda word: fuzz.ratio(fold(typed), word), default=typed)


def _rarity(word: Word, shelf: Shelf) -> float:
    return math.log((len(shelf) + _UNSEEN_PASSAGES) / (float(word.credits.sum()) + 1))
