"""Infers a memory's kind from its text, with a small linear model that scripts/train_classifier.py fits.

It reads grammar and no vectors, since a kind is needed without the encoder too. Cross-validated, grammar gets 85% of
kinds right, plain words 66%, plain words with the sentence vector 82%, and grammar with the vector 90%.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from engram.core.kinds import Kind, Type
from engram.language.grammar import features, is_technical, opening

Weights = Mapping[str, Sequence[float]]

WEIGHTS_FILE = Path(__file__).with_name("kind_weights.tsv")
# The file holds whole numbers: weights in hundredths.
WEIGHT_SCALE = 100
LEARNED_KINDS = tuple(kind for kind in Kind if kind is not Kind.HANDOFF)

# A wrong guess at these shows up in every briefing, so they need more evidence than the rest.
_COSTLY_KINDS = frozenset({Kind.IDENTITY, Kind.BLOCKER, Kind.TASK})
_COSTLY_KIND_ODDS = 0.45
_TYPE_ODDS = 0.4
# These follow the user into every project, and technical text borrows their words: "agent", "user", "owns", "like".
_ABOUT_SOMEONE = frozenset({Kind.IDENTITY, Kind.PERSON, Kind.PREFERENCE})
_TECHNICAL_TEXT_ODDS = 0.7

# Only a text that announces itself as a handoff is one: "Handoff: ...", "Session handoff from 2026-01-05".
_HANDOFF = re.compile(
    r"((next[- ])?session([- ]end)? )?hand-?(off|over)( notes?| (for|to) (the )?next session| from| after)?"
    r" ?([:\n(—–]|- |\d{4}-)",
    re.IGNORECASE,
)


def classify(text: str) -> Kind:
    """The kind that English text reads as; `fact` when in doubt."""
    if _HANDOFF.match(opening(text)):
        return Kind.HANDOFF
    return predict(features(text), _shipped_weights())


def predict(present: set[str], weights: Weights) -> Kind:
    """The likeliest kind of the likeliest type, if the evidence is enough."""
    odds = _probabilities(present, weights)
    if is_technical(present) and sum(odds[kind] for kind in _ABOUT_SOMEONE) < _TECHNICAL_TEXT_ODDS:
        odds = {kind: p for kind, p in odds.items() if kind not in _ABOUT_SOMEONE}
    type_odds = {type_: sum(p for kind, p in odds.items() if kind.type is type_) for type_ in Type}
    best_type = max(Type, key=type_odds.__getitem__)
    if type_odds[best_type] < _TYPE_ODDS:
        return Kind.FACT
    allowed = (kind for kind in odds if kind not in _COSTLY_KINDS or odds[kind] >= _COSTLY_KIND_ODDS)
    return max((kind for kind in allowed if kind.type is best_type), key=odds.__getitem__)


def _probabilities(present: set[str], weights: Weights) -> dict[Kind, float]:
    rows = [weights[feature] for feature in present if feature in weights]
    scores = [sum(column) / WEIGHT_SCALE for column in zip([0] * len(LEARNED_KINDS), *rows, strict=True)]
    top = max(scores)
    raised = [math.exp(score - top) for score in scores]
    total = sum(raised)
    return {kind: value / total for kind, value in zip(LEARNED_KINDS, raised, strict=True)}


@cache
def _shipped_weights() -> Weights:
    _header, *lines = WEIGHTS_FILE.read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines)
    return {feature: tuple(map(int, row)) for feature, *row in rows}
