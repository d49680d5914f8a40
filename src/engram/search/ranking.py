"""The third step of `recall`: which of the candidates are hits, and in which order.

Relevance decides. Boosts are small shares of it, so they only settle close calls. Nothing is a hit unless the best
match is more than chance.
"""

from dataclasses import dataclass, field
from itertools import compress, islice

import numpy as np

from engram.core.kinds import Kind, Layer, Link, Scope, Status
from engram.core.memory_marks import gives_way, is_from_file, is_own_word, is_undated
from engram.core.records import Memory, made
from engram.core.times import DAY, to_micros
from engram.db import memories
from engram.db.database import marks
from engram.db.view import Where
from engram.language.encoder import Floats
from engram.search.candidates import Interval, Search
from engram.search.catalog import Mask, Positions, Shelf
from engram.search.chance import Shortlist, beats_chance
from engram.search.disagreements import Tie, Ties, outranks
from engram.search.filters import Selection

# The shortlist.
_SHORTLIST = 32  # how many passages are compared with the query word by word
_ROUGH_KEYWORDS_WEIGHT = 0.6  # of BM25, against meaning
_PASSAGES_A_MEMORY = 3
_CONSIDERED = 128  # how many more may take the place of near-copies
_COPY_BITS = 0.1  # vectors with a cosine of 0.95 differ in about a tenth of their signs

# Relevance.
_LATE_WEIGHT = 0.47  # of the word-by-word comparison
_OPENING_WEIGHT = 0.2  # of the same with the title and first words only
MEANING_WEIGHT = 0.28  # of the sentence vectors' cosine
_KEYWORDS_WEIGHT = 0.05  # of BM25
_MIN_SHARE = 0.6  # hits with less than this share of the best one's relevance are left out

# Boosts, as shares of relevance.
_IMPORTANCE_BOOST = 0.03
_CONFIDENCE_BOOST = 0.02
_USE_BOOST, _USES_FOR_HALF = 0.01, 5
_RECENCY_BOOST, _RECENCY_HALF_LIFE_DAYS = 0.02, 90
_NEWER_BOOST, _SAME_SUBJECT_COSINE = 0.15, 0.7  # for being newer than a hit on the same subject
_OWN_WORD_BOOST = 0.15  # for what the user said, among imported memories
_DATE_BOOST = 0.25  # for a memory from the period that the query names

# Order.
_ALIKE = 0.95  # hits more similar than this to a better one move behind the rest
# What only may be a change goes before a hit from this cosine with it, less a part of how much worse it fits the query.
_BEARS_ON_THE_QUESTION, _QUESTION_WEIGHT = 0.14, 0.5
_RELATED_COSINE = 0.4  # what a later note needs with the best hit, to stay as a possible change of it
_NOTE_CHARS = 320  # a longer text makes many claims
_NOTE_SHARE = 0.9  # of a note's score, which what may be its later version needs to go before it
BESIDE_RIVAL = "beside what it disagrees with"


@dataclass(frozen=True)
class Found:
    memory: Memory
    number: int
    parts: dict[str, float] = field(default_factory=dict)
    """Of the score, by the names that `--explain` shows."""
    position: int | None = None
    """The passage that matched, if it is this memory's own."""
    vector: Floats | None = None
    is_whole: bool = False
    """It spells every telling word of the query."""
    is_weak: bool = False
    """It is too far behind the best to be a hit, unless it comes with one."""

    @property
    def score(self) -> float:
        return sum(self.parts.values())

    def plus(self, parts: dict[str, float]) -> "Found":
        return made(Found, vars(self), parts=self.parts | parts)


def ranked(
    search: Search, selection: Selection, allowed: Mask, period: Interval | None, limit: int, share: float
) -> list[Found]:
    """The best first. Those without this share of its score are weak. There may be more than `limit`."""
    relevant = _relevant(search, allowed, period, limit)
    if not relevant or not (current := _current(search, selection, relevant)):
        return []
    boosted = sorted(_boosted(search, current, period), key=lambda found: (-found.score, -found.number))
    # A boost may bring a memory in, but pushes none out.
    bar = share * max(found.score for found in current)
    close = {found.number for found in current if found.is_whole or found.score >= bar}
    close |= {found.number for found in boosted if found.score >= share * boosted[0].score}
    close |= set(islice((it.number for it in boosted if it.number not in close and _may_change(it, boosted[0])), 1))
    weak = [made(Found, vars(found), is_weak=True) for found in boosted if found.number not in close]
    return _copies_last([found for found in boosted if found.number in close]) + weak


