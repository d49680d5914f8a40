"""Names and summaries without an LLM: the phrases that a group of memories has and its neighbours lack."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from engram.core.kinds import Origin
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection, Corpus, chunks
from engram.db.view import Where
from engram.language.encoder import Floats
from engram.language.words import WEAK_WORDS, Token, fold, tokens
from engram.search import passages
from engram.search.vectors import unit_vectors

AND = " and "
_OPENING_CHARS = 400
_BODY_WEIGHT = 0.4
_PAIR_BONUS = 2.0
_RARE = 0.005
_NO_NOUN = 0.4
_SECOND_SHARE = 0.15
_SUMMARY_PHRASES = 6
_BREAK = re.compile(r"[^\w\s.'’/+#-]|[.'’/-](?!\w)|\n|\s-")
_MODIFIER = re.compile(r"[a-z]{2}(?:[^ip]ly|[^e]ed)$")
_NAMEABLE = re.compile(r"[^\W\d_\u3040-\u309f][\w.+#-]{1,23}")
_NO_SUBJECT = WEAK_WORDS | frozenset(
    """
    always never must should also instead without via per etc e.g i.e vs new old first last next two three many much
    every each both either another other others good great best better bad well real really sure able possible
    add adds adding run runs keep keeps set sets take takes give gives put see look looks looking find found try
    work works working include includes including require requires ensure avoid prefer follow following provide
    provides help helps create creates become come comes feel feels seem seems mean means start starts done
    time times day days lot lots bit part parts example examples note notes important specific different existing
    yes yeah wow oh thank glad awesome amazing cool nice love sounds hope i'm i've i'll i'd that's you're can't don't
    change changes changed section sections key point points critical running modifying occur correct available multiple
    general overview guidelines various several based providing creating making getting having looking trying going
    consider offer offers offering allow allows explore learn share enjoy visit check people year years week today
    http https
    doesn't isn't won't it's we're they're you've didn't across within whether rather unless since though even yet
    """.split()
)
_BEFORE_NOUNS = frozenset("a an the my your our their his her its of for in on with about from some any new".split())
Terms = tuple[str, ...]
WORDS = ""
SORTED = "m.status IN ('open', 'stale', 'resolved')"
_WORD_DIMENSIONS = 1024
_ROUNDS = 15
_STARTS = 4


class Phrase(NamedTuple):
    written: str
    weight: float
    is_noun: bool
    """A guess, from the word before it, or from its ending a heading."""


Phrases = dict[Terms, Phrase]


def phrases_of(memory: Memory) -> Phrases:
    """Words and pairs of words. Those of the title and the heading count most."""
    heading = (memory.context or "").rpartition(" > ")[2].partition(" (")[0]  # what is in brackets is an aside
    labels = [heading] if memory.text.startswith(memory.title.rstrip("…")) else [heading, memory.title]
    found: Phrases = {}
    opening = memory.text if len(memory.text) <= _OPENING_CHARS else memory.text[:_OPENING_CHARS].rpartition(" ")[0]
    for text, weight in ((opening, _BODY_WEIGHT), (re.sub(r"(?<!\S)\S*…$", "", memory.title), 1.0), (heading, 1.2)):
        for run, is_introduced in _runs(text):
            for start, stop in _spans(run):
                words = run[start:stop]
                terms, written = tuple(word.term for word in words), " ".join(word.surface for word in words)
                is_noun = stop == len(run) and (is_introduced or text in labels)
                is_noun = is_noun or (terms in found and found[terms].is_noun)
                found[terms] = Phrase(written, weight, is_noun)
    return found


def _runs(text: str) -> Iterator[tuple[list[Token], bool]]:
    """Stretches of telling words, and whether a word such as "the" or "of" leads into each."""
    for clause in _BREAK.split(text):
        before = ""
        for is_telling, group in groupby(tokens(clause), _could_name):
            words = list(group)
            if is_telling:
                yield words, before in _BEFORE_NOUNS
            before = fold(words[-1].surface)


def _spans(run: list[Token]) -> Iterator[tuple[int, int]]:
    for start, word in enumerate(run):
        yield start, start + 1
        if start and not word.unspaced and run[start - 1].term != word.term:
            yield start - 1, start + 1


def _could_name(word: Token) -> bool:
    return not word.stop and bool(_NAMEABLE.fullmatch(word.surface)) and fold(word.surface) not in _NO_SUBJECT


def shares(group: Sequence[Phrases]) -> dict[Terms, float]:
    """How much of the group has each phrase."""
    found: dict[Terms, float] = defaultdict(float)
    for phrases in group:
        for terms, phrase in phrases.items():
            found[terms] += phrase.weight / len(group)
    return found


def telling(group: Sequence[Phrases], around: dict[Terms, float], without: Collection[str]) -> Iterator[Terms]:
    """The group's phrases, best first, with no word twice. `around` is the `shares` of a wider set of memories."""
    holders = Counter(terms for phrases in group for terms in phrases)
    nouns = Counter(terms for phrases in group for terms, phrase in phrases.items() if phrase.is_noun)
    chance = max(_RARE, 0.5 / max(len(group), 1))
    least = 2 if max(holders.values(), default=0) > 1 else 1
    scores = {
        terms: share
        * math.log(1 + share / (around.get(terms, 0) + chance))
        * _PAIR_BONUS ** (len(terms) - 1)
        * (_NO_NOUN + nouns[terms] / holders[terms])
        for terms, share in shares(group).items()
        if holders[terms] >= least
    }
    used = set(without)
    for terms in sorted(scores, key=lambda terms: (-scores[terms], terms)):
        if used.isdisjoint(terms) and not _is_modifier(_written(group, terms)):
            used.update(terms)
            yield terms


