"""Which memories a briefing may show, best first. Ranking reads only an index; bodies are fetched as they are used."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from engram.core.handoffs import worktree_of
from engram.core.kinds import Audience, Domain, Kind
from engram.core.records import Memory
from engram.core.skills import SHIPPED
from engram.core.times import DAY, to_micros
from engram.db import evidence, memories
from engram.db.database import Connection, marks
from engram.db.view import View, Where
from engram.runtime import Context
from engram.search.notes import Reading, with_notes

_TIMELESS = (Kind.IDENTITY, Kind.FEEDBACK, Kind.SKILL)
_GOAL_KEYS = ("goal", "goals", "project-goal", "project-goals")
_BY_IMPORTANCE = "m.importance DESC, m.observed_at DESC"
_NEWEST = "m.observed_at DESC, m.seq DESC"
_PAGE = 16
_MOST_HANDOFFS = 500
# What the user has had to say in many sessions goes before what they said once, however lately.
_PER_SESSION, _MOST_SESSIONS = 0.02, 10
TASK_HITS = 5  # how many memories a task pulls in
_RECENCY_BONUS = 0.1  # what being new adds to importance when choosing what to list
_RECENCY_HALF_LIFE_DAYS = 30
_PROJECT_BONUS = 0.05  # the same for belonging to this project


class _Row(NamedTuple):
    seq: int
    importance: float
    observed_at: int


@dataclass
class Candidates:
    ctx: Context
    db: Connection
    view: View
    domain: Domain | None
    audience: Audience
    most: int
    """More than this many cannot fit in one section."""
    loaded: Collection[int] = ()
    """Row numbers of the memories that the reader has from its own files."""
    _taken: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        """The skills that ship with Engram say nothing of this user, and their triggers bring them up."""
        shipped = self.view.any_memory().also("m.source IS NOT NULL AND substr(m.source, 1, 400) = ?", SHIPPED)
        rows = self.db.rows(f"SELECT m.seq FROM memories m WHERE {shipped.sql}", shipped.parameters)
        self.loaded = [*self.loaded, *(number for (number,) in rows)]
        self._sessions = evidence.sessions_by_row(self.db, self.ctx.caller.agent)

    def count(self) -> int:
        visible = self.view.memories().also(f"NOT {memories.is_shadowed(self.db, self.view)}")
        return memories.count(self.db, self._of_domain(self._showable(visible)))

    def showable(self) -> Where:
        return self._of_domain(self._showable(self.view.unshadowed()))

    def take(self, found: Collection[Memory]) -> list[Memory]:
        """Those that may be shown and that no section has yet. `ranked` passes over them from now on."""
        if not (ids := [memory.id for memory in found if memory.id not in self._taken]):
            return []
        notes = {memory.id: memory.notes for memory in self._load(memories.with_ids(ids)).values()}
        self._taken.update(notes)
        return list({each.id: replace(each, notes=notes[each.id]) for each in found if each.id in notes}.values())

    def best_of(self, few: Where, kinds: Collection[Kind], most: int) -> list[Memory]:
        """Takes the best of a small set."""
        kinds = self._in_domain(kinds)
        rule = self._showable(Where(f"m.kind IN {marks(kinds)}", tuple(kinds)))
        where = few.tested(rule.also(f"m.id NOT IN {marks([*self._taken, ''])}", *self._taken, ""))
        sql = f"SELECT m.seq FROM memories m WHERE {where.sql} ORDER BY {_BY_IMPORTANCE} LIMIT ?"
        order = self.db.column(sql, [*where.parameters, most])
        loaded = self._load(Where(f"m.seq IN {marks(order)}", tuple(order)))
        self._taken.update(memory.id for memory in loaded.values())
        return [loaded[seq] for seq in order if seq in loaded]

    def invariants(self) -> list[Memory]:
        where = self.view.any_memory().also("m.layer = 'invariant'")
        # In any other order, the planner reads the whole namespace instead of the invariants' own index.
        found = memories.select(self.db, self._showable(where), "m.namespace, m.observed_at")
        found.sort(key=lambda memory: (memory.importance, memory.observed_at), reverse=True)
        invariants, others = self.take(found[: self.most]), list(self.ranked(Kind.IDENTITY))
        self._taken.update(memory.id for memory in others)
        return invariants + others

    def goals(self) -> list[Memory]:
        """Tasks of the long layer, and memories whose key starts with the word "goal"."""
        visible = self._showable(self.view.memories())
        found = memories.select(self.db, visible.also("m.kind = 'task' AND m.layer = 'long'"), _BY_IMPORTANCE, _PAGE)
        for key in _GOAL_KEYS:
            # "." follows "-", so this range holds the key itself and those that go on with a hyphen.
            keyed = visible.also(f"{memories.LATEST} AND m.key >= ? AND m.key < ?", key, f"{key}.")
            found += memories.select(self.db, keyed, "m.key", _PAGE)
        return self.take(sorted(found, key=lambda memory: (memory.importance, memory.observed_at), reverse=True))

    def handoffs(self) -> list[Memory]:
        """Those that wait: this worktree's, this project's, then the global ones, each newest first."""
        where = self.view.any_memory().also("m.kind = 'handoff'").tested(self._showable(self.view.unshadowed()))
        found = memories.select(
            self.db, where, f"m.project DESC, {memories.newest_first(self.ctx.now)}", _MOST_HANDOFFS
        )
        return self.take(sorted(found, key=lambda memory: worktree_of(memory) != self.ctx.caller.worktree))

    def ranked(self, *kinds: Kind, only: str = "1 = 1") -> Iterator[Memory]:
        scored = [
            (self._score(row, kind, project), row.observed_at, -row.seq)
            for kind, namespace, project in product(self._in_domain(kinds), self.view.versions, self.view.projects)
            for row in self._best_rows(kind, namespace, project, only)
        ]
        # Equals keep the order they were written in, which for an import is the file's.
        order = [-seq for *_, seq in sorted(scored, reverse=True)]
        for start in range(0, len(order), _PAGE):
            page = order[start : start + _PAGE]
            loaded = self._load(Where(f"m.seq IN {marks(page)}", tuple(page)))
            yield from (loaded[seq] for seq in page if seq in loaded and loaded[seq].id not in self._taken)

    def _best_rows(self, kind: Kind, namespace: str, project: str, only: str) -> list[_Row]:
        """The most important, and the newest of those that recency could lift above them."""
        where = self._showable(Where("m.namespace = ? AND m.kind = ? AND m.project = ?", (namespace, kind, project)))
        rows = self._rows(where := where.also(only), _BY_IMPORTANCE)
        if len(rows) < self.most:
            return rows
        least = rows[-1].importance
        reach = least - _RECENCY_BONUS
        return rows + self._rows(where.also("m.importance < ? AND m.importance > ?", least, reach), _NEWEST)

    def _rows(self, where: Where, order: str) -> list[_Row]:
        sql = f"SELECT m.seq, m.importance, m.observed_at FROM memories m WHERE {where.sql} ORDER BY {order} LIMIT ?"
        return [_Row(*row) for row in self.db.rows(sql, [*where.parameters, self.most])]

    def _score(self, row: _Row, kind: Kind, project: str) -> float:
        days = 0 if kind in _TIMELESS else max(to_micros(self.ctx.now) - row.observed_at, 0) / DAY
        freshness: float = 0.5 ** (days / _RECENCY_HALF_LIFE_DAYS)
        said = _PER_SESSION * min(self._sessions.get(row.seq, 0), _MOST_SESSIONS)
        return row.importance + said + _RECENCY_BONUS * freshness + (_PROJECT_BONUS if project else 0)

    def _load(self, which: Where) -> dict[int, Memory]:
        where = which.tested(self._showable(self.view.unshadowed()))
        found = {seq: memory for seq, memory in memories.numbered(self.db, where).items() if self._wanted(memory.kind)}
        reading = Reading(self.ctx, self.db, self.view, self.audience, is_briefing=True)
        return dict(zip(found, with_notes(reading, list(found.values())), strict=True))

    def _showable(self, where: Where) -> Where:
        where = where.also(f"{memories.LIVE} AND NOT {self.view.is_lapsed} AND m.origin <> 'untrusted'")
        if self.loaded:
            where = where.also(f"m.seq NOT IN ({', '.join(map(str, self.loaded))})")
        return where.also("m.personal = 0") if self.audience == Audience.GROUP else where

    def _of_domain(self, where: Where) -> Where:
        kinds = self._in_domain(list(Kind))
        return where.also(f"m.kind IN {marks(kinds)}", *kinds)

    def _in_domain(self, kinds: Collection[Kind]) -> list[Kind]:
        return [kind for kind in kinds if self._wanted(kind)]

    def _wanted(self, kind: Kind) -> bool:
        return self.domain in (None, kind.domain)
