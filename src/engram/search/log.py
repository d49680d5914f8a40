"""The operation `search_log`. A turn means little alone, so its neighbours, session, speaker and date count too."""

import re

import numpy as np

from engram.core.checks import checked_count
from engram.core.errors import InvalidInput
from engram.core.records import TurnHit, fields_of
from engram.core.times import DAY
from engram.db import turns
from engram.db.database import Corpus, marks
from engram.db.view import Where
from engram.language.encoder import Floats
from engram.language.words import content_terms
from engram.runtime import Context, operation
from engram.search.candidates import Interval, Search, best, searching
from engram.search.catalog import Mask, Positions
from engram.search.foreign import is_answered, is_foreign
from engram.search.hits import excerpt, unmentioned
from engram.search.index import Trait

Signals = dict[str, Floats]
_ASKS_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:year|month|day|date|time))\b", re.IGNORECASE)
_MOST_HITS = 5000
_LEADING_SESSIONS = 3
_SHORTLIST = 100  # how many passages are compared with the query word by word
_MIN_RELEVANCE = 0.15  # nothing is returned when no turn is this relevant
_SPEAKER_WORD = 0.02  # the weight of a query word that is a speaker's name
# Of each signal. benchmarks/fit_log.py fits them.
WEIGHTS = {
    "late": 0.27,  # the word-by-word comparison
    "meaning": 0.11,  # the sentence vectors' cosine
    "keywords": 0.02,  # BM25
    "answer": 0.22,  # what the turn before adds to the match, if it asks something
    "previous": 0.09,  # the meaning of the turn before
    "window": 0.06,  # the query's words within two turns either side
    "window_late": 0.17,  # the word-by-word comparison with those turns
    "session": 0.05,  # the whole session's BM25
    "session_meaning": 0.12,  # the session's closest turn by meaning
    "session_late": 0.17,  # the word-by-word comparison with the whole session
    "kinship": 0.27,  # the session's likeness to the best other sessions
    "commonplace": -0.08,  # being like all the other candidates
    "speaker": 0.13,  # the query names the speaker
    "date": 0.22,  # in, or soon after, the period that the query names
    "question": -0.025,  # the turn ends in a question
    "first_person": 0.02,  # speakers tell of themselves
    "time": 0.02,  # the turn says when something happened
    "time_asked": 0.085,  # the same again, if the query asks when
    "user": 0.1,  # the user said it
}


@operation(reads=True)
def search_log(ctx: Context, query: str, *, limit: int = 10, by: str = "turn") -> list[TurnHit]:
    """The best turns for the query; with `by="session"`, each session's best turn."""
    limit = min(checked_count(limit, "limit"), _MOST_HITS)
    if by not in ("turn", "session"):
        raise InvalidInput(f"Cannot search the log by {by!r}. Use 'turn' or 'session'.")
    with searching(ctx, Corpus.TURNS, query) as search:
        if search is None or not limit:
            return []
        allowed = search.shelf.having(lambda facet: facet["project"] in search.view.projects)
        groups = search.shelf.item if by == "turn" else search.shelf.session
        positions, signals = _measured(search, allowed, groups, limit)
        if not len(positions):
            return []
        parts = {name: WEIGHTS[name] * values for name, values in signals.items()}
        return _hits(search, positions, parts, _best_of_each(groups[positions], _total(signals), limit))


def _measured(search: Search, allowed: Mask, groups: Positions, limit: int) -> tuple[Positions, Signals]:
    shelf = search.shelf
    before, after = shelf.neighbours
    speaks = _named_speakers(search)
    period = search.named_period(allowed)
    pool = search.pool(allowed, limit, period)
    pool = np.unique(np.concatenate([pool, before[pool], after[pool]]))
    if not len(pool := pool[allowed[pool]]):
        return pool, {}
    signals = _wording(search, pool) | _circumstances(search, pool, speaks, period)
    # Until the tokens are compared, the cheap signals stand in for that.
    rough = _total(signals) + WEIGHTS["late"] * (signals["keywords"] + signals["meaning"])
    rough += WEIGHTS["window_late"] * signals["window"] / 2
    short = np.union1d(best(rough, _SHORTLIST), _best_of_each(groups[pool], rough, 2 * limit))
    positions, signals = pool[short], {name: values[short] for name, values in signals.items()}
    signals |= _late(search, positions)
    is_browsing = period is not None and all(word.weak for word in search.query.words)
    if not is_browsing and (signals["late"] + signals["meaning"]).max() / 2 < _MIN_RELEVANCE:
        return positions[:0], {}
    if is_foreign(search) and not is_browsing:
        credits = np.maximum(search.credits(positions), search.credits(before[positions]))
        if not is_answered(search, allowed, credits, signals["late"], signals["meaning"]):
            return positions[:0], {}
    touches = (signals["date"] > 0) if is_browsing else (signals["late"] > 0) | (signals["window"] > 0)
    return positions[touches], {name: values[touches] for name, values in signals.items()}


def _named_speakers(search: Search) -> Mask:
    """A speaker's name in the query means what they said, more than where it is mentioned."""
    terms = {word.token.term for word in search.query.words}
    names = {facet["speaker"]: content_terms(facet["speaker"]) & terms for facet in search.shelf.facets}
    for word in search.query.words:
        if any(word.token.term in named for named in names.values()):
            word.emphasis *= _SPEAKER_WORD
            word.weak = True
            # That is how speakers put it themselves.
            word.reading = "my" if word.token.surface.endswith("'s") else "I"
    return search.shelf.having(lambda facet: bool(names[facet["speaker"]]))