def _may_change(found: Found, best: Found) -> bool:
    """Without it, the answer might be out of date: the news of a change often shares few words with the question."""
    memory = found.memory
    is_later = (memory.observed_at, found.number) > (best.memory.observed_at, best.number)
    if not is_later or is_from_file(memory) or len(memory.text) > _NOTE_CHARS:
        return False
    if found.vector is None or best.vector is None or np.vecdot(found.vector, best.vector) < _RELATED_COSINE:
        return False
    from engram.language.judge.english import CHANGE  # late, since it is slow to compile

    return CHANGE.search(memory.text.lower()) is not None


def _relevant(search: Search, allowed: Mask, period: Interval | None, limit: int) -> list[Found]:
    """Each memory's best passage, if it is relevant enough."""
    shelf = search.shelf
    if not len(pool := search.pool(allowed, limit, period)):
        return []
    credits = search.credits(pool)
    coverage = search.weighted(credits)
    keywords = coverage * search.brevity(pool)
    rough = search.rough_meaning(pool, coverage) + _ROUGH_KEYWORDS_WEIGHT * keywords
    if period:
        rough *= 1 + _DATE_BOOST * shelf.during(*period)[pool]
    short = _shortlist(shelf, pool, rough, max(_SHORTLIST, 2 * limit))
    positions, credits, keywords = pool[short], credits[:, short], keywords[short]

    compared = search.compare(positions, credits)
    items = shelf.item[positions]
    # A memory answers with all of its passages together.
    in_memory = np.where(items[:, None] == items, compared.by_word[:, None], -1).max(axis=2)
    parts = {
        "late": _LATE_WEIGHT * search.weighted(in_memory),
        "opening": _OPENING_WEIGHT * search.weighted(compared.in_opening),
        "meaning": MEANING_WEIGHT * compared.meaning,
        "keywords": _KEYWORDS_WEIGHT * keywords,
    }
    by_part = np.array([*parts.values()])
    relevance = by_part.sum(axis=0)
    telling = [not word.weak for word in search.query.words]
    is_whole = (credits[telling] >= 1).sum(axis=0) == max(sum(telling), 1)
    if relevance.max() <= 0 or not beats_chance(
        search, allowed, Shortlist(positions, credits, compared, relevance, is_whole)
    ):
        return []
    rows: dict[int, int] = {}
    best = (-relevance).argsort(kind="stable")[: np.count_nonzero(relevance >= _MIN_SHARE * relevance.max())]
    for item, row in zip(items[best].tolist(), best.tolist(), strict=True):
        rows.setdefault(item, row)
    stored = memories.numbered(search.db, Where(f"m.seq IN {marks(rows)}", tuple(rows)))
    return [
        Found(
            stored[number],
            number,
            dict(zip(parts, by_part[:, row].tolist(), strict=True)),
            int(positions[row]),
            compared.vectors[row],
            bool(is_whole[row]),
        )
        for number, row in rows.items()
        if number in stored
    ]


def _shortlist(shelf: Shelf, pool: Positions, scores: Floats, count: int) -> Positions:
    """The rows of the best passages. Near-copies fill at most half of it while others wait."""
    order = np.lexsort((-pool, -scores))
    # Mostly the best are varied enough, and the rest need not be compared.
    for rows in (order[:count], order[: count + _CONSIDERED]):
        positions, places = pool[rows], np.arange(len(rows))
        items, is_up_to = shelf.item[positions], places[:, None] >= places
        has_room = ((items[:, None] == items) & is_up_to).sum(axis=1) <= _PASSAGES_A_MEMORY
        distances = np.zeros(is_up_to.shape, np.uint16)
        for words in shelf.sketches[:, positions]:
            distances += np.bitwise_count(words[:, None] ^ words)
        copies = (distances < _COPY_BITS * 64 * len(shelf.sketches)) & is_up_to & (has_room & shelf.embedded[positions])
        waits = copies.sum(axis=1) > count // 2
        if not np.count_nonzero(waits | ~has_room):
            return rows[:count]
    kept: Positions = rows[has_room][waits[has_room].argsort(kind="stable")[:count]]
    return kept


