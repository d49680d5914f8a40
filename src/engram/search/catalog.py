"""What a search keeps in memory: about 90 bytes for each passage, refreshed with only what changed."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engram.core.errors import StoreError
from engram.db.database import Connection, Corpus, Row
from engram.db.sqlite import SqliteDatabase
from engram.db.view import Version, view_of
from engram.runtime import Context
from engram.search import passages, snapshots

Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]
_COLUMNS = {
    "passage": np.int64,
    "item": np.int64,
    "length": np.float32,
    "traits": np.uint8,
    "at": np.int64,
    "ended": np.int64,
    "facet": np.int32,
    "session": np.int64,
    "embedded": np.bool_,
}
_MOST_TERMS, _MOST_POSTINGS = 4096, 4_000_000  # that are kept at hand
# A snapshot is due once this many rows were read since the last, and this share of all.
_ROWS_FOR_SNAPSHOT, _SHARE_FOR_SNAPSHOT = 2000, 0.02
_NOWHERE = np.zeros(0, np.intp)


@dataclass(frozen=True)
class Shelf:
    """The catalog at one moment. A passage is known by its position, which follows the order of writing."""

    passage: NDArray[np.int64]
    item: NDArray[np.int64]
    length: NDArray[np.float32]
    traits: NDArray[np.uint8]
    at: NDArray[np.int64]
    ended: NDArray[np.int64]
    facet: NDArray[np.int32]
    session: NDArray[np.int64]
    embedded: Mask
    sketches: NDArray[np.uint64]
    facets: list[dict[str, str]]
    """The distinct combinations of the columns that searches filter by; `facet` points into this."""
    sessions: int

    def __len__(self) -> int:
        return len(self.passage)

    def having(self, test: Callable[[dict[str, str]], bool]) -> Mask:
        verdicts = [test(each) for each in self.facets]
        return np.ones(len(self), bool) if all(verdicts) else np.array(verdicts).take(self.facet, mode="clip")

    def positions_of(self, items: Sequence[int]) -> Positions:
        """Of all their passages."""
        starts, stops = (self.item.searchsorted(items, side, self._by_item).tolist() for side in ("left", "right"))
        return self._by_item.take([each for span in zip(starts, stops, strict=True) for each in range(*span)])

    def during(self, since: int, before: int) -> Mask:
        return (self.at >= since) & (self.at < before)

    @cached_property
    def unembedded(self) -> int:
        return len(self) - int(np.count_nonzero(self.embedded))

    @cached_property
    def _by_item(self) -> Positions:
        return self.item.argsort(kind="stable")

    @cached_property
    def mean_length(self) -> float:
        return max(float(self.length.mean()), 1.0)

    @cached_property
    def neighbours(self) -> tuple[Positions, Positions]:
        """The passage before and the one after, within a session; at a session's edge, the passage itself."""
        order = np.lexsort((self.item, self.session))
        joined = self.session[order[1:]] == self.session[order[:-1]]
        before, after = np.arange(len(self)), np.arange(len(self))
        before[order[1:][joined]], after[order[:-1][joined]] = order[:-1][joined], order[1:][joined]
        return before, after