def _wording(search: Search, pool: Positions) -> Signals:
    shelf = search.shelf
    before, after = shelf.neighbours
    own = search.credits(pool)
    near = [search.credits(each) for each in (before[pool], after[pool], before[before[pool]], after[after[pool]])]
    coverage = search.weighted(own)
    meaning = search.rough_meaning(pool, coverage)
    closest = np.zeros(shelf.sessions, np.float32)
    np.maximum.at(closest, shelf.session[pool], meaning)
    return {
        "keywords": coverage * search.brevity(pool),
        "meaning": meaning,
        "window": search.weighted(np.maximum.reduce([own, *near])),
        "session": _session_scores(search)[shelf.session[pool]],
        "session_meaning": closest[shelf.session[pool]],
    }


def _session_scores(search: Search) -> Floats:
    """BM25 with each session as one document."""
    shelf = search.shelf
    lengths = np.bincount(shelf.session, shelf.length, shelf.sessions)
    damping = 1.2 * (0.25 + 0.75 * lengths / max(lengths.mean(), 1))
    scores, total = np.zeros(shelf.sessions), 1e-9
    for word in search.query.words:
        counts = np.bincount(shelf.session[word.positions], word.credits, shelf.sessions)
        holders = int(np.count_nonzero(counts))
        weight = word.emphasis * np.log(1 + (shelf.sessions - holders + 0.5) / (max(holders, 1) + 0.5))
        scores += weight * counts / (counts + damping)
        total += weight
    return (scores / total).astype(np.float32)


def _circumstances(search: Search, pool: Positions, speaks: Mask, period: Interval | None) -> Signals:
    shelf = search.shelf
    traits, at = shelf.traits[pool], shelf.at[pool]
    nearness = np.zeros(len(pool))
    if period:
        # People tell of things in the days after them.
        days = np.maximum(np.maximum(3 * (period[0] - at), at - period[1]), 0) / DAY
        nearness = np.where(days < 28, 0.5 ** (days.clip(max=28) / 7), 0)
    signals = {
        "speaker": speaks[pool],
        "date": nearness,
        "question": (traits & Trait.ENDS_ASKING) > 0,
        "first_person": (traits & Trait.FIRST_PERSON) > 0,
        "time": (traits & Trait.TELLS_TIME) > 0,
        "time_asked": ((traits & Trait.TELLS_TIME) > 0) & bool(_ASKS_WHEN.search(search.query.text)),
        "user": shelf.having(lambda facet: facet["role"] == "user")[pool],
    }
    return {name: values.astype(np.float32) for name, values in signals.items()}


def _late(search: Search, positions: Positions) -> Signals:
    shelf = search.shelf
    before, after = shelf.neighbours
    around = [positions, before[positions], before[before[positions]], after[positions]]
    needed, rows = np.unique(np.concatenate(around), return_inverse=True)
    own, earlier, *_ = window = rows.reshape(len(around), -1)
    compared = search.compare(needed, search.credits(needed))
    by_word = compared.by_word
    in_session = np.zeros((shelf.sessions, len(by_word)), np.float32)
    np.maximum.at(in_session, shelf.session[needed], by_word.T)
    follows_question = (shelf.traits[before[positions]] & Trait.ASKS) > 0
    late = search.weighted(by_word[:, own])
    return {
        "late": late,
        "meaning": compared.meaning[own],
        "answer": search.weighted(np.maximum(by_word[:, earlier] - by_word[:, own], 0)) * follows_question,
        "previous": compared.meaning[earlier],
        "window_late": search.weighted(by_word[:, window].max(axis=1)),
        "session_late": search.weighted(in_session[shelf.session[positions]].T),
        "commonplace": np.einsum("pd,d->p", compared.vectors[own], compared.vectors.mean(axis=0)),
        "kinship": _kinship(shelf.session[positions], compared.vectors[own], 0.6 * late + 0.4 * compared.meaning[own]),
    }


def _kinship(sessions: Positions, vectors: Floats, scores: Floats) -> Floats:
    """How much a session resembles the best other ones. A question may name only the category that they share."""
    leaders = _best_of_each(sessions, scores, _LEADING_SESSIONS)
    votes = np.exp(10 * scores[leaders]) * (sessions[:, None] != sessions[leaders])
    likeness = (np.einsum("pd,ld->pl", vectors, vectors[leaders]) * votes).sum(axis=1) / (votes.sum(axis=1) + 1e-9)
    closest = np.zeros(sessions.max() + 1, np.float32)
    np.maximum.at(closest, sessions, likeness)
    return closest[sessions]


def _total(signals: Signals) -> Floats:
    total: Floats = np.sum([WEIGHTS[name] * values for name, values in signals.items()], axis=0)
    return total


def _best_of_each(groups: Positions, scores: Floats, limit: int) -> Positions:
    """The rows of the best groups' best passages, best first; the later of two equals wins."""
    order = np.lexsort((-np.arange(len(scores)), -scores))
    return order[np.sort(np.unique(groups[order], return_index=True)[1])[:limit]]


def _hits(search: Search, positions: Positions, parts: Signals, rows: Positions) -> list[TurnHit]:
    numbers = search.shelf.item[positions[rows]].tolist()
    found = turns.numbered(search.db, Where(f"t.seq IN {marks(numbers)}", tuple(numbers)).tested(search.view.turns()))
    missing = unmentioned(search, numbers)
    return [
        TurnHit(
            **fields_of(found[number]),
            score=round(sum(float(values[row]) for values in parts.values()), 4),
            excerpt=excerpt(search, found[number], int(positions[row])),
            missing=missing,
            explanation={name: round(float(values[row]), 4) for name, values in parts.items() if values[row]},
        )
        for row, number in zip(rows, numbers, strict=True)
        if number in found
    ]
