"""The odds that a statement repeats or changes another, by a small network. scripts/train_judge.py fits it."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engram.language.encoder import Encoder, Floats
from engram.language.judge import english
from engram.language.judge.contrast import Contrast, is_quantity
from engram.language.judge.pieces import CODE, DATE, NAME
from engram.language.judge.statements import Term, read

_WORD = re.compile(r"\w+(?:[.:/']\w+)*|[^\w\s]")
_MATCHED = 0.55
_ENDINGS = english.stems("cancel leave quit end stop drop sell remove delete retire resign gone churn")
WEIGHTS_FILE = Path(__file__).with_name("weights.json")


class Sight(StrEnum):
    """How much is known about a pair. Each has a network of its own."""

    WORDS = "words"
    COSINE = "cosine"
    VECTORS = "vectors"


class Evidence(NamedTuple):
    sight: Sight
    features: dict[str, float]
    probed: Floats
    """Empty without vectors."""


class Odds(NamedTuple):
    same: float
    replaces: float
    both: float


class Network(NamedTuple):
    """One hidden layer over the features, beside a linear layer over the features and the probed vectors."""

    features: list[str]
    hidden: Floats
    output: Floats
    direct: Floats

    def predict(self, evidence: Evidence) -> Odds:
        row = np.array([evidence.features[name] for name in self.features])
        scores = np.maximum(row @ self.hidden, 0) @ self.output + np.concatenate([row, evidence.probed]) @ self.direct
        raised = np.exp(scores - scores.max())
        return Odds(*(raised / raised.sum()).tolist())


@cache
def shipped_networks() -> Mapping[Sight, Network]:
    stored = json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))
    return {Sight(sight): Network(names, *map(np.array, layers)) for sight, (names, *layers) in stored.items()}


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


def gather(pair: Contrast, similarity: float | None, meanings: tuple[Meaning, Meaning] | None = None) -> Evidence:
    if meanings is None:
        return Evidence(Sight.WORDS if similarity is None else Sight.COSINE, _features(pair, similarity), np.zeros(0))
    old, new = meanings
    found = _features(pair, float(old.vector @ new.vector)) | _aligned(pair, old, new)
    return Evidence(Sight.VECTORS, found, _probed(pair, old, new))


def _aligned(pair: Contrast, old: Meaning, new: Meaning) -> dict[str, float]:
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


def _probed(pair: Contrast, old: Meaning, new: Meaning) -> Floats:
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


def _features(pair: Contrast, similarity: float | None) -> dict[str, float]:
    """Few of them count alone. But without the 43 weakest, benchmarks.reconciling gets up to 3 in 100 more wrong."""
    found = _overlap(pair) | _values(pair) | _wording(pair) | _states(pair)
    if similarity is not None:
        # Closer in meaning than the shared words explain: the differing words are related.
        surplus = similarity - 0.35 - 0.3 * (found["old covered"] + found["new covered"])
        found |= {"similarity": similarity, "surplus": 2 * surplus, "very similar": max(0.0, similarity - 0.8) * 5}
        found["similar change"] = similarity * max(found["change"], found["recency"])
    return {name: float(value) for name, value in found.items()}


def _share(keys: Iterable[str], within: frozenset[str]) -> float:
    wanted = set(keys)
    return len(wanted & within) / len(wanted) if wanted else 0.0


def _overlap(pair: Contrast) -> dict[str, float]:
    return {
        "bias": 1.0,
        "subject found": _share(pair.old.subject, pair.new.keys),
        "sibling subject": pair.sibling_subject,
        "narrower subject": pair.narrower_subject,
        "many-valued": pair.many_valued,
        "single-valued": bool(pair.shared & english.SINGLE_VALUED),
        "same topic": pair.same_topic,
        "old covered": _share((t.key for t in pair.old.terms if not t.light), pair.shared),
        "new covered": _share((t.key for t in pair.new.terms if not t.light), pair.shared),
        "nothing shared": not pair.shared,
        "nothing lost": not pair.lost,
        "nothing gained": not pair.gained,
        "lost": min(len(pair.lost), 4) / 4,
        "gained": min(len(pair.gained), 4) / 4,
        "one swap": len(pair.swaps) == 1 and len(pair.lost_gaps) == 1,
        "several swaps": len(pair.swaps) > 1,
        "several gaps": len(pair.lost_gaps) > 1 and len(pair.gained_gaps) > 1,
        "reordered": not pair.swaps and bool(pair.lost and pair.gained),
    }


def _values(pair: Contrast) -> dict[str, float]:
    lost, gained = ([term for term in terms if not term.subject] for terms in (pair.lost, pair.gained))
    opposed = pair.opposed_values
    names = [[term for term in terms if term.sort in (NAME, CODE)] for terms in (lost, gained)]
    return {
        "other quantity": any(map(is_quantity, opposed)),
        "other date": any(term.sort == DATE for term in opposed),
        "other code": any(term.sort == CODE for term in opposed),
        "other of a sort": any(not is_quantity(term) and term.sort != CODE for term in opposed),
        "other name": all(names),
        "only values lost": bool(pair.lost) and all(term in opposed or term in names[0] for term in pair.lost),
        "only values gained": bool(pair.gained) and not any(t.plain or t.subject for t in pair.gained),
        "other measure": any(map(is_quantity, opposed)) and all(any(t.plain for t in s) for s in (lost, gained)),
        "own values": pair.new.change and bool(names[1]) and not names[0] and not opposed,
        "quantity dropped": any(is_quantity(term) and term not in opposed for term in lost),
        "same value": any(not t.plain and not t.subject and t.key in pair.shared for t in pair.old.terms),
        "plain swap": any(all(term.plain for term in old + new) for old, new in pair.swaps),
        "flipped": pair.flipped,
        "given up": pair.given_up,
        "other given up": any(term.given_up for term in pair.gained),
    }


def _wording(pair: Contrast) -> dict[str, float]:
    old, new = pair.old, pair.new
    return {
        "change": new.change,
        "recency": new.recency,
        "addition": new.addition,
        "old past": old.past,
        "new past": new.past and not old.past,
        "ending": new.change and any(term.key in _ENDINGS for term in new.terms) and len(pair.shared) > 0,
        "no cue": not new.change and not new.recency,
    }


def _states(pair: Contrast) -> dict[str, float]:
    old, new = pair.old, pair.new
    passing, outcome = english.PASSING.search(" ".join(old.words)), english.OUTCOME.search(" ".join(new.words))
    ended = passing and passing[0] not in new.words
    qualifiers = [term.key for term in old.terms if term.subject][:-1]
    return {
        "passing state": bool(ended),
        "outcome": bool(outcome and outcome[0] not in old.words),
        "state ended": bool(ended and outcome),
        "old denies": old.negative,
        "new denies": new.negative,
        "denial lifted": old.negative and not new.negative,
        "shared denied": any(term.negated and term.key in pair.shared for term in new.terms),
        "other denied": any(term.negated for term in pair.gained),
        "second clause": any(term.clause for term in pair.gained),
        "roles changed": not pair.roles_kept,
        "subject's qualifier lost": not pair.shared.issuperset(qualifiers),
        "subject lost": any(term.subject for term in pair.lost),
        "subject gained": any(term.subject for term in pair.gained),
        "value lost": any(not term.plain for term in pair.lost),
        "value gained": any(not term.plain for term in pair.gained),
        "last term kept": bool(old.terms) and old.terms[-1].key in pair.shared,
        "rivals": pair.has_rivals,
        "quantities differ": all(any(map(is_quantity, terms)) for terms in (pair.lost, pair.gained)),
        "substituted": pair.substituted,
        "shuffled": not pair.recast,
        "value unanswered": any(not t.plain and not t.subject for t in pair.lost)
        and all(term.plain for term in pair.gained),
        "other preposition": bool({t.lead for t in pair.lost} - {""} - {t.lead for t in pair.gained}),
        "same preposition": bool({t.lead for t in pair.lost} & {t.lead for t in pair.gained} - {""}),
        "shared pushed aside": any(t.lead and t.key in old.subject and not t.given_up for t in new.terms),
        "rest lost": not any(t.key in pair.shared and not t.subject and not t.light for t in old.terms),
        "shared": min(len(pair.shared), 5) / 5,
        "old command": old.command,
        "old indefinite": "a" in old.words or "an" in old.words,
        "both past": old.past and new.past,
        "both dated": old.dated and new.dated,
        "unasserted": new.unasserted or new.bygone,
    }
