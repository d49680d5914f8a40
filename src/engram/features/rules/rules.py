"""The corrections and decisions that hold here, with what each concerns and how often it was repeated."""

import json
from collections.abc import Collection
from typing import NamedTuple

from engram.core.corrections import Repeated, given_concerns
from engram.core.kinds import Kind
from engram.core.records import CONCERNS, GUARDS, Memory
from engram.db import memories, repeats
from engram.db.database import Connection, Row, chunks, marks
from engram.db.view import View, Where
from engram.features.importing.rows import FROM_A_FILE
from engram.language.rules.concerns import Concerns, concerns_of
from engram.language.rules.demands import Demands, demands_of

_SELECT = (
    f'SELECT NOT {FROM_A_FILE}, m.importance, m.seq, m.id, m.key, substr(m.text, 1, 4000), m."trigger", m.data'
    " FROM memories m"
)
_HAS_CONCERNS = """m.data LIKE '%"concerns"%'"""
_MOST_RULES = 2000  # by importance, that are compared with a call, a plan or a diff


class Rule(NamedTuple):
    id: str
    key: str
    body: str
    trigger: str | None
    given: tuple[str, ...]
    is_from_file: bool = False

    @property
    def text(self) -> str:
        return f"{self.trigger}\n{self.body}" if self.trigger else self.body

    @property
    def concerns(self) -> Concerns:
        return concerns_of(self.text, self.given)

    @property
    def demands(self) -> Demands:
        return demands_of(self.body, self.trigger, self.given)


def rules_of(db: Connection, view: View, kinds: Collection[Kind]) -> list[Rule]:
    """Those of these kinds, and any memory that was given concerns; by importance, with imported ones last."""
    rows = {}
    for which in (Where(f"m.kind IN {marks(kinds)}", tuple(kinds)), Where(_HAS_CONCERNS)):
        where = holding(view).also(which.sql, *which.parameters)
        sql = f"{_SELECT} WHERE {where.sql} ORDER BY {FROM_A_FILE}, m.importance DESC, m.observed_at DESC LIMIT ?"
        rows.update({row[2]: tuple(row) for row in db.rows(sql, [*where.parameters, _MOST_RULES])})
    return [_rule(row) for row in sorted(rows.values(), reverse=True)]


def guards_of(db: Connection, view: View) -> list[Rule]:
    """All of them, also those whose key a project has taken: an import could hide a guard that way."""
    where = _trusted(view, view.memories()).also(f"{_HAS_CONCERNS} AND m.data LIKE ?", f'%"{GUARDS}"%')
    rows = db.rows(f"{_SELECT} WHERE {where.sql} ORDER BY m.importance DESC", where.parameters)
    return [_rule(row) for row in rows if json.loads(row[-1]).get(GUARDS) == CONCERNS]


def repeated(db: Connection, view: View) -> list[Repeated]:
    """The most often repeated first."""
    times = repeats.counts(db, view)
    held = [each for some in chunks(list(times)) for each in _held(db, view, some)]
    return sorted((Repeated(memory=each, times=times[each.id]) for each in held), key=lambda each: -each.times)


def holding(view: View) -> Where:
    return _trusted(view, view.unshadowed())


def _trusted(view: View, where: Where) -> Where:
    return where.also(f"{memories.LIVE} AND NOT {view.is_lapsed} AND m.origin <> 'untrusted'")


def _held(db: Connection, view: View, ids: Collection[str]) -> list[Memory]:
    held = memories.numbers_among(db, holding(view), ids)
    return memories.select(db, memories.with_ids(held)) if held else []


def _rule(row: Row) -> Rule:
    is_own, _, _, id_, key, text, trigger, data = row
    return Rule(id_, key, text, trigger, () if data == "{}" else given_concerns(json.loads(data)), not is_own)
