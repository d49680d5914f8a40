"""Lines up the terms of two statements by the encoder's vectors, which know what no word list does."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from engram.models.encoder import Encoder, Floats
from engram.reconcile.contrast import Contrast
from engram.reconcile.reading import Term, read

_WORD = re.compile(r"\w+(?:[.:/']\w+)*|[^\w\s]")
_MATCHED = 0.55


class Meaning(NamedTuple):
    vector: Floats
    terms: dict[Term, Floats]
    """Each term's unit vector in this sentence."""

    def of(self, terms: Sequence[Term]) -> Floats:
        """Their mean direction, or zeros."""
        return _unit(sum((self.terms[term] for term in terms), np.zeros_like(self.vector)))


Meanings = Callable[[str], Meaning]


def meanings_by(encoder: Encoder) -> Meanings:
    """It encodes each text once, and keeps them all: make one for each write."""

    @cache
    def meaning(text: str) -> Meaning:
        words = _WORD.findall(text.replace("’", "'"))
        vector, found = encoder.encode_query(words)
        pairs = zip(words, found, strict=True)
        written: dict[str, Floats] = {
            word.lower().removesuffix("'s"): rows.mean(axis=0) for word, rows in pairs if len(rows)
        }
        terms = read(text).terms
        # A normalised value, such as "3600 seconds", stands for the words that no term spells.
        rest = [written[word] for word in sorted(written.keys() - {term.word for term in terms})]
        other: Floats = np.mean(rest, axis=0) if rest else vector
        return Meaning(vector, {term: _unit(written.get(term.word, other)) for term in terms})

    return meaning


def aligned(pair: Contrast, old: Meaning, new: Meaning) -> dict[str, float]:
    found: dict[str, Any] = _one_way("lost", pair.lost, pair.gained, old, new)
    found |= _one_way("gained", pair.gained, pair.lost, new, old)
    before, after = _parts(pair.old.terms, pair.lost), _parts(pair.new.terms, pair.gained)
    for name in before:
        here, there = old.of(before[name]), new.of(after[name])
        found |= {f"{name} alike": here @ there, f"old {name} near": here @ new.vector}
        found[f"new {name} near"] = there @ old.vector
    found["subject became rest"] = old.of(before["subject"]) @ new.of(after["rest"])
    # A shared word whose vector has moved is used in another sense or role.
    drift = [
        old.terms[one] @ new.terms[other] for one in pair.old.terms for other in pair.new.terms if one.key == other.key
    ]
    found |= {"shared steady": np.mean(drift) if drift else 0, "shared least steady": np.min(drift) if drift else 0}
    return {name: float(value) for name, value in found.items()}


def probed(pair: Contrast, old: Meaning, new: Meaning) -> Floats:
    """What the probes read: how the sentence changed, what stayed, and what sort of thing differs."""
    shared = old.of([term for term in pair.old.terms if term.key in pair.shared])
    differing = old.of(pair.lost) + new.of(pair.gained)
    return np.concatenate([new.vector - old.vector, new.vector + old.vector, shared, differing])


def _counterparts(terms: Sequence[Term], here: Meaning, there: Meaning) -> list[float]:
    """How like each term is to the nearest term of the other statement."""
    return [max((float(here.terms[term] @ each) for each in there.terms.values()), default=0.0) for term in terms]


def _one_way(name: str, own: list[Term], others: list[Term], here: Meaning, there: Meaning) -> dict[str, float]:
    nearest = _counterparts(own, here, there)
    rivals = [max((float(here.terms[one] @ there.terms[each]) for each in others), default=0.0) for one in own]
    subjects = [likeness for term, likeness in zip(own, nearest, strict=True) if term.subject]
    return {
        f"{name} mean match": sum(nearest) / len(nearest) if own else 1.0,
        f"{name} worst match": min(nearest, default=1.0),
        f"{name} best rival": max(rivals, default=0.0),
        f"{name} worst rival": min(rivals, default=0.0),
        f"{name} unmatched": min(sum(each < _MATCHED for each in nearest), 4) / 4,
        f"{name} subject match": min(subjects, default=1.0),
        f"{name} soft coverage": 1 - sum(1 - each for each in nearest) / max(len(here.terms), 1),
    }


def _parts(terms: Sequence[Term], differing: list[Term]) -> dict[str, list[Term]]:
    return {
        "subject": [term for term in terms if term.subject],
        "verb": [term for term in terms if term.verb],
        "rest": [term for term in terms if not term.subject],
        "difference": differing,
    }


def _unit(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
