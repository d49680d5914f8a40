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
from engram.search.catalog import Positions
from engram.search.foreign import is_answered, is_foreign
from engram.search.hits import excerpt, unmentioned
from engram.search.index import Trait

Signals = dict[str, Floats]
_ASKS_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:year|month|day|date|time))\b", re.IGNORECASE)
# "How do I deploy?" is not about the one who asks.
_ABOUT_THE_ASKER = re.compile(r"\b(?:(?<!how do )(?<!can )(?<!should )I(?!/)|my)\b", re.IGNORECASE)
# What the reader is to work out from the turns, which do not say it themselves.
_ARITHMETIC = re.compile(
    r"\b(?:how many (?:times|(?:days|weeks|months|years) (?:ago|(?:ha\w+ )?passed))|total (?:number|amount)|in total"
    r"|(?:number|order) of|(?:earliest|first|oldest) to (?:latest|last|newest))\b",
    re.IGNORECASE,
)
_MOST_HITS = 5000
_SHORTLIST = 100  # how many passages are compared with the query word by word
_MIN_RELEVANCE = 0.15  # nothing is returned when no turn is this relevant
_SPEAKER_WORD = 0.02  # the weight of a query word that is a speaker's name,
_ARITHMETIC_WORD = 0.15  # or that asks for arithmetic
_NAMED_LATER = 0.5  # in "what did Ana give Bo?", how much Bo's turns count beside Ana's
_ROLES = {"user": 0.3, "tool": -0.5}  # beside the assistant
_RELATED = 0.45  # the likeness of words that belong together without meaning the same
_DETAILED = 6  # from this many telling words on, a query is about one occasion
_VOTE_SHARPNESS = 25  # a turn that scores 0.1 less has a twelfth of the say in kinship
# Of each signal. benchmarks/fit_log.py fits them.
WEIGHTS = {
    "late": 0.06,  # the word-by-word comparison
    "related": 0.347,  # the same, but a related word is as good as the word itself
    "meaning": 0.033,  # the sentence vectors' cosine
    "keywords": 0.012,  # BM25
    "answer": 0.196,  # what the turn before adds to the match, if it asks something
    "window": 0.051,  # the query's words within two turns either side
    "window_late": 0.283,  # the word-by-word comparison with those turns
    "window_meaning": 0.144,  # the meaning of those turns together
    "session": 0.127,  # the whole session's BM25
    "session_meaning": 0.114,  # the session's closest turn by meaning
    "session_late": 0.286,  # the word-by-word comparison with the whole session
    "kinship": 0.29,  # likeness to the best turns of other sessions, if sessions are ranked
    "commonplace": -0.111,  # being like all the other candidates
    "speaker": 0.113,  # the query names the speaker
    "date": 0.196,  # in, or soon after, the period that the query names
    "opening": 0.025,  # a session's first turn states its subject
    "question": -0.018,  # the turn ends in a question
    "first_person": 0.02,  # speakers tell of themselves
    "time": 0.019,  # the turn says when something happened
    "time_asked": 0.068,  # the same again, if the query asks when
    "role": 0.107,  # the user said it, above all if the query is about them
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
        positions, signals = measured(search, by, limit)
        if not len(positions):
            return []
        parts = {name: WEIGHTS[name] * values for name, values in signals.items()}
        return _hits(search, positions, parts, _best_of_each(_groups(search, by)[positions], _total(signals), limit))


def measured(search: Search, by: str, limit: int) -> tuple[Positions, Signals]:
    """The passages that may be hits, and the value of each signal for them."""
    shelf = search.shelf
    allowed = shelf.having(lambda facet: facet["project"] in search.view.projects)
    before, after = shelf.neighbours
    speaks = _named_speakers(search)
    _discount_arithmetic(search)
    period = search.named_period(allowed)
    pool = search.pool(allowed, limit, period)
    pool = np.unique(np.concatenate([pool, before[pool], after[pool]]))
    if not len(pool := pool[allowed[pool]]):
        return pool, {}
    signals = _wording(search, pool) | _circumstances(search, pool, speaks, period)
    # A tool call spells the subject without telling of it, so it loses only as far as it matches by spelling.
    signals["role"] *= np.where(signals["role"] < 0, np.minimum(signals["keywords"], 1), 1)
    # Until the tokens are compared, the cheap signals stand in for that.
    own = WEIGHTS["late"] + WEIGHTS["related"] / 2
    rough = _total(signals) + own * (signals["keywords"] + signals["meaning"])
    rough += WEIGHTS["window_late"] * _detail(search) * signals["window"] / 2
    short = np.union1d(best(rough, _SHORTLIST), _best_of_each(_groups(search, by)[pool], rough, 2 * limit))
    positions, signals = pool[short], {name: values[short] for name, values in signals.items()}
    compared, vectors = _late(search, positions)
    signals |= compared
    if by == "session":
        signals["kinship"] = _kinship(shelf.session[positions], vectors, _total(signals))
    is_browsing = period is not None and all(word.weak for word in search.query.words)
    if not is_browsing and (signals["late"] + signals["meaning"]).max() / 2 < _MIN_RELEVANCE:
        return positions[:0], {}
    if is_foreign(search) and not is_browsing:
        credits = np.maximum(search.credits(positions), search.credits(before[positions]))
        if not is_answered(search, allowed, credits, signals["late"], signals["meaning"]):
            return positions[:0], {}
    touches = (signals["date"] > 0) if is_browsing else (signals["late"] > 0) | (signals["window"] > 0)
    return positions[touches], {name: values[touches] for name, values in signals.items()}


def _groups(search: Search, by: str) -> Positions:
    return search.shelf.item if by == "turn" else search.shelf.session


def _named_speakers(search: Search) -> Floats:
    """For each facet, from 0 to 1. A speaker's name means what they said, more than where it is mentioned."""
    names = [content_terms(facet["speaker"]) for facet in search.shelf.facets]
    shares = np.zeros(len(names), np.float32)
    for word in search.query.words:
        if any(is_named := [word.token.term in name for name in names]):
            shares = np.maximum(shares, np.multiply(is_named, _NAMED_LATER if shares.any() else 1))
            word.emphasis *= _SPEAKER_WORD
            word.weak = True
            # That is how speakers put it themselves.
            word.reading = "my" if word.token.surface.endswith("'s") else "I"
    return shares


def _discount_arithmetic(search: Search) -> None:
    terms = content_terms(" ".join(_ARITHMETIC.findall(search.query.text)))
    for word in search.query.words:
        if word.token.term in terms and not word.weak:
            word.emphasis *= _ARITHMETIC_WORD


def _detail(search: Search) -> float:
    """How much a turn's surroundings count. A broad query's answers are scattered, and a detailed one's together."""
    return min(sum(word.emphasis for word in search.query.words), _DETAILED) / _DETAILED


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
        "session": _detail(search) * _session_scores(search)[shelf.session[pool]],
        "session_meaning": _detail(search) * closest[shelf.session[pool]],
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


def _circumstances(search: Search, pool: Positions, speaks: Floats, period: Interval | None) -> Signals:
    shelf = search.shelf
    traits, at = shelf.traits[pool], shelf.at[pool]
    nearness = np.zeros(len(pool))
    if period:
        # People tell of things in the days after them.
        days = np.maximum(np.maximum(3 * (period[0] - at), at - period[1]), 0) / DAY
        nearness = np.where(days < 28, 0.5 ** (days.clip(max=28) / 7), 0)
    roles = _ROLES | {"user": 1} if _ABOUT_THE_ASKER.search(search.query.text) else _ROLES
    signals = {
        "speaker": speaks[shelf.facet[pool]],
        "date": nearness,
        "opening": shelf.neighbours[0][pool] == pool,
        "question": (traits & Trait.ENDS_ASKING) > 0,
        "first_person": (traits & Trait.FIRST_PERSON) > 0,
        "time": (traits & Trait.TELLS_TIME) > 0,
        "time_asked": ((traits & Trait.TELLS_TIME) > 0) & bool(_ASKS_WHEN.search(search.query.text)),
        "role": np.array([roles.get(facet["role"], 0) for facet in shelf.facets])[shelf.facet[pool]],
    }
    return {name: values.astype(np.float32) for name, values in signals.items()}


def _late(search: Search, positions: Positions) -> tuple[Signals, Floats]:
    """Also each passage's vector, less what the candidates have in common."""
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
    # The length of the window's summed vectors, which those that are not embedded would shorten.
    spread = np.maximum(np.linalg.norm(compared.vectors[window].sum(axis=0), axis=1), len(around) ** 0.5)
    usual = compared.vectors.mean(axis=0)
    return {
        "late": search.weighted(by_word[:, own]),
        "related": search.weighted(np.minimum(by_word[:, own], _RELATED)),
        "meaning": compared.meaning[own],
        "answer": search.weighted(np.maximum(by_word[:, earlier] - by_word[:, own], 0)) * follows_question,
        "window_late": _detail(search) * search.weighted(by_word[:, window].max(axis=1)),
        "window_meaning": compared.meaning[window].sum(axis=0) / spread,
        "session_late": _detail(search) * search.weighted(in_session[shelf.session[positions]].T),
        "commonplace": np.vecdot(compared.vectors[own], usual),
    }, (compared.vectors[own] - usual) * compared.vectors[own].any(axis=1, keepdims=True)


def _kinship(sessions: Positions, vectors: Floats, scores: Floats) -> Floats:
    """How much a turn resembles the best ones of other sessions. A question may name only the category they share."""
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    voters = best(scores, _SHORTLIST)
    votes = np.exp(_VOTE_SHARPNESS * (scores[voters] - scores.max())) * (sessions[:, None] != sessions[voters])
    likeness: Floats = (np.vecdot(units[:, None], units[voters]) * votes).sum(axis=1) / (votes.sum(axis=1) + 1e-9)
    return likeness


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
    missing = unmentioned(search, found)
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
