"""What a hit shows besides its score: an excerpt, and the query's words that nothing mentions."""

from collections.abc import Sequence
from datetime import date, datetime, time, tzinfo

import numpy as np

from engram.domain.times import to_micros
from engram.recall.catalog import Mask
from engram.recall.documents import Item, document_of
from engram.recall.signals import Search
from engram.store import passages
from engram.text.dates import Period
from engram.text.shape import sentences
from engram.text.words import index_terms, tokens

_YEARS_BACK = 10
_MENTIONED = 0.5


def excerpt(search: Search, item: Item, position: int | None) -> str:
    """The sentences of the matching passage that hold most of the query."""
    settings = search.ctx.settings.search
    if len(item.text) <= settings.passage_chars:
        return item.text
    body = document_of(item).body
    span = None if position is None else passages.span_of(search.db, search.corpus, int(search.shelf.passage[position]))
    start, stop = span or (0, settings.passage_chars)
    spans = [(start + first, start + last) for first, last in sentences(body[start:stop])]
    held = [index_terms(tokens(body[first:last])) for first, last in spans]
    worth = [sum(word.weight for word in search.query.words if word.terms & terms) for terms in held]
    if any(worth):
        first = last = worth.index(max(worth))
        while last + 1 < len(spans) and spans[last + 1][1] - spans[first][0] <= settings.excerpt_chars:
            last += 1
        while first > 0 and spans[last][1] - spans[first - 1][0] <= settings.excerpt_chars:
            first -= 1
        start, stop = spans[first][0], spans[last][1]
    return "…" * (start > 0) + body[start:stop].strip() + "…" * (stop < len(item.text))


def unmentioned(search: Search, item_numbers: Sequence[int]) -> tuple[str, ...]:
    positions = np.flatnonzero(np.isin(search.shelf.item, item_numbers, kind="sort"))
    telling = [word for word in search.query.words if not word.weak]
    return tuple(word.token.surface for word in telling if word.credit_at(positions).max(initial=0) < _MENTIONED)


def named_period(search: Search, allowed: Mask) -> tuple[int, int] | None:
    """The instants between which the query's period lies. With no year named, the latest in which anything was said."""
    if (period := search.query.period) is None:
        return None
    at, zone = search.shelf.at, search.ctx.zone
    for years in range(_YEARS_BACK if period.yearly else 0):
        since, before = _instants(period.years_earlier(years), zone)
        if (allowed & (at >= since) & (at < before)).any():
            return since, before
    return _instants(period, zone)


def _instants(period: Period, zone: tzinfo) -> tuple[int, int]:
    def midnight(day: date) -> int:
        return to_micros(datetime.combine(day, time(), zone))

    return midnight(period.first), midnight(period.end)
