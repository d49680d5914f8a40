"""Which requests ask for the same thing, and whether that is a habit. Nothing here reads or writes the store.

People's own terms for their routines ("the smoke run") mean nothing to an encoder, and a free rewording shares no
word. So a group is sought around each word, each pair of words and each meaning, and the strongest takes its members.
Groups are always found afresh: one that is only ever added to drifts from a request to a topic.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engram.db.evidence import Evidence
from engram.features.learning import sentences
from engram.language.encoder import Floats
from engram.language.foreign import language_of, telling_terms
from engram.language.words import WEAK_WORDS, stem, tokens
from engram.search.vectors import unit_vectors

LEAST_WAY = 0.05
"""Alone such a request is task talk, but it may be the tenth of its kind."""
CLEAR_WAY = 0.3
SESSIONS = 3
TO_FORM, TO_LAST = 5.3, 5.0
"""The strength that makes a habit, and the one that keeps it, so that it does not come and go."""
# Cosines: the least of a member with the rest, of a neighbour by meaning, and of two groups that are one.
_AKIN, _NEAR, _SAME, _SAME_WITH_WORDS = 0.33, 0.65, 0.72, 0.4
_PAIR_REACH = 3
_WORTH_QUOTING = -1.0
_LONGEST, _QUOTES, _ALL_QUOTES_CHARS = 200, 3, 320
_WEAK = {
    *map(stem, [*WEAK_WORDS, "sure", "ensure", "pls", "forget", "look", "take", "ahead", "double", "give", "come"])
}
_WEAK |= {*map(stem, ("maybe", "properly", "accordingly"))}
# An order made of these alone says when to take the next step, and not how.
_ROUTINE = {*map(stem, ("create", "open", "pr", "pull", "request", "commit", "change", "continue", "implement", "fix"))}
_ROUTINE |= {*map(stem, ("check", "plan", "proceed", "new", "start", "finish", "try", "work"))}
_PARTICULAR = re.compile(r"(?<![a-z])\d|[a-z][A-Z]")
_BREAKS_OFF = re.compile(r"(?::|\b(?:and|to|the))$")


@dataclass
class Group:
    members: list[Evidence]
    strength: float
    centre: Floats
    core: list[Evidence]
    """The members that gave it its strength. The others joined it, and count as sessions but are not quoted."""

    @property
    def sessions(self) -> int:
        return len({each.session for each in self.members})

    @property
    def forbids(self) -> bool:
        return sentences.forbids(self.members[0].text)

    def usual_words(self, share: float = 0.6) -> set[str]:
        counts = Counter(word for each in self.members for word in set(subject_of(each.text)))
        return {word for word, count in counts.items() if count >= max(2, share * len(self.members))}


@lru_cache(8192)
def subject_of(text: str) -> tuple[str, ...]:
    """Its telling words, in order. A path is one word, and any other name counts by its parts."""
    if language_of(text):  # five letters are about a stem
        return tuple(term[:5] for term in telling_terms(text) if len(term) > 1)
    found = (token for token in tokens(sentences.gist(text)) if not token.stop)
    terms = (term for each in found for term in (each.parts if each.parts and "/" not in each.term else [each.term]))
    return tuple(term for term in terms if term not in _WEAK and len(term) > 1)


@lru_cache(8192)
def may_recur(request: str) -> bool:
    """Whether it could be quoted as a habit. However often a merge was asked for, the next one needs asking for."""
    words = subject_of(request) if language_of(request) else sentences.gist(request).split()
    if len(request) > _LONGEST or len(words) < 2 or _BREAKS_OFF.search(request):
        return False
    return not (_ROUTINE.issuperset(subject_of(request)) or sentences.permits(request) or sentences.is_for_now(request))


def is_clear(request: Evidence) -> bool:
    return request.way >= CLEAR_WAY and sentences.is_request(request.text)


def groups_among(requests: Sequence[Evidence], sessions: int = SESSIONS) -> list[Group]:
    """The strongest first. Each spans that many sessions, and no request is in two."""
    groups: list[Group] = []
    for forbids in (False, True):  # to an encoder, "add comments" and "don't add comments" are alike
        if side := [each for each in requests if sentences.forbids(each.text) == forbids]:
            groups += _Search(side, sessions).groups()
    return sorted(groups, key=lambda group: -group.strength)


class _Search:
    def __init__(self, requests: list[Evidence], sessions: int) -> None:
        self._all, self._least = requests, sessions
        self._vectors = unit_vectors([each.vector for each in requests])
        numbers = np.unique([each.session for each in requests], return_inverse=True)[1]
        # Only another session is evidence: within one, people rephrase and retry.
        self._apart = numbers[:, None] != numbers
        self._cosines = np.einsum("ad,bd->ab", self._vectors, self._vectors) * self._apart
        self._reads_so = np.array(
            [(2 * each.way + 2.5 * each.lesson) * (1 if sentences.is_request(each.text) else 0.5) for each in requests]
        )

    def groups(self) -> list[Group]:
        free = set(range(len(self._all)))
        found: list[Group] = []
        rated = ((self._rated(list(seed), lift), seed, lift) for seed, lift in self._seeds().items())
        waiting = [(-strength, seed, lift, len(core)) for (strength, core), seed, lift in rated if core]
        heapq.heapify(waiting)
        while waiting:
            hoped, seed, lift, size = heapq.heappop(waiting)
            strength, core = self._rated([number for number in seed if number in free], lift)
            if len(core) < 0.4 * size:  # what a stronger group left over
                continue
            if strength < -hoped - 1e-6:
                heapq.heappush(waiting, (-strength, seed, lift, size))
                continue
            free -= set(core)
            members = [self._all[number] for number in core]
            group = Group(members.copy(), strength, centre_of(self._vectors[core]), members)
            if twin := next((each for each in found if _is_part_of(group, each)), None):
                twin.members += group.members
                twin.core += group.core if strength >= TO_FORM else []
            else:
                close = sorted(free.intersection(np.flatnonzero(self._vectors @ group.centre >= _SAME).tolist()))
                free -= set(close)
                group.members += [self._all[number] for number in close]
                found.append(group)
        return found

    def _seeds(self) -> dict[tuple[int, ...], float]:
        """Sets of requests to try, each with what its sort of bond adds to the strength."""
        holders: dict[frozenset[str], list[int]] = defaultdict(list)
        for number, request in enumerate(self._all):
            words = subject_of(request.text)
            for anchor in {
                frozenset([one, two]) for at, one in enumerate(words) for two in words[at:][: _PAIR_REACH + 1]
            }:
                if not _ROUTINE.issuperset(anchor):
                    holders[anchor].append(number)
        near = (self._cosines >= _NEAR) | np.eye(len(self._all), dtype=bool)
        seeds = {tuple(np.flatnonzero(row).tolist()): -0.3 for row in near}
        for size, lift in ((1, 0.0), (2, 0.15)):
            seeds |= {tuple(numbers): lift for anchor, numbers in holders.items() if len(anchor) == size}
        return {seed: lift for seed, lift in seeds.items() if len(seed) >= self._least}

    def _rated(self, core: list[int], lift: float) -> tuple[float, list[int]]:
        """The strength of those that do more than mention the word, or nothing if it is too little."""
        while True:
            members = [self._all[number] for number in core]
            sessions = len({each.session for each in members})
            if sessions < self._least or len({each.session for each in members if is_clear(each)}) < 2:
                return 0, []
            among = np.ix_(core, core)
            likeness = self._cosines[among].sum(1) / self._apart[among].sum(1)
            if likeness.min() >= _AKIN:
                break
            least = min(_AKIN, np.sort(likeness)[len(core) // 5])
            core = [number for number, each in zip(core, likeness, strict=True) if each > least]
        # The proportions began as logistic regressions on model-labelled groups.
        strength = self._reads_so[core].mean() + 4.5 * min(likeness.mean(), 0.7) + 3 * np.mean(_shared(members))
        # Among many requests, some are alike by chance.
        strength += 0.5 * math.log(sessions) - 0.6 * math.log(max(len(self._all), 100) / 100) - 0.7 + lift
        return (float(strength), core) if strength >= TO_LAST and _worth(members).max() >= 0 else (0, [])


def _is_part_of(group: Group, stronger: Group) -> bool:
    likeness, words = group.centre @ stronger.centre, group.usual_words() - _ROUTINE
    return bool(likeness >= _SAME or (likeness >= _SAME_WITH_WORDS and words and words <= stronger.usual_words(0.25)))


def _shared(members: Sequence[Evidence]) -> list[float]:
    """For each, the share of its words that come up in another session. The rest belong to that day's task."""
    sessions = Counter(word for word, _ in {(word, each.session) for each in members for word in subject_of(each.text)})
    subjects = (subject_of(each.text) for each in members)
    return [sum(sessions[word] > 1 for word in words) / len(words) for words in subjects]


