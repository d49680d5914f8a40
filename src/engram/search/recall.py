"""The operation `recall`. It goes one way down: `query`, `candidates`, `ranking`, then `hits` with their `notes`."""

from dataclasses import replace

from engram.core.checks import checked_count, storable
from engram.core.errors import LlmError, StoreUnavailable
from engram.core.kinds import Audience, Origin
from engram.core.records import DATES, Hit, Memory, made
from engram.core.requests import Filters
from engram.core.times import DAY, to_micros
from engram.db import memories
from engram.db.database import Corpus
from engram.language.shape import clip, count_tokens, one_line
from engram.language.words import content_terms, fold
from engram.llm.model import TEXT, listing, record
from engram.runtime import Context, operation
from engram.search.candidates import Interval, Search, searching
from engram.search.catalog import Mask
from engram.search.filters import Selection, selection_of
from engram.search.hits import excerpt, unmentioned
from engram.search.notes import Reading, dates_of, with_notes
from engram.search.query import VAGUE_WORDS, Word, ask_meilisearch
from engram.search.ranking import Found, paired, ranked

DEFAULT_LIMIT = 5
_LIMIT_WITH_BUDGET = 100
_MOST_HITS = 500
_CLOSE = 0.89  # the share of the best hit's score that another needs, at the default limit
_NEARBY = 8 * DAY  # how long before or after a period its days are spoken of
_KIND_CREDIT = 0.7  # what "decided" counts for in a decision that lacks the word
# Words by which a query asks for a kind of memory.
_KIND_WORDS = {
    word: kind
    for kind, words in {
        "decision": "decide decided decision decisions chose choose agreed",
        "preference": "prefer prefers preferred preference preferences",
        "blocker": "blocker blockers blocked blocking stuck",
        "task": "tasks todo todos",
        "feedback": "feedback corrections",
        "skill": "skills",
        "handoff": "handoff handoffs",
        "event": "events",
    }.items()
    for word in words.split()
}
_MOST_WORDINGS, _WORDING_CHARS = 3, 200
_REWORD = (
    f"A search of someone's notes found nothing for this query. Give up to {_MOST_WORDINGS} short queries that ask the"
    " same thing in the more specific words that a note would use."
)


@operation(reads=True)
def recall(
    ctx: Context, query: str, filters: Filters = Filters(), limit: int | None = None, budget: int | None = None
) -> list[Hit]:
    if limit is None:
        limit = DEFAULT_LIMIT if budget is None else _LIMIT_WITH_BUDGET
    hits = look(ctx, query, filters, limit)
    if not hits and limit:
        hits = _in_other_words(ctx, query, filters, limit)
    if budget is not None:
        hits = _within(hits, checked_count(budget, "budget"))
    ctx.runtime.uses.count((hit.id for hit in hits), ctx.now)
    return hits


@operation(reads=True)
def look(ctx: Context, query: str, filters: Filters = Filters(), limit: int = 20) -> list[Hit]:
    # Whoever asks for more hits gets weaker ones too.
    breadth = min(max(checked_count(limit, "limit"), DEFAULT_LIMIT), _MOST_HITS) / DEFAULT_LIMIT
    return search(ctx, query, filters, limit, _CLOSE**breadth)


def search(ctx: Context, query: str, filters: Filters, limit: int, share: float = 0) -> list[Hit]:
    """Counts no use. Each hit has at least this share of the best one's score, or spells the whole query."""
    selection, limit = selection_of(ctx, filters), min(limit, _MOST_HITS)
    with searching(ctx, Corpus.MEMORIES, query) as search:
        if search is None or not limit or not (allowed := selection.mask(search.db, search.view, search.shelf)).any():
            return []
        if ctx.runtime.mirror:
            ask_meilisearch(ctx, search.db, search.view, search.shelf, search.query, search.encoder)
        found = _found(search, selection, allowed, limit, share)
        if all(each.is_weak for each in found):
            return []
        reading = Reading(ctx, search.db, search.view, Audience.parse(filters.audience))
        found = paired(search, reading.ties, selection.where(search.view), found, limit)
        return with_notes(reading, _hits(search, found))


def _found(search: Search, selection: Selection, allowed: Mask, limit: int, share: float) -> list[Found]:
    """A query that names only a period, or a kind and a period, lists what was said then. Any other is ranked."""
    period, words = search.named_period(allowed), search.query.words
    kinds = {kind for word in words if (kind := _kind_named_by(word))}
    found = []
    if period and all(word.weak or _kind_named_by(word) for word in words):
        found = _browsed(search, selection.narrowed(kinds=kinds), period, limit)
        if not found and kinds:
            return []
    if not found:
        for word in filter(_kind_named_by, words):
            _credit_kind(search, word)
        found = ranked(search, selection, allowed, period, limit, share)
    return [each for each in found if not (period and _means_another_day(search, each, period))]