def _current(search: Search, selection: Selection, relevant: list[Found]) -> list[Found]:
    """A successor, or the project's own memory, stands in for what it replaced."""
    db, view = search.db, search.view
    heirs = [found.memory for found in relevant]
    if selection.as_of is None and Status.SUPERSEDED not in selection.values["status"]:
        heirs = [memories.latest_version(db, each) for each in heirs]
        if selection.scope is None and view.project and (wide := [it for it in heirs if it.scope is Scope.GLOBAL]):
            local = memories.shadowing(db, view, wide)
            heirs = [local.get(each.id, each) for each in heirs]
    numbers = memories.numbers_among(db, selection.where(view), {each.id for each in heirs})
    current: dict[str, Found] = {}
    for found, heir in zip(relevant, heirs, strict=True):
        if heir.id in numbers:
            if heir.id != found.memory.id:
                found = Found(
                    heir, numbers[heir.id], {"through what it replaced": found.score}, is_whole=found.is_whole
                )
            if heir.id not in current or found.score > current[heir.id].score:
                current[heir.id] = found
    return list(current.values())


def _boosted(search: Search, contenders: list[Found], period: Interval | None) -> list[Found]:
    fresh = _freshness([found.memory for found in contenders], to_micros(search.ctx.now))
    usual = sum(fresh) / len(fresh)
    # Of two memories that say much the same, the newer is likelier to hold.
    is_same_subject = _cosines(contenders) >= _SAME_SUBJECT_COSINE
    stalest = np.where(is_same_subject, fresh, np.array(fresh)[:, None]).min(axis=1).tolist()
    has_imports = any(is_from_file(found.memory) for found in contenders)
    boosted = []
    for found, freshness, rival in zip(contenders, fresh, stalest, strict=True):
        memory, relevance = found.memory, found.score
        # Rules do not fade, so age never puts one behind the field.
        is_timeless = memory.layer is Layer.INVARIANT or memory.kind in (Kind.FEEDBACK, Kind.SKILL)
        shares = {
            "importance": _IMPORTANCE_BOOST * memory.importance,
            "confidence": _CONFIDENCE_BOOST * memory.confidence,
            "recency": _RECENCY_BOOST * (max(freshness, usual) if is_timeless else freshness),
            "newer": _NEWER_BOOST * (freshness - rival),
            "use": _USE_BOOST * memory.uses / (memory.uses + _USES_FOR_HALF),
        }
        if period and period[0] <= to_micros(memory.observed_at) < period[1]:
            shares["date"] = _DATE_BOOST
        if has_imports and is_own_word(memory):
            shares["own word"] = _OWN_WORD_BOOST
        boosted.append(found.plus({name: relevance * share for name, share in shares.items()}))
    return boosted


def _freshness(contenders: list[Memory], now: int) -> list[float]:
    """From 1 down. An import's date says nothing of when it was written, so it is never newer than the user's word."""
    days = (max(now - to_micros(memory.observed_at), 0) / DAY for memory in contenders)
    fresh = [0.5 ** (age / _RECENCY_HALF_LIFE_DAYS) for age in days]
    oldest_own = min(compress(fresh, map(is_own_word, contenders)), default=1)
    return [min(each, oldest_own) if is_undated(it) else each for each, it in zip(fresh, contenders, strict=True)]


def _cosines(contenders: list[Found]) -> Floats:
    """Of each pair; zero for a memory whose own vector is not at hand."""
    size = max(1 if found.vector is None else len(found.vector) for found in contenders)
    vectors = np.array([np.zeros(size, np.float32) if found.vector is None else found.vector for found in contenders])
    cosines: Floats = np.vecdot(vectors[:, None], vectors)
    return cosines


def _copies_last(hits: list[Found]) -> list[Found]:
    """Near-copies of a better hit go behind the rest, with a score to match."""
    are_alike = (_cosines(hits) > _ALIKE).tolist()
    rows: list[int] = []
    copies = []
    for row, found in enumerate(hits):
        if any(are_alike[row][each] for each in rows):
            copies.append(found)
        else:
            rows.append(row)
    if copies and (excess := copies[0].score - hits[rows[-1]].score) > 0:
        copies = [found.plus({"like a better hit": -excess}) for found in copies]
    return [hits[row] for row in rows] + copies


def paired(search: Search, ties: Ties, where: Where, candidates: list[Found], limit: int) -> list[Found]:
    """Each hit with the memories that it is tied to, at its own place."""
    hits = [found for found in candidates if not found.is_weak][:limit]
    if not (tied := ties.of([found.memory for found in hits], where)):
        return hits
    # What changed a hit may have been changed in its turn.
    beyond = [tie.memory for others in tied.values() for tie in others if tie.is_source]
    tied |= ties.of([each for each in beyond if each.id not in tied], where)
    matches = {found.memory.id: found for found in candidates}
    placed: dict[str, Found] = {}
    for lead in hits:
        if lead.memory.id not in placed:
            for found in _group(search, lead, tied, matches):
                placed.setdefault(found.memory.id, found)
    return list(placed.values())[:limit]


