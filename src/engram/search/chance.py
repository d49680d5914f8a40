"""Whether a query's best match is more than chance. If not, a search returns nothing."""

import math
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from engram.language.encoder import Floats
from engram.search.candidates import Comparison, Search
from engram.search.catalog import Mask, Positions
from engram.search.foreign import is_answered, is_foreign
from engram.search.query import Word

# The log-odds that something answers, from `python -m benchmarks.fit_chance`.
WEIGHTS = {
    "always": -6.26,
    "cosine": 13.96,
    "strangest word": 6.24,
    "query's length": 2.45,
    "stop words": -3.41,
    "store's size": -0.71,
    "passages' length": -0.54,
    "large store": -1.47,
    "unknown there": -2.7,
    "spelt there": 1.21,
    "telling there": 0.39,
    "long there": 0.21,
}
# The ranges of the fit, in words. A store of a few notes gets no lower bar, which would let its nearest note through.
_STORE, _LARGE_STORE, _QUERY, _PASSAGE = (250, 200_000), (10_000, 200_000), (2, 14), (15, 80)
_TELLING, _LONG_PASSAGE = (1, 6), (8, 80)


class Shortlist(NamedTuple):
    """A column for each passage."""

    positions: Positions
    credits: Floats
    compared: Comparison
    relevance: Floats
    is_whole: Mask
    """It spells every telling word of the query."""


def beats_chance(search: Search, allowed: Mask, shortlist: Shortlist) -> bool:
    answering = search.query.answering
    if shortlist.is_whole.any() or (answering is not None and answering[shortlist.positions].any()):
        return True
    if is_foreign(search):
        compared = shortlist.compared
        return is_answered(search, allowed, shortlist.credits, search.weighted(compared.by_word), compared.meaning)
    return sum(WEIGHTS[name] * value for name, value in signs(search, allowed, shortlist).items()) >= 0


def signs(search: Search, allowed: Mask, shortlist: Shortlist) -> dict[str, float]:
    query, length = search.query, search.shelf.mean_length
    asked = _without_frame(query.sequence)
    nearest = zip(query.words, shortlist.compared.by_word.max(axis=1).tolist(), strict=True)
    stored = int(np.count_nonzero(allowed)) * length
    large, best = _scale(stored, _LARGE_STORE), shortlist.relevance.argmax()
    return {
        "always": 1,
        "cosine": float(shortlist.compared.meaning.max()),
        # A word that nothing comes near is of another subject.
        "strangest word": min((near for word, near in nearest if not word.weak), default=0),
        # One word finds something like it by chance sooner than several do together.
        "query's length": _scale(len(asked), _QUERY),
        "stop words": sum(word.token.stop for word in asked) / len(asked),
        # The more text there is, the better chance does.
        "store's size": _scale(stored, _STORE),
        "passages' length": _scale(length + 1, _PASSAGE),
        # A large store has something like any word, so there the spelling tells more.
        "large store": large,
        "unknown there": large * float(search.weights @ [not len(word.positions) for word in query.words]),
        "spelt there": large * float(search.weights @ shortlist.credits[:, best]),
        "telling there": large * _scale(1 / float(np.square(search.weights).sum()), _TELLING),
        # A long passage's cosine is diluted.
        "long there": large * _scale(search.shelf.length[shortlist.positions[best]], _LONG_PASSAGE),
    }


def _without_frame(words: list[Word]) -> list[Word]:
    """An opening such as "what do I know about" makes a query longer, but no harder to match by chance."""
    opening = list(takewhile(lambda word: word.weak or word.token.stop, words[:-1]))
    return words[len(opening) :] if any(word.weak for word in opening) else words


def _scale(value: float, bounds: tuple[int, int]) -> float:
    return math.log(min(max(value, bounds[0]), bounds[1]) / bounds[0])