class Catalog:
    """One corpus, as some namespaces and one model see it. Hold `lock` while using it; a shelf needs no lock."""

    def __init__(self, corpus: Corpus, model: str, snapshot: Path | None) -> None:
        self.lock = threading.Lock()
        self._corpus, self._model, self._snapshot = corpus, model, snapshot
        self._layout = f"{model} {_COLUMNS} {passages.FACETS[corpus]}"
        self._clear()

    def _clear(self) -> None:
        self._versions: dict[str, Version] = {}
        self._size = self._unsaved = self._postings_held = 0
        self._columns: dict[str, NDArray[Any]] = {name: np.zeros(0, sort) for name, sort in _COLUMNS.items()}
        self._sketches = np.zeros((0, 0), np.uint64)
        self._facets: dict[str, int] = {}
        self._sessions: dict[str, int] = {}
        self._postings: dict[str, tuple[int, Positions]] = {}
        self._words: dict[int, list[str]] = {}
        self._words_as_of: dict[str, int] = {}
        self._shelf: Shelf | None = None

    def refreshed(self, db: Connection, versions: dict[str, Version]) -> Shelf:
        """Call with the first reads of a transaction that began under the lock, so that time never runs backwards."""
        if self._shelf is not None and versions == self._versions:
            return self._shelf
        try:
            if self._shelf is None or not _leads_to(self._versions, versions):
                self._start_over(db, versions)
            self._load(db, versions)
        except BaseException:
            self._clear()
            raise
        self._versions = versions
        columns = {name: column[: self._size] for name, column in self._columns.items()}
        facets = [passages.facet_named(self._corpus, each) for each in self._facets]
        sketches = self._sketches[:, : self._size]
        self._shelf = Shelf(**columns, sketches=sketches, facets=facets, sessions=len(self._sessions))
        return self._shelf

    def __sizeof__(self) -> int:
        return 90 * self._size + 8 * self._postings_held + 300 * len(self._postings) + 10_000

    def expect(self, db: Connection, terms: Iterable[str]) -> None:
        """Lets the calls of `postings` for these share a round trip."""
        for term in terms:
            if (covered := self._postings.get(term, (0,))[0]) < self._size:
                db.expect_postings(self._corpus, list(self._versions), term, self._last_of(covered))

    def _last_of(self, covered: int) -> int:
        return int(self._columns["passage"][covered - 1]) if covered else 0

    def postings(self, db: Connection, term: str) -> Positions:
        """Where the term occurs, in ascending order."""
        covered, known = self._postings.get(term, (0, _NOWHERE))
        if covered < self._size:
            ours = self._columns["passage"][: self._size]
            if listed := db.postings(self._corpus, list(self._versions), term, self._last_of(covered)):
                numbers = np.fromstring(listed, np.int64, sep=",")
                numbers.sort()
                found = ours.searchsorted(numbers)
                found = found[ours.take(found, mode="clip") == numbers]
                known = np.concatenate([known, found]) if covered else found
                self._postings_held += len(found)
        self._postings.pop(term, None)
        self._postings[term] = (self._size, known)
        while len(self._postings) > _MOST_TERMS or self._postings_held > _MOST_POSTINGS:
            self._postings_held -= len(self._postings.pop(next(iter(self._postings)))[1])
        return known

    def words(self, db: Connection, lengths: range) -> list[list[str]]:
        """The vocabulary's words of these lengths. It is read only once a query has a typo."""
        for name, version in self._versions.items():
            if (known := self._words_as_of.get(name, 0)) < version.revision:
                for word in passages.words_since(db, self._corpus, name, known):
                    self._words.setdefault(len(word), []).append(word)
                self._words_as_of[name] = version.revision
        return [self._words[length] for length in lengths if length in self._words]

    def save_if_due(self, ctx: Context) -> None:
        """Call outside any transaction, and without the lock. Like every reader, it never waits for a writer."""
        if not self._snapshot or self._unsaved < max(_ROWS_FOR_SNAPSHOT, _SHARE_FOR_SNAPSHOT * self._size):
            return
        with self.lock, suppress(StoreError, OSError):
            is_still_due, self._unsaved = self._unsaved > 0, 0
            with ctx.runtime.database.write(wait=False) as db:
                if is_still_due and _leads_to(self._versions, view_of(db, ctx.caller).versions):
                    about = {
                        "layout": self._layout,
                        "versions": self._versions,
                        "size": self._size,
                        "words": len(self._sketches),
                        "facets": self._facets,
                        "sessions": self._sessions,
                    }
                    snapshots.save(db, self._snapshot, about, self._arrays())

    def _start_over(self, db: Connection, versions: dict[str, Version]) -> None:
        def room_for(about: dict[str, Any]) -> snapshots.Arrays | None:
            self._versions = {name: Version(*each) for name, each in about["versions"].items()}
            if about["layout"] != self._layout or not _leads_to(self._versions, versions):
                return None
            self._reserve(about["size"], about["words"])
            self._size, self._facets, self._sessions = about["size"], about["facets"], about["sessions"]
            return self._arrays()

        self._clear()
        if self._snapshot and not snapshots.load(db, self._snapshot, room_for):
            self._clear()

    def _arrays(self) -> snapshots.Arrays:
        return [each[: self._size] for each in (*self._columns.values(), *self._sketches)]

    def _load(self, db: Connection, versions: dict[str, Version]) -> None:
        sorted_size = self._size
        for name, version in versions.items():
            if (known := self._versions.get(name, Version(0, "")).revision) < version.revision:
                for rows in passages.changed(db, self._corpus, name, known, self._model):
                    self._merge(rows, sorted_size)
                if known and self._corpus is Corpus.TURNS:
                    self._hide(passages.turns_expired_since(db, name, known))
        numbers = self._columns["passage"][max(sorted_size - 1, 0) : self._size]
        if (numbers[1:] < numbers[:-1]).any():
            order = self._columns["passage"][: self._size].argsort()
            # Copies, because shelves in use still point at the old arrays.
            self._columns = {name: column[order] for name, column in self._columns.items()}
            self._sketches = self._sketches[:, order].copy()
            self._postings, self._postings_held = {}, 0

    def _hide(self, items: list[int]) -> None:
        if items:
            (code,) = _coded([passages.EXPIRED_FACET], self._facets)
            self._columns["facet"] = np.where(np.isin(self._columns["item"], items), code, self._columns["facet"])

    def _merge(self, rows: list[Row], sorted_size: int) -> None:
        passage, item, length, traits, at, ended, facet, session, sketch = zip(*rows, strict=True)
        numbers, old = np.array(passage), self._columns["passage"][:sorted_size]
        where = old.searchsorted(numbers)
        is_new = old[where.clip(max=sorted_size - 1)] != numbers if sorted_size else np.ones(len(rows), bool)
        added = int(is_new.sum())
        where[is_new] = np.arange(self._size, self._size + added)
        embedded = np.array([each is not None for each in sketch])
        bits = np.frombuffer(b"".join(filter(None, sketch)), np.uint64)
        self._reserve(self._size + added, len(bits) // max(int(embedded.sum()), 1))
        self._size += added
        self._unsaved += len(rows)
        if added < len(rows):  # a shelf in use must know which vectors its own transaction has
            self._columns["embedded"] = self._columns["embedded"].copy()
        if len(bits):
            self._sketches[:, where[embedded]] = bits.reshape(-1, len(self._sketches)).T
        coded = _coded(facet, self._facets), _coded(session, self._sessions)
        for column, values in zip(
            self._columns.values(), (numbers, item, length, traits, at, ended, *coded, embedded), strict=True
        ):
            column[where] = values

    def _reserve(self, size: int, words: int) -> None:
        room = len(self._columns["passage"])
        if size > room:
            room = size + size // 4
            self._columns = {name: _grown(column, room) for name, column in self._columns.items()}
        if (shape := (max(words, len(self._sketches)), room)) != self._sketches.shape:
            self._sketches = _grown(self._sketches, *shape)


def catalog_of(ctx: Context, corpus: Corpus, model: str) -> Catalog:
    def make() -> Catalog:
        # Tokens are for servers, which seldom start. The log's rows expire, and a snapshot would outlast them.
        database, caller, snapshot = ctx.runtime.database, ctx.caller, None
        is_kept = corpus is Corpus.MEMORIES and caller.holds_store and not ctx.runtime.is_copy
        if is_kept and isinstance(database, SqliteDatabase):
            snapshot = snapshots.named(database.snapshots, caller.agent)
        return Catalog(corpus, model, snapshot)

    return ctx.runtime.cached((corpus, ctx.caller.agent, ctx.caller.reads, model), make)


def _leads_to(known: dict[str, Version], now: dict[str, Version]) -> bool:
    """Whether nothing was deleted in between, so that reading what changed is enough."""
    return all(
        name in now and now[name].epoch == then.epoch and now[name].revision >= then.revision
        for name, then in known.items()
    )


def _grown(array: NDArray[Any], *shape: int) -> NDArray[Any]:
    """The new part takes no memory until it is written."""
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def _coded(values: Sequence[str], codes: dict[str, int]) -> list[int]:
    return [codes.setdefault(value, len(codes)) for value in values]
