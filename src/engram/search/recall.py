"""The operation `recall`: relevance first, then small boosts, and nothing when nothing fits."""

import math
from dataclasses import replace
from itertools import compress
from statistics import fmean

import numpy as np

from engram.core.checks import checked_count, storable
from engram.core.errors import LlmError, StoreUnavailable
from engram.core.kinds import Audience, Kind, Layer, Link, Origin, Scope, Status
from engram.core.memory_marks import is_from_file, is_own_word, is_undated
from engram.core.records import DATES, Hit, Memory, fields_of
from engram.core.requests import Filters
from engram.core.times import DAY, to_micros
from engram.db import edges, entities, memories
from engram.db.database import Corpus, marks
from engram.db.view import Where
from engram.features.graph.names import Naming, most_holders
from engram.language.encoder import Floats
from engram.language.shape import clip, count_tokens, one_line
from engram.language.words import KIND_WORDS, content_terms, fold
from engram.llm.model import TEXT, listing, record
from engram.runtime import Context, operation
from engram.search.candidates import Comparison, Search, searching
from engram.search.catalog import Mask
from engram.search.disagreements import paired
from engram.search.filters import Selection, selection_of
from engram.search.hits import Found, excerpt, likeness, named_period, shortlist, spread, unmentioned
from engram.search.notes import Reading, speaks_of
from engram.search.query import VAGUE_WORDS, Word, rarity
from engram.search.remarks import with_notes

# Decides whether the best match is more than chance. The more text there is, the better chance does.

# The ranges, in words, over which the bar was fitted.
_STORE_SIZES, _PASSAGE_LENGTHS, _LONGEST_QUERY = (100, 200_000), (8, 80), 6
# What counts as evidence: a logistic fit, in whose units the bar is given.
_LATE, _MEANING, _KEYWORDS, _BEST_MEANING, _QUERY_LENGTH = 0.7, 0.2, 0.1, 1.6, 0.033
_PASSAGE_LENGTH, _UNKNOWN_WORDS = 0.014, 0.041
_MIN_EVIDENCE = 0.66  # the bar in a small store
_CHANCE = 0.097  # how much it rises whenever the store grows by a factor of e


def margin(
    search: Search, allowed: Mask, lengths: Floats, compared: Comparison, keywords: Floats, credits: Floats
) -> float:
    """How far the shortlist's evidence is above the bar; below zero, recall returns nothing."""
    words, weights = search.query.words, search.weights
    match = _LATE * search.weighted(compared.by_word) + _MEANING * compared.meaning + _KEYWORDS * keywords
    # One word finds something like it by chance sooner than several do together.
    query_length = min(1 / float(np.square(weights).sum()), _LONGEST_QUERY)
    evidence = float(match.max() + _BEST_MEANING * compared.meaning.max()) + _QUERY_LENGTH * math.log(query_length)
    # A long passage's cosine is diluted, and a word that a large store has never seen tells against an answer.
    unknown = float(weights @ [not len(word.positions) for word in words])
    chance = _CHANCE - _PASSAGE_LENGTH * _scale(lengths[match.argmax()], _PASSAGE_LENGTHS) + _UNKNOWN_WORDS * unknown
    bar = _MIN_EVIDENCE + chance * _scale(int(allowed.sum()) * search.shelf.mean_length, _STORE_SIZES)
    telling = [not word.weak for word in words]
    says_it_all = any(telling) and bool((credits[telling] >= 1).all(axis=0).any())
    return max(evidence - bar, 0.0) if says_it_all else evidence - bar


def _scale(value: float, bounds: tuple[int, int]) -> float:
    return math.log(min(max(value, bounds[0]), bounds[1]) / bounds[0])


# What lifts a memory besides relevance. Each boost is a small share of relevance, so it only settles close calls.

_USES_FOR_HALF = 5
_OWN_WORD = 0.15
DATE_BOOST = 0.25  # for a memory from the period that the query names
_IMPORTANCE_BOOST = 0.03
_CONFIDENCE_BOOST = 0.02
_USE_BOOST = 0.01
_RECENCY_BOOST = 0.02
_RECENCY_HALF_LIFE_DAYS = 90
_NEWER_BOOST = 0.15  # for being newer than a hit on the same subject
_SAME_SUBJECT_COSINE = 0.7


