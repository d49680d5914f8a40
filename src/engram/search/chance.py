"""Whether a query's best match is more than chance. If not, a search returns nothing."""

import math
from typing import NamedTuple

import numpy as np

from engram.language.encoder import Floats
from engram.search.candidates import Comparison, Search
from engram.search.catalog import Mask
from engram.search.foreign import is_answered, is_foreign

# The log-odds that something answers, from `python -m benchmarks.fit_chance`.
WEIGHTS = {
    "always": -4.61,
    "relevance": 4.25,
    "cosine": 7.32,
    "neighbours": 6.73,
    "strangest word": 6.91,
    "query's length": 3.16,
    "stop words": -3.64,
    "store's size": -0.78,
    "large store": -1.02,
    "passages' length": -0.62,
}
# The ranges of the fit, in words.
_STORE, _LARGE_STORE, _QUERY, _PASSAGE = (20, 200_000), (10_000, 200_000), (2, 14), (1, 80)
_NEIGHBOURS = 3


class Shortlist(NamedTuple):
    """A column for each passage."""

    credits: Floats
    compared: Comparison
    relevance: Floats
    is_whole: Mask
    """It spells every telling word of the query."""


def beats_chance(search: Search, allowed: Mask, shortlist: Shortlist) -> bool:
    if shortlist.is_whole.any():
        return True
    if is_foreign(search):
        compared = shortlist.compared
        return is_answered(search, allowed, shortlist.credits, search.weighted(compared.by_word), compared.meaning)
    return sum(WEIGHTS[name] * value for name, value in signs(search, allowed, shortlist).items()) >= 0


def signs(search: Search, allowed: Mask, shortlist: Shortlist) -> dict[str, float]:
    query, length = search.query, search.shelf.mean_length
    cosines = sorted(shortlist.compared.meaning.tolist())[-_NEIGHBOURS:]
    nearest = zip(query.words, shortlist.compared.by_word.max(axis=1).tolist(), strict=True)
    stored = int(np.count_nonzero(allowed)) * length
    return {
        "always": 1,
        "relevance": float(shortlist.relevance.max()),
        "cosine": cosines[-1],
        # An answer seldom stands alone in its subject, and a word that nothing comes near is of another subject.
        "neighbours": sum(cosines) / _NEIGHBOURS,
        "strangest word": min((near for word, near in nearest if not word.weak), default=0),
        # One word finds something like it by chance sooner than several do together.
        "query's length": _scale(len(query.sequence), _QUERY),
        "stop words": sum(word.token.stop for word in query.sequence) / len(query.sequence),
        # The more text there is, the better chance does.
        "store's size": _scale(stored, _STORE),
        "large store": _scale(stored, _LARGE_STORE),
        "passages' length": _scale(length + 1, _PASSAGE),
    }


def _scale(value: float, bounds: tuple[int, int]) -> float:
    return math.log(min(max(value, bounds[0]), bounds[1]) / bounds[0])
