"""Whether a search has found anything, where the bars that were fitted to English and its encoder do not hold.

benchmarks/languages.py measures these bars.
"""

import math

import numpy as np

from engram.language.encoder import Floats
from engram.search.candidates import Search
from engram.search.catalog import Mask

_COVERAGE_BY_ONE, _COVERAGE_BY_MORE = 0.42, 0.34  # the share of the query that a passage needs, by the words it holds
_HELD = 0.5  # the credit from which a word counts as held
# With a multilingual encoder:
_MEANING = 0.5  # the weight of the cosine, against the word-by-word comparison
_MIN_EVIDENCE = 0.51  # the bar in a small store
_CHANCE = 0.062  # how much it rises whenever the store grows by a factor of e
_NOT_ENGLISH = 0.04  # and by how much in another language, which the model tells apart less well
_TOO_FEW_WORDS = 0.3  # shared words that are no answer by themselves raise the comparison, so that is taken back
_FEWEST_WORDS, _MOST_WORDS = 120, 100_000


def is_foreign(search: Search) -> bool:
    return search.query.is_unread or bool(search.encoder and search.encoder.is_multilingual)


def is_answered(search: Search, allowed: Mask, credits: Floats, late: Floats, meaning: Floats) -> bool:
    """Each of the last three has a column for each candidate."""
    evidence = late + _MEANING * meaning
    if search.query.language:
        coverage = search.weighted(credits)
        held = (credits[[not word.weak for word in search.query.words]] >= _HELD).sum(axis=0)
        needed = np.array([np.inf, _COVERAGE_BY_ONE, _COVERAGE_BY_MORE])[held.clip(max=2)]
        if (coverage >= needed).any():
            return True
        evidence = evidence - _NOT_ENGLISH - _TOO_FEW_WORDS * coverage
    words = min(max(int(np.count_nonzero(allowed)) * search.shelf.mean_length, _FEWEST_WORDS), _MOST_WORDS)
    bar = _MIN_EVIDENCE + _CHANCE * math.log(words / _FEWEST_WORDS)
    return not search.query.is_unread and bool(evidence.max() >= bar)