def boosts(
    contenders: list[Memory], likeness: Floats, ctx: Context, period: tuple[int, int] | None
) -> list[dict[str, float]]:
    now = to_micros(ctx.now)
    said = [to_micros(memory.observed_at) for memory in contenders]
    fresh = [0.5 ** (max(now - each, 0) / DAY / _RECENCY_HALF_LIFE_DAYS) for each in said]
    # An import's date says nothing of when its words were written, so it is never newer than the user's own.
    own = [is_own_word(memory) for memory in contenders]
    oldest_own = min(compress(fresh, own), default=1)
    fresh = [min(each, oldest_own) if is_undated(it) else each for each, it in zip(fresh, contenders, strict=True)]
    usual = fmean(fresh)
    # Of two memories that say much the same, the newer is likelier to hold.
    stalest = np.where(likeness >= _SAME_SUBJECT_COSINE, fresh, np.array(fresh)[:, None]).min(axis=1).tolist()
    has_imports = any(map(is_from_file, contenders))
    return [
        {
            "importance": _IMPORTANCE_BOOST * memory.importance,
            "confidence": _CONFIDENCE_BOOST * memory.confidence,
            "recency": _RECENCY_BOOST * (max(freshness, usual) if _is_timeless(memory) else freshness),
            "newer": _NEWER_BOOST * (freshness - rival),
            "use": _USE_BOOST * memory.uses / (memory.uses + _USES_FOR_HALF),
            **({"date": DATE_BOOST} if period and period[0] <= at < period[1] else {}),
            **({"own word": _OWN_WORD} if is_own and has_imports else {}),
        }
        for memory, at, freshness, rival, is_own in zip(contenders, said, fresh, stalest, own, strict=True)
    ]


def _is_timeless(memory: Memory) -> bool:
    """Rules do not fade, so age never puts one behind the field."""
    return memory.layer is Layer.INVARIANT or memory.kind in (Kind.FEEDBACK, Kind.SKILL)


# Lifts the neighbours of the best hit: a little, only among the hits, and never above it.

Ranked = list[tuple[Memory, Found]]
_ENTITIES_WEIGHED = 3
_JUST_BELOW = 0.999
_LIFT = 0.08  # the largest boost, as a share of the score


def lifted(search: Search, ranked: Ranked) -> Ranked:
    """Takes and returns the hits best first."""
    # With two hits there is nobody to overtake.
    if len(ranked) < 3 or ranked[0][0].origin is Origin.UNTRUSTED:
        return ranked
    (best, top), others = ranked[0], ranked[1:]
    near = edges.of(search.db, search.view, [best.id])
    linked = {edge.other(best.id) for edge in near if edge.link not in (Link.CONTRADICTS, Link.AMENDS, Link.FOLLOWS)}
    shared = _by_entities(search, top.number, {found.number for _, found in others})
    result = []
    for memory, found in others:
        closeness = 1.0 if memory.id in linked else shared.get(found.number, 0.0)
        gain = min(found.score * _LIFT * closeness, top.score * _JUST_BELOW - found.score)
        is_lifted = gain > 0 and memory.origin is not Origin.UNTRUSTED
        result.append((memory, replace(found, parts=found.parts | {"neighbour": gain}) if is_lifted else found))
    return [ranked[0], *sorted(result, key=lambda pair: -pair[1].score)]


def _by_entities(search: Search, best: int, others: set[int]) -> dict[int, float]:
    """How close each is to the best hit: 1 if only those two name an entity, and less the more memories do."""
    named = entities.in_items(search.db, [best, *others])
    theirs = {key for each in named if each.item != best for key in (each.key, each.short) if key}
    if not theirs or not (own := [each for each in named if each.item == best]):
        return {}
    naming = Naming(search.db, search.view, search.view.memories().also(memories.CURRENT))
    theirs |= {entity for alias, (_, entity) in naming.given.items() if alias in theirs}
    theirs |= {alias for alias, (_, entity) in naming.given.items() if entity in theirs}
    most = most_holders(len(search.shelf))
    closeness: dict[int, float] = {}
    for mention in [each for each in own if each.key in theirs or each.short in theirs][:_ENTITIES_WEIGHED]:
        holders = naming.sharing(mention, most)
        for number in holders & others:
            closeness[number] = max(closeness.get(number, 0.0), min(2 / len(holders), 1.0))
    return closeness


# Other wordings of a vague query, from the optional LLM.

_MOST_WORDINGS, _CHARS = 3, 200
_INSTRUCTIONS = (
    f"A search of someone's notes found nothing for this query. Give up to {_MOST_WORDINGS} short queries that ask the"
    " same thing in the more specific words that a note would use."
)