def _hits(search: Search, found: list[Found]) -> list[Hit]:
    missing = unmentioned(search, {each.number: each.memory for each in found})
    return [
        made(
            Hit,
            vars(each.memory),
            score=round(each.score, 4),
            excerpt=excerpt(search, each.memory, each.position),
            missing=missing,
            explanation={name: round(value, 4) for name, value in each.parts.items()},
        )
        for each in found
    ]


def _kind_named_by(word: Word) -> str | None:
    return _KIND_WORDS.get(fold(word.reading))


def _credit_kind(search: Search, word: Word) -> None:
    """A decision answers to "decide" whatever its wording."""
    kind = _kind_named_by(word)
    word.stands_for(search.shelf, search.shelf.having(lambda facet: facet["kind"] == kind), _KIND_CREDIT)


def _browsed(search: Search, selection: Selection, period: Interval, limit: int) -> list[Found]:
    """For a query that names a period and no subject: what was said of it at another time, and what was said in it."""
    order = "m.importance DESC, m.observed_at DESC, m.seq DESC"
    ever, then = (
        search.view.without_shadowed(each.where(search.view))
        for each in (selection, selection.narrowed(since=period[0], before=period[1]))
    )
    around = ever.also(
        "(m.data LIKE ? OR m.observed_at BETWEEN ? AND ?) AND NOT m.observed_at BETWEEN ? AND ?",
        *(f'%"{DATES}"%', period[0] - _NEARBY, period[1] + _NEARBY, *period),
    )
    dated = memories.numbered(search.db, around, "m.observed_at DESC, m.seq DESC", _MOST_HITS).items()
    rows = {number: each for number, each in dated if _speaks_of_the_period(search, each)}
    rows = dict(list(rows.items())[: max(limit // 2, 1)]) | memories.numbered(search.db, then, order, limit) | rows
    if rows:
        search.query.words = []
    return [
        Found(memory, number, {"date": 0.5, "importance": memory.importance / 10}) for number, memory in rows.items()
    ]


def _means_another_day(search: Search, found: Found, period: Interval) -> bool:
    """Its "tomorrow" is not the query's, and it has nothing else of the query."""
    if period[0] <= to_micros(found.memory.observed_at) < period[1]:
        return False
    if _speaks_of_the_period(search, found.memory) is not False:
        return False
    positions = search.shelf.positions_of([found.number])
    return not any(word.credit_at(positions).any() for word in search.query.words if not word.weak)


def _speaks_of_the_period(search: Search, memory: Memory) -> bool | None:
    """By words such as "tomorrow". None if it has none."""
    period, spans = search.query.period, [days.split("/") for days in dates_of(memory, search.ctx.zone).values()]
    if not (period and spans):
        return None
    return any(each[0] < str(period.end) and each[-1] >= str(period.first) for each in spans)


def _in_other_words(ctx: Context, query: str, filters: Filters, limit: int) -> list[Hit]:
    found = [
        replace(hit, notes=(*hit.notes, f"Found through the LLM's rewording: {wording}"))
        for wording in _other_wordings(ctx, query)
        for hit in look(ctx, wording, filters, limit)
    ]
    best = {hit.id: hit for hit in sorted(found, key=lambda hit: hit.score)}
    return sorted(best.values(), key=lambda hit: -hit.score)[:limit]


def _other_wordings(ctx: Context, query: str) -> list[str]:
    """Of a vague query, if there is an LLM and it gives them in time."""
    llm, seconds = ctx.llm, ctx.settings.llm.expand_seconds
    if not llm or not seconds or ctx.caller.trust is Origin.UNTRUSTED:
        return []
    # Starting a coding client takes longer than a recall may.
    if llm.settings.is_client or not 0 < len(content_terms(query)) <= VAGUE_WORDS:
        return []
    try:
        answer = llm.hurried(seconds).ask("expand", _REWORD, {"query": query}, record(queries=listing(TEXT)))
    except (LlmError, StoreUnavailable):
        return []
    wordings = (clip(one_line(storable(each)), _WORDING_CHARS) for each in answer["queries"])
    return [*dict.fromkeys(filter(None, wordings))][:_MOST_WORDINGS]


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
