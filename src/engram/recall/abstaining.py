"""Decides whether the best match is more than chance. The more text there is, the better chance does."""

import math

import numpy as np

from engram.models.encoder import Floats
from engram.recall.catalog import Mask
from engram.recall.signals import Comparison, Search

# The range of store sizes, in words, and of query lengths over which the bar was fitted.
_FEWEST_WORDS, _MOST_WORDS = 100, 200_000
_LONGEST_QUERY = 6
# What counts as evidence: a logistic fit, which the bar in the settings is measured in.
_LATE, _MEANING, _KEYWORDS, _BEST_MEANING, _LENGTH = 0.7, 0.2, 0.1, 0.7, 0.08


def margin(search: Search, allowed: Mask, compared: Comparison, keywords: Floats, credits: Floats) -> float:
    """How far the shortlist's evidence is above the bar; below zero, recall returns nothing."""
    settings, shelf = search.ctx.settings.recall, search.shelf
    stored = min(max(int(allowed.sum()) * shelf.mean_length, _FEWEST_WORDS), _MOST_WORDS)
    bar = settings.min_evidence + settings.chance * math.log(stored / _FEWEST_WORDS)
    # One word finds something like it by chance sooner than several do together.
    words = min(1 / float(np.square(search.weights).sum()), _LONGEST_QUERY)
    match = _LATE * (search.weights @ compared.by_word) + _MEANING * compared.meaning + _KEYWORDS * keywords
    evidence = float(match.max() + _BEST_MEANING * compared.meaning.max()) + _LENGTH * math.log(words)
    telling = [not word.weak for word in search.query.words]
    says_it_all = any(telling) and bool((credits[telling] >= 1).all(axis=0).any())
    return max(evidence - bar, 0.0) if says_it_all else evidence - bar