def _group(search: Search, lead: Found, tied: dict[str, list[Tie]], matches: dict[str, Found]) -> list[Found]:
    """A hit and its companions: the newer first, unless it has to give way."""
    hit = lead.memory
    near = _companions(hit, tied, matches)
    further = [it for tie in near if tie.is_later_than(hit) for it in _companions(tie.memory, tied, matches)[:1]]
    beside = {tie.memory.id for tie in (*near, *further) if _is_beside_the_point(search, tie, lead, matches)}
    group = {hit.id: lead}
    for tie in (*near, *(it for it in further if it.is_later_than(hit))):
        own = matches.get(tie.memory.id) or Found(tie.memory, tie.number)
        if _is_worth_showing(search, tie, hit, own, own.memory.id in beside):
            group.setdefault(tie.memory.id, own.plus({BESIDE_RIVAL: lead.score - own.score}))
    members = [found.memory for found in group.values()]
    yielding = {_yielding(hit, tie.memory) for tie in near if tie.link is Link.CONTRADICTS}
    yielding |= beside | {each.id for each in members if any(gives_way(each, other) for other in members)}
    newest_first = sorted(group.values(), key=lambda found: (found.memory.observed_at, found.number), reverse=True)
    return sorted(newest_first, key=lambda found: found.memory.id in yielding)


def _companions(memory: Memory, tied: dict[str, list[Tie]], matches: dict[str, Found]) -> list[Tie]:
    """The later ones first. Of mere guesses only the best each way, so that they cannot crowd out the answer."""

    def rank(each: Tie) -> tuple[bool, float, int]:
        found = matches.get(each.memory.id)
        return each.is_later_than(memory), found.score if found else 0, each.number

    others = sorted(tied.get(memory.id, ()), key=rank, reverse=True)
    guesses = {each.is_later_than(memory): each for each in reversed(others) if each.link is Link.FOLLOWS}
    return [each for each in others if each.link is not Link.FOLLOWS or each in guesses.values()]


def _yielding(one: Memory, other: Memory) -> str | None:
    """Of two that disagree across scopes, the id of the one that goes second."""
    if one.scope is other.scope:
        return None
    local, general = (one, other) if one.scope is Scope.PROJECT else (other, one)
    return general.id if outranks(local, general) else local.id


def _is_worth_showing(search: Search, tie: Tie, hit: Memory, own: Found, is_beside_the_point: bool) -> bool:
    """A mere guess comes along if it may be the newer answer, or is a match itself."""
    if tie.link is not Link.FOLLOWS or search.query.language or (own.parts and not own.is_weak):
        return True
    return tie.is_later_than(hit) and (not is_beside_the_point or (len(hit.text) > _NOTE_CHARS and bool(own.parts)))


def _is_beside_the_point(search: Search, tie: Tie, lead: Found, matches: dict[str, Found]) -> bool:
    """In a full store many guesses are wrong, and must not take the first place from the answer."""
    hit, own = lead.memory, matches.get(tie.memory.id)
    if tie.link is not Link.FOLLOWS or not tie.is_later_than(hit):
        return False
    # The next report of a series looks like a new version, but answers other questions. So may what was not understood.
    if len(hit.text) > _NOTE_CHARS or search.query.language:
        return not own or own.score < _NOTE_SHARE * lead.score
    if (vectors := search.vectors_with(lead.number, tie.number)) is None:
        return False
    asked, old, new = vectors
    is_near = new @ old + _QUESTION_WEIGHT * (new @ asked - old @ asked) >= _BEARS_ON_THE_QUESTION
    if is_near and own:
        return False
    # Late, since few searches get here, and the judge's patterns are slow to compile.
    from engram.language.judge.contrast import Contrast
    from engram.language.judge.statements import read

    # The encoder does not know that "Kafka" answers "which queue?", or "swapped mypy for pyright" "which checker?".
    pair = Contrast(read(hit.text), read(tie.memory.text[:_NOTE_CHARS]))
    is_news = pair.new.change or pair.new.recency  # not just something else about the same subject
    return not (pair.of_a_sort or (pair.new.change and pair.shared) or (is_near and is_news))
