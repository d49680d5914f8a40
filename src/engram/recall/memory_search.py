"""The operation `recall`: relevance first, then small boosts, and nothing when nothing fits."""

from dataclasses import replace

import numpy as np

from engram.domain.checks import checked_count
from engram.domain.kinds import Audience, Scope, Status
from engram.domain.records import DATES, Hit, Memory, fields_of
from engram.domain.requests import Filters
from engram.domain.times import DAY, to_micros
from engram.recall.abstaining import margin
from engram.recall.boosts import boosts
from engram.recall.catalog import Mask
from engram.recall.dating import speaks_of
from engram.recall.disagreements import paired
from engram.recall.expanding import other_wordings
from engram.recall.lift import lifted
from engram.recall.notes import with_notes
from engram.recall.presenting import excerpt, named_period, unmentioned
from engram.recall.query import Word, rarity
from engram.recall.reading import Reading
from engram.recall.selection import Selection, selection_of
from engram.recall.signals import Search, searching
from engram.recall.variety import Found, likeness, shortlist, spread
from engram.runtime import Context
from engram.store import memories
from engram.store.database import Corpus, marks
from engram.store.view import Where
from engram.text.lexicon import KIND_WORDS
from engram.text.shape import count_tokens
from engram.text.words import fold

DEFAULT_LIMIT = 5
_LIMIT_WITH_BUDGET = 100
_MOST_HITS = 500
_NEARBY = 8 * DAY


def recall(ctx: Context, query: str, filters: Filters, limit: int | None, budget: int | None) -> list[Hit]:
    if limit is None:
        limit = DEFAULT_LIMIT if budget is None else _LIMIT_WITH_BUDGET
    hits = search(ctx, query, filters, checked_count(limit, "limit"))
    if not hits and limit:
        hits = _in_other_words(ctx, query, filters, limit)
    if budget is not None:
        hits = _within(hits, checked_count(budget, "budget"))
    ctx.runtime.uses.count((hit.id for hit in hits), ctx.now)
    return hits


def look(ctx: Context, query: str, filters: Filters, limit: int) -> list[Hit]:
    return search(ctx, query, filters, checked_count(limit, "limit"))


def search(ctx: Context, query: str, filters: Filters, limit: int) -> list[Hit]:
    """Like `recall`, but it does not count as a use."""
    selection, limit = selection_of(ctx, filters), min(limit, _MOST_HITS)
    with searching(ctx, Corpus.MEMORIES, query) as search:
        if search is None or not limit or not (allowed := selection.mask(search.view, search.shelf)).any():
            return []
        period = named_period(search, allowed)
        kinds = {id(word): kind for word in search.query.words if (kind := KIND_WORDS.get(fold(word.reading)))}
        ranked = []
        if period and all(word.weak or id(word) in kinds for word in search.query.words):
            ranked = _browsed(search, selection.narrowed(kinds=set(kinds.values())), period, limit)
            if not ranked and kinds:
                return []
        for word in search.query.words:
            if id(word) in kinds:
                _credit_kind(search, word, kinds[id(word)])
        ranked = ranked or _ranked(search, selection, _relevant(search, allowed, period, limit), period)
        ranked = [each for each in ranked if not _means_another_day(search, *each, period)][:limit]
        ranked = paired(search.db, search.view, selection.where(search.view), ranked, search.cosine_of)[:limit]
        missing = unmentioned(search, [found.number for _, found in ranked]) if ranked else ()
        hits = [
            Hit(
                **fields_of(memory),
                score=round(found.score, 4),
                excerpt=excerpt(search, memory, found.position),
                missing=missing,
                explanation={name: round(value, 4) for name, value in found.parts.items()},
            )
            for memory, found in ranked
        ]
        return with_notes(Reading(ctx, search.db, search.view, Audience.parse(filters.audience)), hits)


def _in_other_words(ctx: Context, query: str, filters: Filters, limit: int) -> list[Hit]:
    found = [
        replace(hit, notes=(*hit.notes, f"Found through the LLM's rewording: {wording}"))
        for wording in other_wordings(ctx, query)
        for hit in search(ctx, wording, filters, limit)
    ]
    best = {hit.id: hit for hit in sorted(found, key=lambda hit: hit.score)}
    return sorted(best.values(), key=lambda hit: -hit.score)[:limit]


def _credit_kind(search: Search, word: Word, kind: str) -> None:
    """A decision answers to "decide" whatever its wording."""
    word.also_in(
        np.flatnonzero(search.shelf.having(lambda facet: facet["kind"] == kind)), search.ctx.settings.recall.kind_credit
    )
    word.rarity = rarity(float(word.credits.sum()), len(search.shelf))
    word.floored = True


