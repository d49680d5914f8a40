"""What a sentence or a request is likely to be: small linear models over its words and its meaning.

The weights are fitted to these features, so run scripts/train_learning.py after any change here.
"""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np

from engram.features.learning.sentences import gist
from engram.language import grammar
from engram.language.encoder import Floats
from engram.language.foreign import language_of
from engram.language.words import stem

WEIGHTS_FILE = Path(__file__).with_name("weights.npy")
MULTILINGUAL_WEIGHTS_FILE = WEIGHTS_FILE.with_name("multilingual_weights.npy")
SLOTS, DIMENSIONS = 2**14, 384
# Grammar carries over to other people better than their words do, so it is given more room.
_GRAMMAR, _GRAMMAR_WEIGHT = ("c:", "open:", "tense:", "cue:", "size:", "bias"), 2.0
_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
_CUES = {
    name: re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)
    for name, pattern in {
        "standing": r"always|never|ever|from now on|going forward|every time|whenever|in general|any ?more|only",
        "settled": r"(?:we|i)(?:'ve| have)? (?:chose|picked|decided|settled|agreed|went with|standardi[sz]ed)"
        r"|going with",
        "of this place": r"(?:in|on) (?:this|our) (?:repo|project|codebase|team|house|company)|our|we (?:don't|use)",
        "reasoned": r"because|since|so that|otherwise|rather than|instead of",
        "momentary": r"for now|this time|today|at the moment|currently|again|(?<!from )now|yet|still|just",
        "pointing": r"this|that|these|those|it|them|above|below|here|there",
        "unsure": r"maybe|might|perhaps|probably|guess|wonder|wondering|what if|could|seems?|think|would",
        "checking": r"make sure|ensure|did you|don't forget|as well|also|too|before|first|yourself",
        "particular": r"\d+|\w+[_/]\w+|(?-i:[a-z]+[A-Z]\w+)",
    }.items()
}


class Chances(NamedTuple):
    way: float
    """It asks for a way of working, which would apply to other tasks too."""
    lasting: float
    """It holds beyond today, and can be read alone."""
    lesson: float
    """It is either, or would be once someone worded it."""


def features(text: str, prompt_chars: int) -> dict[int, float]:
    """By slot. They are hashed, so the weights hold no word of the people whose sessions they were fitted to."""
    words = [stem(word) for word in _WORD.findall(gist(text).lower())]
    cues = [name for name, pattern in _CUES.items() if pattern.search(text)]
    names = {
        *grammar.features(text),
        *(f"stem:{word}" for word in words),
        *(f"stems:{left} {right}" for left, right in pairwise(["^", *words, "$"])),
        *(f"cue:{name}" for name in cues),
        f"cue:? {text.endswith('?')}",
    }
    scale = len(names) ** -0.5
    found = {name: scale * (_GRAMMAR_WEIGHT if name.startswith(_GRAMMAR) else 1) for name in names}
    found |= {"bias": 2, f"size:{len(words).bit_length()}": 0.4, f"size:of {prompt_chars.bit_length()}": 0.4}
    return {crc32(name.encode()) % SLOTS: value for name, value in sorted(found.items())}


def chances(text: str, prompt_chars: int, vector: Floats | None = None) -> Chances:
    """`vector` is the default encoder's, of the gist. Without it they go by words alone."""
    if language_of(text):
        return Chances(0, 0, 0)
    present, (by_words, with_meaning) = features(text, prompt_chars), weights()
    table = by_words if vector is None else with_meaning
    scores = np.fromiter(present.values(), np.float32) @ table[list(present)]
    if vector is not None:
        scores += vector @ table[SLOTS:]
    return _chances(scores)


def chances_in_any_language(vector: Floats) -> Chances:
    """`vector` is the multilingual encoder's, alike for translations. It is too little to keep a statement on."""
    table = np.load(MULTILINGUAL_WEIGHTS_FILE)
    return _chances(vector @ table[1:] + table[0])._replace(lasting=0)


def _chances(scores: Floats) -> Chances:
    return Chances(*(1 / (1 + np.exp(-np.clip(scores, -30, 30)))).tolist())


@cache
def weights() -> Floats:
    """For each of the two models, a row for each slot and dimension, and a column for each chance."""
    return np.asarray(np.load(WEIGHTS_FILE), np.float32)