def other_wordings(ctx: Context, query: str) -> list[str]:
    """None unless the LLM gives them in time."""
    llm, seconds = ctx.llm, ctx.settings.llm.expand_seconds
    if not llm or not seconds or ctx.caller.trust is Origin.UNTRUSTED:
        return []
    # Starting a coding client takes longer than a recall may.
    if llm.settings.is_client or not 0 < len(content_terms(query)) <= VAGUE_WORDS:
        return []
    try:
        answer = llm.hurried(seconds).ask("expand", _INSTRUCTIONS, {"query": query}, record(queries=listing(TEXT)))
    except (LlmError, StoreUnavailable):
        return []
    wordings = (clip(one_line(storable(each)), _CHARS) for each in answer["queries"])
    return [*dict.fromkeys(filter(None, wordings))][:_MOST_WORDINGS]


# The operation `recall`: relevance first, then small boosts, and nothing when nothing fits.

DEFAULT_LIMIT = 5
_LIMIT_WITH_BUDGET = 100
_MOST_HITS = 500
_NEARBY = 8 * DAY
_SHORTLIST = 32  # how many passages are compared with the query word by word
_ROUGH_KEYWORDS_WEIGHT = 0.6  # of BM25 against meaning, when the shortlist is drawn up
_LATE_WEIGHT = 0.5  # of the word-by-word comparison
_OPENING_WEIGHT = 0.28  # of the same with the title and first words only
MEANING_WEIGHT = 0.13  # of the sentence vectors' cosine
_KEYWORDS_WEIGHT = 0.09  # of BM25
_KIND_CREDIT = 0.7  # what "decided" counts for in a decision that lacks the word
_MIN_SHARE = 0.6  # hits with less than this share of the best one's relevance are left out
_ALIKE = 0.95  # hits more similar than this to a better one move behind the rest


@operation(reads=True)
def recall(
    ctx: Context, query: str, filters: Filters = Filters(), limit: int | None = None, budget: int | None = None
) -> list[Hit]:
    if limit is None:
        limit = DEFAULT_LIMIT if budget is None else _LIMIT_WITH_BUDGET
    hits = search(ctx, query, filters, checked_count(limit, "limit"))
    if not hits and limit:
        hits = _in_other_words(ctx, query, filters, limit)
    if budget is not None:
        hits = _within(hits, checked_count(budget, "budget"))
    ctx.runtime.uses.count((hit.id for hit in hits), ctx.now)
    return hits


@operation(reads=True)
def look(ctx: Context, query: str, filters: Filters = Filters(), limit: int = 20) -> list[Hit]:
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
    word.also_in(np.flatnonzero(search.shelf.having(lambda facet: facet["kind"] == kind)), _KIND_CREDIT)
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
    shelf = search.shelf
    pool = search.pool(allowed, limit)
    if period:
        pool = np.union1d(pool, search.pool(allowed & (shelf.at >= period[0]) & (shelf.at < period[1]), limit))
    if not len(pool):
        return []
    credits = search.credits(pool)
    coverage = search.weighted(credits)
    keywords = coverage * search.brevity(pool)
    rough = search.rough_meaning(pool, coverage) + _ROUGH_KEYWORDS_WEIGHT * keywords
    if period:
        rough *= 1 + DATE_BOOST * ((shelf.at[pool] >= period[0]) & (shelf.at[pool] < period[1]))
    short = shortlist(shelf, pool, rough, max(_SHORTLIST, 2 * limit))
    compared = search.compare(pool[short], credits[:, short])
    items = shelf.item[pool[short]]
    # A memory answers with all of its passages together.
    in_memory = np.where(items[:, None] == items, compared.by_word[:, None], -1).max(axis=2)
    parts = {
        "late": _LATE_WEIGHT * search.weighted(in_memory),
        "opening": _OPENING_WEIGHT * search.weighted(compared.in_opening),
        "meaning": MEANING_WEIGHT * compared.meaning,
        "keywords": _KEYWORDS_WEIGHT * keywords[short],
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
    floor = _MIN_SHARE * relevant[0].score if relevant else 0
    served = _served(search, selection, [found for found in relevant if found.score >= floor])
    if not served:
        return []
    factors = boosts([memory for memory, _ in served], likeness(served), search.ctx, period)
    boosted = [
        (memory, replace(found, parts=found.parts | {name: found.score * share for name, share in shares.items()}))
        for (memory, found), shares in zip(served, factors, strict=True)
    ]
    boosted.sort(key=lambda pair: (-pair[1].score, -pair[1].number))
    return spread(lifted(search, boosted), _ALIKE)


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