def _browsed(search: Search, selection: Selection, period: tuple[int, int], limit: int) -> list[tuple[Memory, Found]]:
    """For a query that names a period and no subject: what was said of it at another time, and what was said in it."""
    order, days = "m.importance DESC, m.observed_at DESC, m.seq DESC", search.query.period
    ever, then = (
        search.view.without_shadowed(each.where(search.view))
        for each in (selection, selection.narrowed(since=period[0], before=period[1]))
    )
    around = ever.also(
        "(m.data LIKE ? OR m.observed_at BETWEEN ? AND ?) AND NOT m.observed_at BETWEEN ? AND ?",
        *(f'%"{DATES}"%', period[0] - _NEARBY, period[1] + _NEARBY, *period),
    )
    dated = memories.numbered(search.db, around, "m.observed_at DESC, m.seq DESC", _MOST_HITS).items()
    rows = {number: each for number, each in dated if days and speaks_of(each, days, search.ctx.zone)}
    rows = dict(list(rows.items())[: max(limit // 2, 1)]) | memories.numbered(search.db, then, order, limit) | rows
    if rows:
        search.query.words = []
    return [
        (memory, Found(number, None, {"date": 0.5, "importance": memory.importance / 10}))
        for number, memory in rows.items()
    ]


def _means_another_day(search: Search, memory: Memory, found: Found, period: tuple[int, int] | None) -> bool:
    """Its "tomorrow" is not the query's, and it has nothing else of the query."""
    days = search.query.period
    if not (days and period) or period[0] <= to_micros(memory.observed_at) < period[1]:
        return False
    if speaks_of(memory, days, search.ctx.zone) is not False:
        return False
    positions = np.flatnonzero(search.shelf.item == found.number)
    return not any(word.credit_at(positions).any() for word in search.query.words if not word.weak)


def _relevant(search: Search, allowed: Mask, period: tuple[int, int] | None, limit: int) -> list[Found]:
    """Each memory's best passage, if it is relevant enough."""
    settings, shelf = search.ctx.settings.recall, search.shelf
    pool = search.pool(allowed, limit)
    if period:
        pool = np.union1d(pool, search.pool(allowed & (shelf.at >= period[0]) & (shelf.at < period[1]), limit))
    if not len(pool):
        return []
    credits = search.credits(pool)
    coverage = search.weighted(credits)
    keywords = coverage * search.brevity(pool)
    rough = search.rough_meaning(pool, coverage) + settings.rough_keywords * keywords
    if period:
        rough *= 1 + settings.date * ((shelf.at[pool] >= period[0]) & (shelf.at[pool] < period[1]))
    short = shortlist(shelf, pool, rough, max(settings.shortlist, 2 * limit))
    compared = search.compare(pool[short], credits[:, short])
    items = shelf.item[pool[short]]
    # A memory answers with all of its passages together.
    in_memory = np.where(items[:, None] == items, compared.by_word[:, None], -1).max(axis=2)
    parts = {
        "late": settings.late * search.weighted(in_memory),
        "opening": settings.opening * search.weighted(compared.in_opening),
        "meaning": settings.meaning * compared.meaning,
        "keywords": settings.keywords * keywords[short],
    }
    relevance = np.sum(list(parts.values()), axis=0)
    if margin(search, allowed, shelf.length[pool[short]], compared, keywords[short], credits[:, short]) < 0:
        return []
    found: dict[int, Found] = {}
    for row in np.argsort(-relevance, kind="stable"):
        position = int(pool[short[row]])
        if (number := int(shelf.item[position])) not in found and relevance[row] > 0:
            found[number] = Found(
                number, position, {name: float(each[row]) for name, each in parts.items()}, compared.vectors[row]
            )
    return list(found.values())


def _ranked(
    search: Search, selection: Selection, relevant: list[Found], period: tuple[int, int] | None
) -> list[tuple[Memory, Found]]:
    settings = search.ctx.settings.recall
    floor = settings.min_share * relevant[0].score if relevant else 0
    served = _served(search, selection, [found for found in relevant if found.score >= floor])
    if not served:
        return []
    factors = boosts([memory for memory, _ in served], likeness(served), search.ctx, period)
    boosted = [
        (memory, replace(found, parts=found.parts | {name: found.score * share for name, share in shares.items()}))
        for (memory, found), shares in zip(served, factors, strict=True)
    ]
    boosted.sort(key=lambda pair: (-pair[1].score, -pair[1].number))
    return spread(lifted(search, boosted), settings.alike)


def _served(search: Search, selection: Selection, relevant: list[Found]) -> list[tuple[Memory, Found]]:
    """The memories to show for these matches: a successor, or the project's own, stands in for what it replaced."""
    db, view = search.db, search.view
    numbers = [found.number for found in relevant]
    matched = memories.numbered(db, Where(f"m.seq IN {marks(numbers)}", tuple(numbers)))
    wants_current = selection.as_of is None and Status.SUPERSEDED not in selection.values["status"]
    heirs = {number: memories.latest_version(db, each) if wants_current else each for number, each in matched.items()}
    if wants_current and selection.scope is None and view.project:
        local = memories.shadowing(db, view, [each for each in heirs.values() if each.scope is Scope.GLOBAL])
        heirs = {number: local.get(each.id, each) for number, each in heirs.items()}
    allowed = memories.numbers_among(db, selection.where(view), {each.id for each in heirs.values()})
    served: dict[str, tuple[Memory, Found]] = {}
    for found in relevant:
        if (heir := heirs.get(found.number)) and heir.id in allowed:
            if allowed[heir.id] != found.number:
                found = Found(allowed[heir.id], None, {"through what it replaced": found.score})
            if heir.id not in served or found.score > served[heir.id][1].score:
                served[heir.id] = (heir, found)
    return list(served.values())


def _within(hits: list[Hit], budget: int) -> list[Hit]:
    """A long hit that would not fit whole comes with its excerpt for a text."""
    kept = []
    for hit in hits:
        for text in (hit.text, hit.excerpt):
            if (cost := count_tokens(text + (hit.why or ""))) <= budget:
                kept.append(replace(hit, text=text))
                budget -= cost
                break
    return kept
