"""Which of a namespace's rules are on the same subject, and which say the same in several projects."""

import re
from functools import cached_property

from engram.domain.kinds import Kind, Link
from engram.domain.records import Memory
from engram.domain.settings import ReviewSettings
from engram.recall import bits
from engram.store import edges, memories, passages
from engram.store.database import Connection, Corpus, chunks, marks
from engram.store.view import View, Where
from engram.text.words import content_terms
from engram.write.lookalikes import Sighting, shared_part, telling_terms

RULE_KINDS = (Kind.FEEDBACK, Kind.PREFERENCE, Kind.IDENTITY)
_MOST_RULES = 2000
_FEWEST_SHARED = 2
_NEGATION = re.compile(r"\b(?:not|no|never|avoid|without)\b|n['’]t\b", re.IGNORECASE)


class Rules:
    """The latest rules of the view's own namespace, read when they are first needed."""

    def __init__(self, db: Connection, view: View, settings: ReviewSettings, model: str) -> None:
        self._db, self._view, self._settings, self._model = db, view, settings, model

    def kin(self, rule: Memory) -> list[Memory]:
        """Those of its scope that it disagrees with, then those on its subject, the closest first."""
        if not (own := self._rules.get(rule.id)):
            return []
        rivals = {edge.other(rule.id) for edge in edges.of(self._db, self._view, [rule.id], Link.CONTRADICTS)}
        near = (each for each in self._rules.values() if each is not own and each.memory.project == rule.project)
        scored = [(2.0 if each.memory.id in rivals else self._closeness(own, each), each.memory) for each in near]
        return [memory for score, memory in sorted(scored, key=lambda pair: -pair[0]) if score]

    def copies(self, rule: Memory) -> list[Memory]:
        """One for each project that has the rule, the latest first. None if it holds everywhere already."""
        if not (own := self._rules.get(rule.id)):
            return []
        alike = (each.memory for each in reversed(self._rules.values()) if each.terms == own.terms)
        same = {each.project: each for each in alike if _gist(each.text) == _gist(rule.text)}
        return [] if None in same else list(same.values())[::-1]

    def _closeness(self, one: Sighting, other: Sighting) -> float:
        """0 unless they are on one subject."""
        if len(one.terms & other.terms) < _FEWEST_SHARED:
            return 0
        if one.vector is None or other.vector is None:
            score, least = shared_part(one.terms, other.terms), self._settings.shared
        else:
            score, least = float(one.vector @ other.vector), self._settings.similarity
        return score if score >= least else 0

    @cached_property
    def _rules(self) -> dict[str, Sighting]:
        where = Where(f"m.namespace = ? AND m.kind IN {marks(RULE_KINDS)}", (self._view.agent, *map(str, RULE_KINDS)))
        where = where.also(f"{memories.LIVE} AND m.origin <> 'untrusted'")
        found, stored = memories.numbered(self._db, where, "m.seq DESC", _MOST_RULES), {}
        for some in chunks(list(found)) if self._model else ():
            stored.update(passages.opening_vectors(self._db, Corpus.MEMORIES, self._model, some))
        vectors = dict(zip(stored, bits.unit_vectors(list(stored.values())), strict=True)) if stored else {}
        return {each.id: Sighting(each, telling_terms(each.text), vectors.get(row)) for row, each in found.items()}


def _gist(text: str) -> tuple[set[str], int]:
    return content_terms(text), len(_NEGATION.findall(text))
