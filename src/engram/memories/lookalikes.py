"""Finds the few stored memories that a new statement may repeat, change or contradict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engram.core.kinds import IN_USE, Kind, Scope
from engram.core.memory_marks import is_habit
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection, Corpus, marks
from engram.db.view import GLOBAL, View, Where, view_of
from engram.language.encoder import Floats
from engram.language.judge.coverage import is_announced
from engram.language.judge.english import kindred
from engram.language.judge.statements import read
from engram.language.words import index_terms, tokens
from engram.runtime import Context
from engram.search import passages
from engram.search.candidates import best
from engram.search.catalog import Catalog, Shelf, catalog_of
from engram.search.index import Indexer
from engram.search.vectors import hamming, unit_vectors

Numbers = NDArray[np.int64]
Postings = Callable[[str], Numbers]
"""The passages that hold a term, in ascending order."""
_OPENING_CHARS = 400
_MOST_LOOKALIKES = 8  # that a new memory is compared with
BULK = 512  # a write of more items than this finds look-alikes by keyword only,
_MOST_IN_BULK = 3  # and this many for each
_ACROSS = 3  # how many are sought in the other scope
_COLD_UP_TO = 5000  # in a larger store, a process's first write finds them by keyword only

_MIN_COSINE = 0.25  # a look-alike has at least this cosine with the new memory,
_FAINTER = 2.5  # divided by this if that announces a change,
MIN_SHARED = 0.4  # or shares this much of the shorter one's words
_ALWAYS_JUDGED = 2  # past the best of them,
_CLOSE = 0.55  # it needs this mean of cosine and shared words

_MOST_HOLDERS = 1000  # the latest passages with a term that count,
_MOST_PASSAGES = 64  # and the best of those that are read
_MOST_NEWCOMERS = 500  # memories that were stored since the search
_FEW = 32  # among more newcomers than this,
_RAREST = 4  # only those are compared that share one of the statement's rarest terms


class Sighting(NamedTuple):
    """A memory with what it is compared by."""

    memory: Memory
    terms: frozenset[str]
    vector: Floats | None


class Lookalike(NamedTuple):
    memory: Memory
    similarity: float | None


Scored = tuple[float, Lookalike]


def telling_terms(text: str) -> frozenset[str]:
    """Of the opening, where the subject stands."""
    return frozenset(index_terms([each for each in tokens(text[:_OPENING_CHARS]) if not each.stop]))


def _announces(memory: Memory) -> bool:
    """What a change refers to may share no word with it, so the search goes wider."""
    return len(memory.text) <= _OPENING_CHARS and is_announced(read(memory.text))


def _kindred(memory: Memory) -> frozenset[str]:
    """For "We switched to bun", npm and its like."""
    return kindred(read(memory.text).keys) if _announces(memory) else frozenset()


def shared_part(some: frozenset[str], others: frozenset[str]) -> float:
    return len(some & others) / max(min(len(some), len(others)), 1)


def stored_postings(db: Connection, corpus: Corpus, namespaces: Sequence[str]) -> Postings:
    return cache(lambda term: np.sort(np.fromstring(db.postings(corpus, namespaces, term, 0), np.int64, sep=",")))


def sharing_words(
    db: Connection, corpus: Corpus, postings: Postings, terms: Iterable[str], where: Where, limit: int
) -> list[int]:
    """The row numbers of the items that share the most rare terms. Of a common term, the latest holders count."""
    if not (lists := [found for term in terms if len(found := postings(term))]):
        return []
    holders = [each[-_MOST_HOLDERS:] for each in lists]
    weights = np.repeat([1 / np.log(2 + len(each)) for each in lists], [len(each) for each in holders])
    numbers, places = np.unique(np.concatenate(holders), return_inverse=True)
    ranked = numbers[np.argsort(np.bincount(places, weights), kind="stable")[::-1][:_MOST_PASSAGES]].tolist()
    # As a column, the condition cannot tempt the planner away from the primary keys.
    sql = (
        f"SELECT p.seq, p.item, {where.sql} FROM {corpus}_passages p JOIN {corpus} {corpus[0]}"
        f" ON {corpus[0]}.seq = p.item WHERE p.seq IN {marks(ranked)}"
    )
    items = {passage: item for passage, item, meets in db.rows(sql, [*where.parameters, *ranked]) if meets}
    return list(dict.fromkeys(items[each] for each in ranked if each in items))[:limit]


class Lookalikes:
    """For one write. It searches the store before the transaction, and inside it only what has come since."""

    def __init__(self, ctx: Context, indexer: Indexer, new: Sequence[Memory]) -> None:
        self._most = _MOST_LOOKALIKES if len(new) <= BULK else _MOST_IN_BULK
        self._new = {each.id: Sighting(each, telling_terms(each.text), indexer.vector_of(each)) for each in new}
        self._stored: dict[str, list[Sighting]] = {}
        self._revisions: dict[str, int] = {}
        self._newcomers: list[Sighting] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        if new:
            with _store_search(ctx, indexer.model) as search:
                self._revisions = {name: version.revision for name, version in search.view.versions.items()}
                self._stored = {id_: search.near(each, self._most) for id_, each in self._new.items()}

    def catch_up(self, db: Connection, view: View) -> None:
        """Call as the transaction begins, to see what other writers stored after the search."""
        for name in {each.memory.namespace for each in self._new.values()} & view.versions.keys():
            if view.versions[name].revision != (seen := self._revisions.get(name, 0)):
                where = view.memories().also(f"m.namespace = ? AND m.revision > ? AND {memories.LIVE}", name, seen)
                for memory in memories.select(db, where, "m.revision DESC", _MOST_NEWCOMERS):
                    self.add(memory)

    def pass_over(self, view: View) -> None:
        """Call as a transaction ends and another will follow, so that its own changes are not taken for news."""
        self._revisions = {name: version.revision for name, version in view.versions.items()}

    def add(self, memory: Memory) -> None:
        """Let the rest of the batch meet this one."""
        known = self._new.get(memory.id)
        sighting = known._replace(memory=memory) if known else Sighting(memory, telling_terms(memory.text), None)
        for term in sighting.terms:
            self._holders[term].append(len(self._newcomers))
        self._newcomers.append(sighting)

    def of(self, memory: Memory) -> tuple[list[Lookalike], list[Lookalike]]:
        """Those of its own scope and those of the other, the most alike first. They may have changed since."""
        own, other = self._scored(memory)
        goes_wider = (len(own) > _ALWAYS_JUDGED or bool(other)) and _announces(memory)
        close = [each for score, each in own[_ALWAYS_JUDGED : self._most] if goes_wider or score >= 2 * _CLOSE]
        across = other[: self._most if goes_wider else _ALWAYS_JUDGED]
        return [*(each for _, each in own[:_ALWAYS_JUDGED]), *close], [each for _, each in across]

    def _scored(self, memory: Memory) -> tuple[list[Scored], list[Scored]]:
        if not (new := self._new.get(memory.id)):
            return [], []
        seen = {each.memory.id: each for each in (*self._newcomers_near(new), *self._stored[memory.id])}
        scored, least = [], _MIN_COSINE / (_FAINTER if seen and _announces(memory) else 1)
        kin = _kindred(memory) if seen else frozenset()
        for old, terms, vector in seen.values():
            # A habit only quotes requests, so it neither holds nor contradicts a claim.
            if old.namespace == memory.namespace and old.kind is not Kind.HANDOFF and not is_habit(old):
                share = max(shared_part(terms, new.terms), MIN_SHARED * bool(terms & kin))
                cosine = None if vector is None or new.vector is None else float(vector @ new.vector)
                if share >= MIN_SHARED or (cosine or 0) >= least:
                    scored.append((share + (share if cosine is None else cosine), Lookalike(old, cosine)))
        scored.sort(key=lambda pair: -pair[0])
        own = [pair for pair in scored if pair[1].memory.scope is memory.scope]
        return own, [pair for pair in scored if pair[1].memory.scope is not memory.scope]

    def _newcomers_near(self, new: Sighting) -> list[Sighting]:
        if len(self._newcomers) <= _FEW:
            return self._newcomers
        lists = sorted((self._holders[term] for term in sorted(new.terms) if term in self._holders), key=len)
        shared = Counter(place for holders in lists[:_RAREST] for place in holders[: -_FEW - 1 : -1])
        return [self._newcomers[place] for place, _ in shared.most_common(2 * self._most)]


class _StoreSearch:
    """Within one read."""

    def __init__(self, db: Connection, view: View, model: str, catalog: Catalog | None) -> None:
        self.view, self._db, self._model = view, db, model
        self._shelf = shelf = catalog.refreshed(db, view.versions) if catalog else None
        self._postings = stored_postings(db, Corpus.MEMORIES, list(view.versions))
        if catalog and shelf:
            self._postings = lambda term: shelf.passage[catalog.postings(db, term)[-_MOST_HOLDERS:]]

    def near(self, new: Sighting, most: int) -> list[Sighting]:
        """The other scope has a small share of its own, so that neither crowds out the other."""
        own = self.view.project if new.memory.scope is Scope.PROJECT else GLOBAL
        more = most // 2 if self._shelf and _announces(new.memory) else 0
        numbers = self._numbers(new, own, by_meaning=most // 2 + more, most=most + more)
        for other in set(self.view.projects) - {own}:
            by_words = 0 if self._shelf and new.vector is not None else _ACROSS
            numbers |= self._numbers(new, other, by_meaning=_ACROSS + more, most=by_words)
        if kin := _kindred(new.memory):
            live = self.view.memories().also(f"m.namespace = ? AND {memories.LIVE}", new.memory.namespace)
            numbers.update(sharing_words(self._db, Corpus.MEMORIES, self._postings, kin, live, most))
        if not numbers:
            return []
        found = memories.numbered(self._db, Where(f"m.seq IN {marks(numbers)}", tuple(numbers)))
        stored = passages.opening_vectors(self._db, Corpus.MEMORIES, self._model, list(found)) if self._model else {}
        vectors = dict(zip(stored, unit_vectors(list(stored.values())), strict=True)) if stored else {}
        return [Sighting(each, telling_terms(each.text), vectors.get(number)) for number, each in found.items()]

    def _numbers(self, new: Sighting, project: str, *, by_meaning: int, most: int) -> set[int]:
        """The nearest by meaning, then those that share words until there are `most`."""
        namespace, numbers = new.memory.namespace, set()
        if self._shelf and new.vector is not None:
            numbers.update(_nearest(self._shelf, new.vector, namespace, project, by_meaning))
        if (room := most - len(numbers)) > 0:
            home = Where(f"m.namespace = ? AND m.project = ? AND {memories.LIVE}", (namespace, project))
            numbers.update(sharing_words(self._db, Corpus.MEMORIES, self._postings, new.terms, home, room))
        return numbers


@contextmanager
def _store_search(ctx: Context, model: str) -> Iterator[_StoreSearch]:
    """Recall's catalog serves the search by meaning. Without vectors it is not worth loading."""
    catalog = None
    with ExitStack() as held:
        if model and not _is_lone_write_to_large_store(ctx):
            catalog = catalog_of(ctx, Corpus.MEMORIES, model)
            held.enter_context(catalog.lock)
        db = held.enter_context(ctx.runtime.database.read())
        yield _StoreSearch(db, view_of(db, ctx.caller), model, catalog)


def _is_lone_write_to_large_store(ctx: Context) -> bool:
    """A process that writes once, as a command does, would spend far longer loading the catalog than writing."""
    if next(ctx.runtime.cached("writes", count)):
        return False
    with ctx.runtime.database.read() as db:
        return bool(db.rows("SELECT coalesce(max(seq), 0) FROM memories")[0][0] > _COLD_UP_TO)


def _nearest(shelf: Shelf, vector: Floats, namespace: str, project: str, most: int) -> list[int]:
    home = (namespace, project)
    eligible = shelf.embedded & shelf.having(
        lambda facet: (facet["namespace"], facet["project"]) == home and facet["status"] in IN_USE
    )
    if not eligible.any():
        return []
    closeness = np.where(eligible, -hamming(shelf.sketches, vector).astype(np.float32), np.float32("-inf"))
    near = best(closeness, most)
    return [int(each) for each in shelf.item[near[eligible[near]]]]
