"""How likely a sentence is to be worth keeping, and as what kind: small linear models over its features and meaning.

The weights are fitted to these features, so run scripts/train_capture.py after any change here.
"""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engram.domain.kinds import Kind
from engram.models.encoder import Encoder, Floats
from engram.write import kind_features
from engram.write.classify import LEARNED_KINDS, WEIGHT_SCALE
from engram.write.kind_lexicon import CLASSES

WEIGHTS_FILE = Path(__file__).with_name("worth_weights.tsv")
DIMENSIONS = 384
# Below this on words alone, a sentence is not worth the encoder's time.
_HOPELESS = 0.02
_USUAL_FEATURES = 50
_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
_CUES = {
    name: re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)
    for name, pattern in {
        "standing": r"from now on|going forward|in (?:the )?future|as a (?:general )?rule|every time|whenever"
        r"|in general|generally|for good|ever|any ?more|policy|convention|house rule|from here on|permanently",
        "momentary": r"for now|right now|just now|this time|for this one|today|tonight|at the moment"
        r"|this (?:morning|afternoon|evening)|an? (?:sec|second|minute|moment|bit)|minutes|quick|quickly|again"
        r"|(?<!from )now|yet|still|just|temporarily",
        "pointing": r"this|that|these|those|it|them|above|below|line \d+|that one",
        "unsure": r"maybe|might|perhaps|probably|guess|wonder|wondering|suppose|imagine|what if|could|seems?"
        r"|looks like|feels like|bet|not sure|think|hypothetically|would",
        "narrating": r"let me|i'll|i will|i've|i have (?:now|added|updated)|here's|here is|here are|i'm going to|let's",
        "your work": r"you (?:just|wrote|added|made|changed|did|said|ran)|your (?:change|fix|last|version)",
        "quirk": r"only|silently|actually|really|even (?:when|if|though)|despite|turns out|undocumented|by design"
        r"|unless|regardless|no matter|otherwise|secretly|whatever|gotcha|quirk|catch|trick",
        "authority": r"contract|legal|compliance|vendor|customers?|clients?|auditors?|finance|licen[cs]e|regulator|law",
        "screen": r"button|header|modal|page|diff|output|error|screenshot|typo|line|function|test|tests|file|files",
    }.items()
}


class Worth(NamedTuple):
    chance: float
    kind: Kind | None


class _Model(NamedTuple):
    rows: dict[str, int]
    weights: Floats
    """Columns: worth by words alone, worth with meaning, then each kind with meaning."""


def features(sentence: str) -> set[str]:
    """Neither the length of the turn nor who spoke is among them."""
    words = _WORD.findall(sentence.lower())
    cues = [name for name, pattern in _CUES.items() if pattern.search(sentence)]
    opener = CLASSES.get(words[0], ("WORD",))[0] if words else ""
    return {
        "bias",
        *kind_features.features(sentence),
        *(f"w:{word}" for word in words),
        *(f"ww:{left} {right}" for left, right in pairwise(words)),
        *(f"cue:{name}" for name in cues),
        *(f"cue:{name} {opener}" for name in cues),
    }


def scale_of(present: set[str]) -> float:
    """So that a long sentence does not win by having more features."""
    return float(np.sqrt(_USUAL_FEATURES / len(present)))


def weigh(sentence: str, encoder: Encoder | None) -> Worth:
    """Without an encoder it goes by words alone, and names no kind."""
    model, present = _shipped(), features(sentence)
    rows = sorted(model.rows[name] for name in present if name in model.rows)
    scores = model.weights[rows].sum(0) * scale_of(present)
    if encoder is None or _chance(scores[0]) < _HOPELESS:
        return Worth(_chance(scores[0]), None)
    _, worth, *kinds = scores + encoder.encode(sentence).vector @ model.weights[:DIMENSIONS]
    return Worth(_chance(worth), LEARNED_KINDS[int(np.argmax(kinds))])


def _chance(score: float) -> float:
    return float(1 / (1 + np.exp(-np.clip(score, -30, 30))))


@cache
def _shipped() -> _Model:
    """The first rows are the sentence vector's."""
    rows = [line.split("\t") for line in WEIGHTS_FILE.read_text(encoding="utf-8").splitlines()[1:]]
    weights = np.array([row[1:] for row in rows], dtype=np.float32) / np.float32(WEIGHT_SCALE)
    return _Model({row[0]: index for index, row in enumerate(rows)}, weights)
