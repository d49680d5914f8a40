"""Finds the few stored memories that a new statement may repeat, change or contradict."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engram.core.kinds import IN_USE, Kind, Scope
from engram.core.memory_marks import is_habit
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection, Corpus, marks
from engram.db.view import GLOBAL, View, Where, versions_for, view_of
from engram.language.encoder import Floats
from engram.language.judge.coverage import is_announced
from engram.language.judge.english import kindred
from engram.language.judge.statements import read
from engram.language.judge.verdict import LONGEST_STATEMENT
from engram.language.words import index_terms, tokens
from engram.runtime import Context
from engram.search import passages
from engram.search.candidates import best
from engram.search.catalog import Catalog, Mask, Shelf, catalog_of
from engram.search.index import Indexer
from engram.search.vectors import hamming, unit_vectors

Numbers = NDArray[np.int64]
Postings = Callable[[Collection[str]], list[Numbers]]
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
_MUCH_ELSE = 5  # terms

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


class _Scored(NamedTuple):
    score: float
    unshared: int
    """Each of the two has at least this many terms that the other lacks."""
    memory: Memory
    similarity: float | None


def telling_terms(text: str) -> frozenset[str]:
    """Of the opening, where the subject stands."""
    return frozenset(index_terms([each for each in tokens(text[:_OPENING_CHARS]) if not each.stop]))


def _announces(memory: Memory) -> bool:
    """What a change refers to may share no word with it, so the search goes wider."""
    return len(memory.text) <= _OPENING_CHARS and is_announced(read(memory.text))


def _kindred(memory: Memory) -> frozenset[str]:
    """For "We switched to bun", npm and its like."""
    return kindred(read(memory.text).keys) if _announces(memory) else frozenset()


def _worth_judging(new: Memory, scored: list[_Scored]) -> list[Lookalike]:
    """Two statements that each say much else are two claims, unless they are close or the new one hints at news."""
    may_be_far = len(new.text) > LONGEST_STATEMENT or (bool(scored) and _announces(new))
    return [
        Lookalike(old, similarity)
        for score, unshared, old, similarity in scored
        if may_be_far or unshared < _MUCH_ELSE or score >= 2 * _CLOSE or len(old.text) > LONGEST_STATEMENT
    ]


def shared_part(some: frozenset[str], others: frozenset[str]) -> float:
    return len(some & others) / max(min(len(some), len(others)), 1)


def stored_postings(db: Connection, corpus: Corpus, namespaces: Sequence[str]) -> Postings:
    known: dict[str, Numbers] = {}

    def postings(terms: Collection[str]) -> list[Numbers]:
        for term in (new := [term for term in terms if term not in known]):
            db.expect_postings(corpus, namespaces, term, 0)
        for term in new:
            known[term] = np.sort(np.fromstring(db.postings(corpus, namespaces, term, 0), np.int64, sep=","))
        return [known[term] for term in terms]

    return postings


def sharing_words(
    db: Connection, corpus: Corpus, postings: Postings, terms: Collection[str], where: Where, limit: int
) -> list[int]:
    """The row numbers of the items that share the most rare terms. Of a common term, the latest holders count."""
    if not (ranked := _best_holders(postings(terms)).tolist()):
        return []
    # As a column, the condition cannot tempt the planner away from the primary keys.
    sql = (
        f"SELECT p.seq, p.item, {where.sql} FROM {corpus}_passages p JOIN {corpus} {corpus[0]}"
        f" ON {corpus[0]}.seq = p.item WHERE p.seq IN {marks(ranked)}"
    )
    items = {passage: item for passage, item, meets in db.rows(sql, [*where.parameters, *ranked]) if meets}
    return list(dict.fromkeys(items[each] for each in ranked if each in items))[:limit]


def _best_holders(postings: Iterable[Numbers]) -> Numbers:
    if not (lists := [each for each in postings if len(each)]):
        return np.zeros(0, np.int64)
    holders = [each[-_MOST_HOLDERS:] for each in lists]
    weights = np.repeat([1 / math.log(2 + len(each)) for each in lists], [len(each) for each in holders])
    numbers, places = np.unique(np.concatenate(holders), return_inverse=True)
    return numbers[np.argsort(np.bincount(places, weights), kind="stable")[::-1][:_MOST_PASSAGES]]


class Lookalikes:
    """For one write. It searches the store before the transaction, and inside it only what has come since."""

    def __init__(self, ctx: Context, indexer: Indexer, new: Sequence[Memory]) -> None:
        self._most = _MOST_LOOKALIKES if len(new) <= BULK else _MOST_IN_BULK
        self._new = {each.id: Sighting(each, telling_terms(each.text), None) for each in new}
        self._stored: dict[str, list[Sighting]] = {}
        self._revisions: dict[str, int] = {}
        self._newcomers: list[Sighting] = []
        self._holders: dict[str, list[int]] = defaultdict(list)
        if not new:
            return
        with ExitStack() as transaction:
            with _store_search(ctx, indexer.model, transaction) as search:  # while the encoder runs
                begun = {id_: search.by_words(each, self._most) for id_, each in self._new.items()}
            self._revisions = {name: version.revision for name, version in search.view.versions.items()}
            self._new = {id_: it._replace(vector=indexer.vector_of(it.memory)) for id_, it in self._new.items()}
            self._stored = {id_: search.with_nearest(each, begun[id_]) for id_, each in self._new.items()}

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
        close = [each for each in own[_ALWAYS_JUDGED : self._most] if goes_wider or each.score >= 2 * _CLOSE]
        across = other[: self._most if goes_wider else _ALWAYS_JUDGED]
        return _worth_judging(memory, own[:_ALWAYS_JUDGED] + close), _worth_judging(memory, across)

    def _scored(self, memory: Memory) -> tuple[list[_Scored], list[_Scored]]:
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
                    unshared = min(len(terms - new.terms), len(new.terms - terms))
                    scored.append(_Scored(share + (share if cosine is None else cosine), unshared, old, cosine))
        scored.sort(key=lambda each: -each.score)
        own = [each for each in scored if each.memory.scope is memory.scope]
        return own, [each for each in scored if each.memory.scope is not memory.scope]

    def _newcomers_near(self, new: Sighting) -> list[Sighting]:
        if len(self._newcomers) <= _FEW:
            return self._newcomers
        lists = sorted((self._holders[term] for term in sorted(new.terms) if term in self._holders), key=len)
        shared = Counter(place for holders in lists[:_RAREST] for place in holders[: -_FEW - 1 : -1])
        return [self._newcomers[place] for place, _ in shared.most_common(2 * self._most)]


class _Share(NamedTuple):
    """What is taken of one scope: the nearest by meaning, then those that share words until there are `most`."""

    projects: Sequence[str]
    by_meaning: int
    most: int
    by_words: list[int]


class _StoreSearch:
    """Within one read."""

    def __init__(self, db: Connection, view: View, model: str, catalog: Catalog | None) -> None:
        self.view, self._db, self._model, self._catalog = view, db, model, catalog
        self._shelf = catalog.refreshed(db, view.versions) if catalog else None
        self._postings = stored_postings(db, Corpus.MEMORIES, list(view.versions))
        self._read: dict[int, Sighting] = {}

    def by_words(self, new: Sighting, most: int) -> list[_Share]:
        """The part that needs no vector. The other scope has a small share, so that neither crowds out the other."""
        own = self.view.project if new.memory.scope is Scope.PROJECT else GLOBAL
        more = most // 2 if self._shelf and _announces(new.memory) else 0
        wanted = [([own], most // 2 + more, most + more, new.terms)]
        if others := [each for each in self.view.projects if each != own]:
            wanted.append((others, _ACROSS + more, 0 if self._shelf else _ACROSS, new.terms))
        if kin := _kindred(new.memory):
            wanted.append((list(self.view.projects), 0, most, kin))
        shares = [
            _Share(projects, by_meaning, room, self._sharing(terms, new.memory.namespace, projects, room))
            for projects, by_meaning, room, terms in wanted
        ]
        self._sightings({number for each in shares for number in each.by_words[: each.most - each.by_meaning]})
        return shares

    def with_nearest(self, new: Sighting, shares: list[_Share]) -> list[Sighting]:
        numbers: set[int] = set()
        for projects, by_meaning, most, by_words in shares:
            nearest = set(self._nearest(new, projects, by_meaning))
            numbers.update(nearest, by_words[: max(most - len(nearest), 0)])
        return self._sightings(numbers)

    def _sharing(self, terms: frozenset[str], namespace: str, projects: Sequence[str], most: int) -> list[int]:
        if not most:
            return []
        if not (self._catalog and self._shelf):
            home = Where(f"m.namespace = ? AND m.project IN {marks(projects)}", (namespace, *projects))
            return sharing_words(self._db, Corpus.MEMORIES, self._postings, terms, home.also(memories.LIVE), most)
        self._catalog.expect(self._db, terms)
        ranked = _best_holders(self._catalog.postings(self._db, term)[-_MOST_HOLDERS:] for term in terms)
        items = self._shelf.item[ranked[_in_use(self._shelf, namespace, projects)[ranked]]]
        return list(dict.fromkeys(items.tolist()))[:most]

    def _nearest(self, new: Sighting, projects: Sequence[str], most: int) -> list[int]:
        if not (most and (shelf := self._shelf)) or new.vector is None:
            return []
        if not (eligible := shelf.embedded & _in_use(shelf, new.memory.namespace, projects)).any():
            return []
        closeness = np.where(eligible, -hamming(shelf.sketches, new.vector).astype(np.float32), np.float32("-inf"))
        near = best(closeness, most)
        return [int(each) for each in shelf.item[near[eligible[near]]]]

    def _sightings(self, numbers: set[int]) -> list[Sighting]:
        if unread := tuple(numbers - self._read.keys()):
            found = memories.numbered(self._db, Where(f"m.seq IN {marks(unread)}", unread))
            stored = passages.opening_vectors(self._db, Corpus.MEMORIES, self._model, unread) if self._model else {}
            vectors = dict(zip(stored, unit_vectors(list(stored.values())), strict=True)) if stored else {}
            self._read |= {n: Sighting(each, telling_terms(each.text), vectors.get(n)) for n, each in found.items()}
        return [self._read[number] for number in sorted(numbers) if number in self._read]


@contextmanager
def _store_search(ctx: Context, model: str, transaction: ExitStack) -> Iterator[_StoreSearch]:
    """Recall's catalog is locked meanwhile. Without vectors it is not worth loading."""
    is_worth_it = model and not _is_lone_write_to_large_store(ctx)
    catalog = catalog_of(ctx, Corpus.MEMORIES, model) if is_worth_it else None
    with catalog.lock if catalog else nullcontext():
        db = transaction.enter_context(ctx.runtime.database.read([versions_for(ctx.caller)]))
        yield _StoreSearch(db, view_of(db, ctx.caller), model, catalog)


def _is_lone_write_to_large_store(ctx: Context) -> bool:
    """A process that writes once, as a command does, would spend far longer loading the catalog than writing."""
    if next(ctx.runtime.cached("writes", count)):
        return False
    with ctx.runtime.database.read() as db:
        return bool(db.rows("SELECT coalesce(max(seq), 0) FROM memories")[0][0] > _COLD_UP_TO)


def _in_use(shelf: Shelf, namespace: str, projects: Sequence[str]) -> Mask:
    return shelf.having(
        lambda it: it["namespace"] == namespace and it["project"] in projects and it["status"] in IN_USE
    )
