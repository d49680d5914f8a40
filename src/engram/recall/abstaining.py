"""Decides whether the best match is more than chance. The more text there is, the better chance does."""

import math

import numpy as np

from engram.models.encoder import Floats
from engram.recall.catalog import Mask
from engram.recall.signals import Comparison, Search

# The ranges, in words, over which the bar was fitted.
_STORE_SIZES, _PASSAGE_LENGTHS, _LONGEST_QUERY = (100, 200_000), (8, 80), 6
# What counts as evidence: a logistic fit, in whose units the settings give the bar.
_LATE, _MEANING, _KEYWORDS, _BEST_MEANING, _QUERY_LENGTH = 0.7, 0.2, 0.1, 1.6, 0.033
_PASSAGE_LENGTH, _UNKNOWN_WORDS = 0.014, 0.041


def margin(
    search: Search, allowed: Mask, lengths: Floats, compared: Comparison, keywords: Floats, credits: Floats
) -> float:
    """How far the shortlist's evidence is above the bar; below zero, recall returns nothing."""
    settings, words, weights = search.ctx.settings.recall, search.query.words, search.weights
    match = _LATE * search.weighted(compared.by_word) + _MEANING * compared.meaning + _KEYWORDS * keywords
    # One word finds something like it by chance sooner than several do together.
    query_length = min(1 / float(np.square(weights).sum()), _LONGEST_QUERY)
    evidence = float(match.max() + _BEST_MEANING * compared.meaning.max()) + _QUERY_LENGTH * math.log(query_length)
    # A long passage's cosine is diluted, and a word that a large store has never seen tells against an answer.
    unknown = float(weights @ [not len(word.positions) for word in words])
    chance = (
        settings.chance - _PASSAGE_LENGTH * _scale(lengths[match.argmax()], _PASSAGE_LENGTHS) + _UNKNOWN_WORDS * unknown
    )
    bar = settings.min_evidence + chance * _scale(int(allowed.sum()) * search.shelf.mean_length, _STORE_SIZES)
    telling = [not word.weak for word in words]
    says_it_all = any(telling) and bool((credits[telling] >= 1).all(axis=0).any())
    return max(evidence - bar, 0.0) if says_it_all else evidence - bar


def _scale(value: float, bounds: tuple[int, int]) -> float:
    return math.log(min(max(value, bounds[0]), bounds[1]) / bounds[0])
