"""The first step of a search: from text to weighted words, each with the passages that spell it or nearly do."""

import math
import re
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
from engram.language import foreign, lexicon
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
_CHARACTER_CREDIT = 0.3  # for each character of a Chinese word that a passage has in another word
_LOANWORD_RUN = 4  # how many letters in a row show that a passage has a word in katakana or Thai
_SLIP_LETTERS = 8  # in another language, a shorter word that is one slip from a stored one is mostly another word
_WORD_LENGTHS = range(3, 31)
_NOTABLE_SHARE = 0.02  # of the passages, from which on a language is taken to be in use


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
    language: str = ""
    """Empty for English."""
    is_unread: bool = False
    """The encoder does not know the language, and sees all text in it as alike. So only keywords count."""
    answering: Mask | None = None
    """If it only asks which tool of a sort is used, the passages that name one."""


def parse(text: object, today: date) -> Query:
    if not isinstance(text, str):
        raise InvalidInput(f"The query must be a string, not {type(text).__name__}. Pass text.")
    half = QUERY_CHARS // 2
    text = storable(text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}")
    period = find_period(text, today)
    start, end = period.span if period else (0, 0)
    language = foreign.language_of(text)
    before, dating, after = (
        [Word(t, t.surface) for t in foreign.words_of(part, language)]
        for part in (text[:start], text[start:end], text[end:])
    )
    sequence = before + dating + after
    return Query(text, sequence, _telling(sequence, dating), period, dating, language)


def _telling(sequence: list[Word], dating: list[Word]) -> list[Word]:
    distinct = {word.token.term: word for word in reversed(sequence)}
    words = [word for word in reversed(distinct.values()) if not word.token.stop]
    for word in words:
        word.weak = fold(word.token.surface) in WEAK_WORDS or any(word is each for each in dating)
    if not words:
        words = list(distinct.values())
        for word in words:
            word.literal = True
    return words


