"""Which of a namespace's rules are on the same subject, and which say the same in several projects."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from math import sqrt

import numpy as np

from engram.core.kinds import Kind, Origin
from engram.core.memory_marks import is_habit
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection, Corpus, chunks, marks
from engram.db.view import View, Where
from engram.language.encoder import Floats
from engram.language.words import WEAK_WORDS, content_terms, stem
from engram.memories.lookalikes import Sighting, shared_part, telling_terms
from engram.search import passages
from engram.search import vectors as search_vectors

RULE_KINDS = (Kind.FEEDBACK, Kind.PREFERENCE, Kind.IDENTITY)
# A rule that was given without its kind may have been filed as one of these.
_MISTAKEN_KINDS = (Kind.FACT, Kind.DECISION, Kind.REFERENCE, Kind.PERSON, Kind.SKILL)
_BINDING = ("should", "must", "always", "never", "unless", "except", "only", "are to", "need to", "don't", "do not")
_BINDS = re.compile(rf"\b(?:{'|'.join(_BINDING)})\b", re.IGNORECASE)
# A longer note that says "must" somewhere is a report, not a rule.
_LONGEST_MISTAKEN = 300
_MOST_RULES = 2000
_FEWEST_SHARED = 2
# Each of the first two subject words that rules share stands for this much of their cosine.
_WORD_WORTH = 0.14
# Among more rules than this, some share words by chance, so a word is worth less.
_UNCROWDED = 50
# So do texts with more words than this.
_FEW_TERMS = 14
_LEADS = 8
_ROUNDING = 1e-4
# These frame a question, but in a rule they name its subject: type hints, the main branch.
_SUBJECTS = {"type", "types", "main", "status"}
# Words that frame a rule without naming its subject.
_RULE_WORDS = frozenset(
    """
    user always never avoid prefer preference love hate dislike enjoy keep add run write put give try start stop
    instead rather except without rule sure ensure first last new good best important consider
    """.split()
)
_FRAMING = frozenset(map(stem, (WEAK_WORDS | _RULE_WORDS) - _SUBJECTS))
_LINES = re.compile(r":\d+(?:-\d+)?$")
_NEGATION = re.compile(r"\b(?:not|no|never|avoid|without)\b|n['’]t\b", re.IGNORECASE)
_SAME_SUBJECT_COSINE = 0.6  # less for each word that two rules share
_SAME_SUBJECT_SHARE = 0.5  # without the model: of the shorter rule's words


def is_rule(memory: Memory) -> bool:
    """By its kind, or else by its wording."""
    if memory.kind not in _MISTAKEN_KINDS or memory.trigger or _is_imported(memory):
        return memory.kind in RULE_KINDS and not is_habit(memory)
    return len(memory.text) <= _LONGEST_MISTAKEN and bool(_BINDS.search(memory.text))


class Rules:
    """The latest rules of the view's own namespace, read when they are first needed."""

    def __init__(self, db: Connection, view: View, model: str) -> None:
        self._db, self._view, self._model = db, view, model
        self._neighbours: dict[str, list[Sighting]] = {}

    def related(self, rule: Memory) -> list[Memory]:
        """Those of its scope on its subject, the closest first: the most that one word of it holds together."""
        if not (own := self._sighting(rule)):
            return []
        near = self._near(own)
        leads = [each for each in near[:_LEADS] if not _is_imported(each.memory)]
        further = [each for lead in leads for each in self._near(lead) if each is not own]
        groups = []
        for term in sorted(own.terms):
            if any(term in each.terms for each in near):
                groups.append({each.memory.id: each.memory for each in (*near, *further) if term in each.terms})
        return list(max(groups, key=len, default={}).values())

    def is_retelling(self, rule: Memory, other: Memory) -> bool:
        """Whether they are so close that one may be a later wording of the other."""
        one, two = self._rules[rule.id], self._rules[other.id]
        is_close = self._closeness(one, two) >= _SAME_SUBJECT_COSINE - _WORD_WORTH / 2
        return is_close and len(one.terms & two.terms) >= _FEWEST_SHARED

    def copies(self, rule: Memory) -> list[Memory]:
        """One for each project that has the rule, the latest first. None if it holds everywhere already."""
        if not (own := self._sighting(rule)):
            return []
        alike = (each.memory for each in reversed(self._rules.values()) if each.terms == own.terms)
        same = {each.project: each for each in alike if _gist(each.text) == _gist(rule.text)}
        return [] if None in same else list(same.values())[::-1]

    def _sighting(self, rule: Memory) -> Sighting | None:
        """Most of a long backlog is too old to be among them, and then they need not be read."""
        return self._rules.get(rule.id) if any(rule.id in ids for ids in self._latest) else None

    def _near(self, own: Sighting) -> list[Sighting]:
        if (id_ := own.memory.id) not in self._neighbours:
            ids = set[str]().union(*(self._holders[own.memory.project, term] for term in own.terms))
            ids.difference_update([id_], self._far_from(own))
            scored = sorted((-self._closeness(own, self._rules[each]), each) for each in ids)
            self._neighbours[id_] = [self._rules[each] for score, each in scored if score]
        return self._neighbours[id_]

    def _far_from(self, own: Sighting) -> Iterable[str]:
        """Those that no shared words could bring close enough. One product is far quicker than each pair's."""
        if own.vector is None:
            return ()
        ids, vectors = self._embedded
        least = _SAME_SUBJECT_COSINE - _FEWEST_SHARED * self._word_worth - _ROUNDING
        return compress(ids, (np.einsum("rd,d->r", vectors, own.vector) < least).tolist())

    def _closeness(self, one: Sighting, other: Sighting) -> float:
        """0 unless they are on one subject."""
        if _came_together(one.memory, other.memory):
            return 0
        shared = min(len(one.terms & other.terms), _FEWEST_SHARED)
        if one.vector is None or other.vector is None:
            score, least = shared_part(one.terms, other.terms) * (shared == _FEWEST_SHARED), _SAME_SUBJECT_SHARE
        else:
            worth = 0 if _is_imported(one.memory) or _is_imported(other.memory) else self._word_worth
            worth *= min(1, _FEW_TERMS / sqrt(len(one.terms) * len(other.terms) or 1))
            score, least = float(one.vector @ other.vector), _SAME_SUBJECT_COSINE - shared * worth
        return score if score >= least else 0

    @cached_property
    def _word_worth(self) -> float:
        told = sum(not _is_imported(each.memory) for each in self._rules.values())
        return _WORD_WORTH * sqrt(_UNCROWDED / max(told, _UNCROWDED))

    @cached_property
    def _embedded(self) -> tuple[list[str], Floats]:
        vectors = {id_: rule.vector for id_, rule in self._rules.items() if rule.vector is not None}
        return list(vectors), np.stack(list(vectors.values()))

    @cached_property
    def _holders(self) -> dict[tuple[str | None, str], list[str]]:
        """The rules of a project that have a term."""
        holders = defaultdict(list)
        for id_, rule in self._rules.items():
            for term in rule.terms:
                holders[rule.memory.project, term].append(id_)
        return holders

    @cached_property
    def _latest(self) -> list[set[str]]:
        """The ids of the latest rules by kind, and of the latest memories that may be rules by their wording."""
        own = Where(f"m.namespace = ? AND {memories.LIVE} AND m.origin <> 'untrusted'", (self._view.agent,))
        latest = []
        for kinds in (RULE_KINDS, _MISTAKEN_KINDS):
            where = own.also(f"m.kind IN {marks(kinds)}", *map(str, kinds))
            rows = f"SELECT m.seq FROM memories m WHERE {where.sql} ORDER BY m.seq DESC LIMIT {_MOST_RULES}"
            ids = self._db.rows(f"SELECT id FROM memories WHERE seq IN ({rows})", where.parameters)
            latest.append({id_ for (id_,) in ids})
        return latest

    @cached_property
    def _rules(self) -> dict[str, Sighting]:
        found: dict[int, Memory] = {}
        stored: dict[int, bytes] = {}
        for ids in filter(None, self._latest):
            latest = memories.numbered(self._db, memories.with_ids(ids), "m.seq DESC")
            found |= {row: each for row, each in latest.items() if is_rule(each)}
        for some in chunks(list(found)) if self._model else ():
            stored.update(passages.opening_vectors(self._db, Corpus.MEMORIES, self._model, some))
        vectors = dict(zip(stored, search_vectors.unit_vectors(list(stored.values())), strict=True)) if stored else {}
        return {
            each.id: Sighting(each, telling_terms(each.text) - _FRAMING, vectors.get(row))
            for row, each in found.items()
        }


def _came_together(one: Memory, other: Memory) -> bool:
    """The rules of one file were written side by side, and are on one subject by design."""
    files = {_LINES.sub("", each.source or "") for each in (one, other)}
    return _is_imported(one) and _is_imported(other) and len(files) == 1 and all(files)


def _is_imported(memory: Memory) -> bool:
    return memory.origin is Origin.IMPORT


def _gist(text: str) -> tuple[set[str], int]:
    return content_terms(text), len(_NEGATION.findall(text))
