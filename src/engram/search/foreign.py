"""Whether a search has found anything, where the bars that were fitted to English and its encoder do not hold."""

from engram.language.encoder import Floats
from engram.search.candidates import Search

_MIN_COVERAGE = 0.42


def is_foreign(search: Search) -> bool:
    return search.query.is_unread or bool(search.encoder and search.encoder.is_multilingual)


def is_answered(search: Search, credits: Floats, late: Floats, meaning: Floats) -> bool:
    """Each array has a column for each candidate."""
    coverage = search.weighted(credits)
    telling = [not word.weak for word in search.query.words]
    matches = (credits[telling] >= 0.5).sum(axis=0)
    return bool(((coverage >= _MIN_COVERAGE) & (matches > 0) | (coverage >= 0.34) & (matches > 1)).any())