class Speller:
    """Looks a query's words up in the index. Needs the catalog's lock."""

    def __init__(self, db: Connection, corpus: Corpus, namespaces: Collection[str], catalog: Catalog) -> None:
        self._db, self._corpus, self._namespaces = db, corpus, namespaces
        self._catalog = catalog

    def look_up(self, query: Query, shelf: Shelf, encoder: Encoder | None) -> None:
        self._settle_language(query, shelf, encoder)
        is_vague = sum(not word.weak for word in query.words) <= VAGUE_WORDS
        self._catalog.expect(self._db, (term for word in query.words for term in (word.token.term, *word.token.parts)))
        is_fluent = encoder is not None and encoder.is_multilingual
        query.is_unread = bool(query.language) and not is_fluent
        for word in query.words:
            typed = word.token.surface
            self._add(word, word.token.term, 1.0)
            if word.token.parts:
                self._add_parts(word)
            elif word.token.unspaced:
                self._add_characters(word)
            elif language := ("russian" if re.match("(?i)[а-яё]", typed) else query.language):
                self._add_forms(word, language)
            elif typed.isalpha() and not word.weak and not word.token.stop:
                self._add_near_spellings(word, is_vague, encoder is not None and encoder.knows(typed))
            if query.language or word.token.unspaced:
                word.floored, word.literal = True, word.literal or not is_fluent
                word.weak |= foreign.is_weak(typed)
            word.rarity = _rarity(word, shelf)
            word.emphasis *= _WEAK_WORD if word.weak else 1
        counted = sorted((word for word in query.words if word.emphasis), key=lambda word: -word.weight)
        kept = {id(word) for word in counted[:_MOST_WORDS]}
        query.words = [word for word in query.words if id(word) in kept]

    def _settle_language(self, query: Query, shelf: Shelf, encoder: Encoder | None) -> None:
        """The store tells which language bare keywords are in, and where Chinese words end."""
        is_bare = not (query.language or any(word.token.stop for word in query.sequence))
        if is_bare and (language := self._language_of_holders(query, shelf, encoder)):
            query.language = language
            for word in query.sequence:
                word.token = foreign.as_read_in(language, word.token)
        elif not any(word.token.unspaced for word in query.words):
            return
        query.sequence = [each for word in query.sequence for each in self._cut(word)]
        query.words = _telling(query.sequence, query.dating)

    def _language_of_holders(self, query: Query, shelf: Shelf, encoder: Encoder | None) -> str:
        plain = [word.token for word in query.words if word.token.surface.isalpha() and not word.token.unspaced]
        strange = [it for it in plain if not encoder or encoder.is_multilingual or not encoder.knows(it.surface)]
        if not strange:
            return ""
        stored = passages.words_among(self._db, self._corpus, self._namespaces, lexicon.ALL_HALLMARKS)
        shares = {"": 0.0}
        for language, hallmarks in lexicon.HALLMARKS.items():
            written = self._add_all(Word(strange[0], ""), dict.fromkeys(hallmarks.intersection(stored), 1.0))
            if not len(written.positions):
                continue
            held = Word(strange[0], "")
            for held.token in strange[:_MOST_VARIANTS]:
                if not self._add(held, held.token.term, 1.0):
                    self._add_forms(held, language)
            # A short note may have no hallmark, so a part of them is enough.
            if len(held.positions) and (share := float(written.credit_at(held.positions).mean())) >= 1 / 3:
                shares[language] = share
            elif len(strange) * 2 >= len(plain) and not len(held.positions):
                shares[language] = len(written.positions) / len(shelf) - _NOTABLE_SHARE
        return max(shares, key=shares.__getitem__)

    def _cut(self, word: Word) -> list[Word]:
        if not word.token.unspaced or word.token.stop or not foreign.is_han(word.token.term):
            return [word]
        cut = foreign.han_words(word.token.term, lambda pair: len(self._catalog.postings(self._db, pair)))
        return [Word(Token(each, each, stop=stop, unspaced=True), each) for each, stop in cut]

    def _add_characters(self, word: Word) -> None:
        """A passage has as much of the word as the pairs of characters that it holds cover."""
        text = word.token.term[:_MOST_WORDS]
        if len(text) == 1:
            word.emphasis *= 0.5
            word.credits = word.credits * np.float32(_EXPANSION_CREDIT)  # it may be half of another word
        elif foreign.is_han(text):
            found, held = self._holding(word, list(text))
            word.also_in(found, (_CHARACTER_CREDIT * held.sum(axis=0)).astype(np.float32))
        elif len(text) > 2:
            found, held = self._holding(word, [text[at : at + 2] for at in range(len(text) - 1)])
            is_korean = text[0] >= "가"
            run, covered = 2 if is_korean else min(len(text), _LOANWORD_RUN), np.zeros((len(text), len(found)), bool)
            for at in range(len(text) - run + 1):
                covered[at : at + run] |= held[at : at + run - 1].all(axis=0)
            # The first two syllables of a short Korean word are its root.
            credits = np.maximum(covered.mean(axis=0), _EXPANSION_CREDIT * (covered[0] & is_korean & (len(text) < 5)))
            word.also_in(found[credits > 0], credits[credits > 0].astype(np.float32))
        # Hiragana that occurs nowhere is more likely an ending than a word.
        word.weak |= "ぁ" <= text[0] <= "ゖ" and not len(word.positions)

    def _holding(self, word: Word, terms: list[str]) -> tuple[Positions, Mask]:
        """The passages with any of the terms, and for each term which of them have it."""
        word.terms.update(terms)
        lists = [self._catalog.postings(self._db, term) for term in terms]
        found = np.unique(np.concatenate(lists))
        return found, np.array([np.isin(found, each) for each in lists])

    def _add_forms(self, word: Word, language: str) -> None:
        typed = word.token.surface
        if not typed.isalpha() or word.token.stop:
            return
        if language in lexicon.FUNCTION_WORDS and len(typed) > 2:
            stored = self._catalog.words(self._db, _WORD_LENGTHS)
            self._add_all(word, foreign.forms(typed, language, chain(*stored)))
            if halves := [
                self._add_all(Word(word.token, ""), it) for it in foreign.halves(typed, language, chain(*stored))
            ]:
                word.terms.update(*(half.terms for half in halves))
                found = np.union1d(*(half.positions for half in halves))
                word.also_in(found, np.minimum(halves[0].credit_at(found) + halves[1].credit_at(found), _TYPO_CREDIT))
        if not len(word.positions) and len(typed) >= _SLIP_LETTERS:
            self._add_all(word, dict.fromkeys(self._corrections(fold(typed), most_slips=1), _TYPO_CREDIT))

    def _add_all(self, word: Word, credits: dict[str, float]) -> Word:
        for spelling, credit in credits.items():
            self._add(word, stem(spelling), credit)
        return word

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

    def _corrections(self, typed: str, most_slips: int = 2) -> list[str]:
        """The stored words that are fewest slips away. A slip adds, drops or changes a letter, or swaps two."""
        if len(typed) < 4:
            return []
        from rapidfuzz import distance, process

        slips = 1 if len(typed) < 8 else most_slips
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
