"""The words, phrases and vector by which a memory is sorted, and a branch's summary without an LLM."""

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

_OPENING_CHARS = 400
_BODY_WEIGHT = 0.4
_IN_TITLE, _IN_HEADING, _IN_TEXT = 0.55, 0.6, 0.25  # how surely one mention tells the subject
_PAIR_BONUS = 2.0
_NO_NOUN = 0.4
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
    http https often asks
    doesn't isn't won't it's we're they're you've didn't across within whether rather unless since though even yet
    """.split()
)
_BEFORE_NOUNS = frozenset("a an the my your our their his her its of for in on with about from some any new".split())
Terms = tuple[str, ...]
WORDS = ""
SPELT = " "
_WORD = re.compile(r"[a-z0-9]++")
SORTED = "m.status IN ('open', 'stale', 'resolved')"
_WORD_DIMENSIONS = 1024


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


def summary_for(group: Sequence[Phrases], without: Collection[str]) -> str:
    return ", ".join(written(group, terms) for terms in islice(_telling(group, without), _SUMMARY_PHRASES))


def _telling(group: Sequence[Phrases], without: Collection[str]) -> Iterator[Terms]:
    """The group's phrases, best first, with no word twice."""
    holders = Counter(terms for phrases in group for terms in phrases)
    least = 2 if max(holders.values(), default=0) > 1 else 1
    scores: dict[Terms, float] = defaultdict(float)
    for phrases in group:
        for terms, phrase in phrases.items():
            if holders[terms] >= least:
                scores[terms] += phrase.weight * _PAIR_BONUS ** (len(terms) - 1) * (_NO_NOUN + phrase.is_noun)
    used = set(without)
    for terms in sorted(scores, key=lambda terms: (-scores[terms], terms)):
        if used.isdisjoint(terms) and not is_modifier(written(group, terms)):
            used.update(terms)
            yield terms


def is_modifier(phrase: str) -> bool:
    return bool(_MODIFIER.search(phrase))


def written(group: Sequence[Phrases], terms: Terms) -> str:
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

    @cached_property
    def words(self) -> dict[str, float]:
        """From 0 to 1: how much it is about each stem, and about each word as it is spelt, after `SPELT`."""
        memory, found = self.memory, dict[str, float]()
        heading, opening = (memory.context or "").rpartition(" > ")[2], memory.text[:_OPENING_CHARS]
        for text, weight in ((memory.title, _IN_TITLE), (heading, _IN_HEADING), (opening, _IN_TEXT)):
            stems = [term for word in tokens(text) if not word.stop for term in (word.term, *word.parts)]
            for term in (*stems, *(SPELT + word for word in _WORD.findall(text.lower()))):
                found[term] = weight + (1 - weight) * found.get(term, 0)
        return found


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


def _word_vector(phrases: Phrases) -> Floats:
    vector = np.zeros(_WORD_DIMENSIONS, np.float32)
    for terms, phrase in phrases.items():
        if len(terms) == 1:
            hashed = zlib.crc32(terms[0].encode())
            vector[hashed % _WORD_DIMENSIONS] += phrase.weight if hashed >> 31 else -phrase.weight
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
