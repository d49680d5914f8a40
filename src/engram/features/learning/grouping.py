"""Which candidates ask for the same thing, and whether that is a habit. Nothing here reads or writes the store.

People's own terms for their routines ("the smoke run") mean nothing to an encoder, and a free rewording shares no
word. So a group is sought both around each word or pair of words and around each meaning, and the best one wins.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from engram.features.learning.wording import gist, points_elsewhere
from engram.models.encoder import Floats
from engram.store.evidence import Evidence
from engram.text.lexicon import WEAK_WORDS
from engram.text.words import stem, tokens

SESSIONS = 3
"""A request is a habit once it was made in this many."""
P = dict(bar=5.4,join=4.6,trim=.4,near=.6,merge=.75,div=.5,qmin=.5,w=.1,own=.5,coh=4.5,way=2,les=2.5,n=.5)
_PAIR_REACH = 3
_QUOTES, _QUOTE_CHARS = 3, 110
_WEAK = {*map(stem, WEAK_WORDS), "sure", "ensur", "pls", "forget"}


class Group(NamedTuple):
    members: list[Evidence]
    strength: float
    memory: str | None
    """The one that most of them are evidence for already."""

    @property
    def sessions(self) -> int:
        return len({each.session for each in self.members})

    @property
    def is_habit(self) -> bool:
        return self.sessions >= SESSIONS and self.strength >= P["bar"]


@lru_cache(8192)
def subject_of(text: str) -> tuple[str, ...]:
    """Its telling words, in order. A path is one word, and any other name counts by its parts."""
    found = (token for token in tokens(gist(text)) if not token.stop)
    terms = (term for each in found for term in (each.parts if each.parts and "/" not in each.term else [each.term]))
    return tuple(term for term in terms if term not in _WEAK and len(term) > 1)


@lru_cache(8192)
def _anchors(text: str) -> frozenset[frozenset[str]]:
    words = subject_of(text)
    return frozenset(frozenset([word, near]) for at, word in enumerate(words) for near in words[at : at + _PAIR_REACH + 1])


class Pool:
    """A project's candidates, and the evidence for what it has learned."""

    def __init__(self, evidence: Sequence[Evidence]) -> None:
        self._all = list(evidence)
        self._vectors = np.array([each.vector for each in evidence])
        self._owners = [each.memory for each in evidence]
        self._holders: dict[frozenset[str], list[int]] = defaultdict(list)
        for number, each in enumerate(evidence):
            for anchor in _anchors(each.text):
                self._holders[anchor].append(number)

    def groups(self, around: Iterable[int], sessions: int = SESSIONS) -> Iterator[Group]:
        """The strongest first. A new group holds only candidates, and each candidate is in one group at most."""
        seeds = dict.fromkeys(seed for number in around for seed in self._seeds(number))
        ranked = [(self._strength(core), core) for seed in seeds if (core := self._core(seed))]
        for strength, core in sorted(ranked, reverse=True):
            if strength < P["join"]:
                break
            if not (free := [number for number in core if not self._owners[number]]):
                continue
            owner, held = Counter(self._owners[number] for number in core if number not in free).most_common(1)[0] if len(free) < len(core) else (None, 0)
            if held < P["own"] * len(core):
                if not (free := self._core(free)):
                    continue
                strength, owner = self._strength(free), self._nearest_owner(free)
            group = Group([self._all[number] for number in free], strength, owner)
            if owner or (group.sessions >= sessions and strength >= P["bar"]):
                name = owner or f"new {free[0]}"
                for number in free:
                    self._owners[number] = name
                yield group._replace(memory=name)

    def _seeds(self, number: int) -> Iterator[tuple[int, ...]]:
        yield from (tuple(self._holders[anchor]) for anchor in sorted(_anchors(self._all[number].text), key=sorted))
        yield tuple(np.flatnonzero(self._vectors @ self._vectors[number] >= P["near"]).tolist())

    def _core(self, numbers: Sequence[int]) -> list[int]:
        """Without those that merely mention the word. Empty unless two sessions are left."""
        core = list(numbers)
        while len({self._all[number].session for number in core}) > 1:
            likeness = _likeness(self._vectors[core])
            if likeness.min() >= P["trim"]:
                return core
            del core[int(likeness.argmin())]
        return []

    def _strength(self, core: list[int]) -> float:
        """The weights are those of a logistic regression on the labelled groups, rounded."""
        members = [self._all[number] for number in core]
        reads_so = sum(P["way"] * each.way + P["les"] * each.lesson for each in members) / len(members)
        sessions = len({each.session for each in members})
        return reads_so + P["coh"] * float(_likeness(self._vectors[core]).mean()) + P["n"] * math.log(sessions)

    def _nearest_owner(self, core: list[int]) -> str | None:
        held = defaultdict(list)
        for number, owner in enumerate(self._owners):
            if owner:
                held[owner].append(number)
        centre = centre_of(self._vectors[core])
        near = [(float(centre_of(self._vectors[numbers]) @ centre), owner) for owner, numbers in held.items()]
        return max(near)[1] if near and max(near)[0] >= P["merge"] else None


def centre_of(vectors: Floats) -> Floats:
    total: Floats = vectors.sum(axis=0)
    return total / (np.linalg.norm(total) or 1)


def _likeness(vectors: Floats) -> Floats:
    """Each one's mean cosine with the others."""
    likeness: Floats = (vectors @ vectors.sum(axis=0) - 1) / (len(vectors) - 1)
    return likeness


def quotes_of(members: Sequence[Evidence]) -> list[Evidence]:
    """The few that say it best, and differently."""
    centre = centre_of(np.array([each.vector for each in members]))

    def worth(each: Evidence) -> float:
        flaws = (len(subject_of(each.text)) < 2) + (len(each.text) > _QUOTE_CHARS) + points_elsewhere(each.text)
        return float(each.vector @ centre) * (each.way + each.lesson) * 0.6**flaws

    left = sorted(members, key=worth, reverse=True)
    chosen, least = [left[0]], P["qmin"] * worth(left[0])
    while len(chosen) < _QUOTES:
        said = {word for each in chosen for word in subject_of(each.text)}
        if not (left := [each for each in left if worth(each) >= least and not said.issuperset(subject_of(each.text))]):
            break
        chosen.append(max(left, key=lambda each: worth(each) * (1 - P["div"] * max(each.vector @ it.vector for it in chosen))))
    return chosen
