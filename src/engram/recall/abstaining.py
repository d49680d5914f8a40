"""Decides whether the best match is more than chance. The more text there is, the better chance does."""

import math

import numpy as np

from engram.models.encoder import Floats
from engram.recall.catalog import Mask
from engram.recall.signals import Search

# The range of store sizes, in words, and of query lengths over which the bar was fitted.
_FEWEST_WORDS, _MOST_WORDS = 100, 200_000
_LONGEST_QUERY = 6


def margin(search: Search, allowed: Mask, relevance: Floats, meaning: Floats, credits: Floats) -> float:
    """How far the shortlist's evidence is above the bar; below zero, recall returns nothing."""
    settings, shelf = search.ctx.settings.recall, search.shelf
    stored = min(max(int(allowed.sum()) * shelf.mean_length, _FEWEST_WORDS), _MOST_WORDS)
    bar = settings.min_evidence + settings.chance * math.log(stored / _FEWEST_WORDS)
    # One word finds something like it by chance sooner than several do together.
    words = min(1 / float(np.square(search.weights).sum()), _LONGEST_QUERY)
    evidence = float(relevance.max() + settings.meaning_evidence * meaning.max()) + settings.word_evidence * math.log(
        words
    )
    telling = [not word.weak for word in search.query.words]
    says_it_all = any(telling) and bool((credits[telling] >= 1).all(axis=0).any())
    return max(evidence - bar, 0.0) if says_it_all else evidence - bar