def name_for(group: Sequence[Phrases], around: dict[Terms, float], without: Collection[str]) -> str:
    """One phrase, and a second if that is the subject of much that the first misses. Empty if there is none."""
    if not (best := next(telling(group, around, without), None)):
        return ""
    name, rest = _written(group, best), [phrases for phrases in group if best not in phrases]
    if len(rest) > 0.4 * len(group):
        second = next(telling(rest, around, {*without, *best}), ())
        if sum(second in phrases and phrases[second].is_noun for phrases in rest) >= max(2, _SECOND_SHARE * len(group)):
            name += f"{AND}{_written(group, second)}"
    first = name.split()[0]
    return name[0].upper() + name[1:] if first.isalpha() and first.islower() else name


def summary_for(group: Sequence[Phrases], without: Collection[str]) -> str:
    return ", ".join(_written(group, terms) for terms in islice(telling(group, {}, without), _SUMMARY_PHRASES))


def _is_modifier(written: str) -> bool:
    return bool(_MODIFIER.search(written))


def _written(group: Sequence[Phrases], terms: Terms) -> str:
    """The commonest spelling, in lower case if it is ever written so."""
    spellings = Counter(phrases[terms].written for phrases in group if terms in phrases)
    commonest = spellings.most_common(1)[0][0]
    return commonest.lower() if commonest.lower() in spellings else commonest


@dataclass
class Leaf:
    memory: Memory
    vector: Floats | None = None
    """None while it waits for the model."""

    @property
    def is_trusted(self) -> bool:
        return self.memory.origin is not Origin.UNTRUSTED

    @cached_property
    def phrases(self) -> Phrases:
        return phrases_of(self.memory)


def space_of(db: Connection, namespace: str) -> str:
    """The model that embedded the namespace's latest memories, if any did."""
    sql = "SELECT model FROM memories_passages WHERE namespace = ? AND model <> '' ORDER BY seq DESC LIMIT 1"
    return next((str(model) for model in db.column(sql, [namespace])), WORDS)


def load(db: Connection, where: Where, space: str) -> list[Leaf]:
    found = {number: Leaf(memory) for number, memory in memories.numbered(db, where).items()}
    if space == WORDS:
        for leaf in found.values():
            leaf.vector = _word_vector(leaf.phrases)
    else:
        for some in chunks(list(found)):
            for number, stored in passages.opening_vectors(db, Corpus.MEMORIES, space, some).items():
                found[number].vector = unit_vectors([stored])[0]
    return list(found.values())


def unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return units


def cluster(leaves: Sequence[Leaf], count: int) -> list[list[Leaf]]:
    """Spherical k-means on what sets them apart, the best of a few starts. The largest group comes first."""
    vectors = np.stack([leaf.vector for leaf in leaves if leaf.vector is not None])
    vectors = unit(vectors - vectors.mean(axis=0))
    random = np.random.default_rng(0)
    _, labels = max((_k_means(vectors, count, random) for _ in range(_STARTS)), key=lambda tried: tried[0])
    groups = [[leaves[int(row)] for row in np.flatnonzero(labels == label)] for label in range(count)]
    return sorted(groups, key=len, reverse=True)


def _k_means(vectors: Floats, count: int, random: np.random.Generator) -> tuple[float, Floats]:
    centres = vectors[[random.integers(len(vectors))]]
    while len(centres) < count:
        distance = np.maximum(1 - _likeness(vectors, centres).max(axis=1), 1e-6).astype(float) ** 2
        centres = np.vstack([centres, vectors[random.choice(len(vectors), p=distance / distance.sum())]])
    labels = np.full(len(vectors), -1)
    for _ in range(_ROUNDS):
        likeness = _likeness(vectors, centres)
        if (labels == (labels := likeness.argmax(axis=1))).all():
            break
        centres = unit(np.stack([vectors[labels == label].sum(axis=0) for label in range(count)]))
    return float(likeness.max(axis=1).sum()), labels.astype(np.float32)


def _likeness(vectors: Floats, centres: Floats) -> Floats:
    # Not the @ operator, whose threads would take the cores from recall.
    products: Floats = np.einsum("rd,cd->rc", vectors, centres)
    return products


def _word_vector(phrases: Phrases) -> Floats:
    vector = np.zeros(_WORD_DIMENSIONS, np.float32)
    for terms, phrase in phrases.items():
        if len(terms) == 1:
            hashed = zlib.crc32(terms[0].encode())
            vector[hashed % _WORD_DIMENSIONS] += phrase.weight if hashed >> 31 else -phrase.weight
    return unit(vector)