def centre_of(vectors: Floats) -> Floats:
    total: Floats = vectors.sum(axis=0)
    return total / np.float32(np.linalg.norm(total) or 1)


def quotes_of(members: Sequence[Evidence]) -> list[Evidence]:
    """The few that say it best, and differently."""
    vectors, worth = unit_vectors([each.vector for each in members]), _worth(members)
    left = [number for number, each in enumerate(members) if is_clear(each)] or list(range(len(members)))
    chosen = [max(left, key=lambda number: worth[number])]
    while len(chosen) < _QUOTES:
        said = {word for number in chosen for word in subject_of(members[number].text)}
        room = _ALL_QUOTES_CHARS - sum(len(members[number].text) for number in chosen)
        left = [n for n in left if worth[n] >= _WORTH_QUOTING and len(members[n].text) <= room]
        if not (left := [n for n in left if not said.issuperset(subject_of(members[n].text))]):
            break
        chosen.append(max(left, key=lambda n: worth[n] - 4 * (vectors[chosen] @ vectors[n]).max()))
    return [members[number] for number in chosen]


def _worth(members: Sequence[Evidence]) -> Floats:
    """For each, the log-odds that it conveys a way of working by itself, fitted to model-labelled quotations."""
    vectors = unit_vectors([each.vector for each in members])
    flaws = [
        2.2 * (len(subject_of(each.text)) < 2)
        + 0.8 * (bool(_PARTICULAR.search(each.text)) + sentences.points_elsewhere(each.text))
        for each in members
    ]
    reads_so = np.array([each.way + each.lesson for each in members])
    worth: Floats = 2 * reads_so + 2.6 * np.array(_shared(members)) + 2.7 * vectors @ centre_of(vectors) - flaws - 5.9
    return worth
