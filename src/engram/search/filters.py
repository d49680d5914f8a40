"""Filters, checked once and then applied twice: in SQL for `list`, and for `recall` to the catalog in memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from engram.core.checks import required_text
from engram.core.errors import InvalidInput
from engram.core.fields import FILTERED
from engram.core.kinds import Audience, Domain, Kind, Layer, Origin, Scope, Status, Type
from engram.core.requests import Filters
from engram.core.times import through, to_micros
from engram.db.database import Connection, marks
from engram.db.view import GLOBAL, View, Where
from engram.runtime import Context
from engram.search.catalog import Mask, Shelf

_CURRENT = {Status.OPEN, Status.STALE, Status.RESOLVED}  # what `list` gives unless a status is named
_EVER = 2**62


@dataclass(frozen=True)
class Selection:
    values: dict[str, set[str]]
    """For each filtered column of few values, which it may hold. These are the facets that passages.py lists."""
    scope: Scope | None
    since: int
    before: int
    as_of: int | None
    status: Status | None = None
    """The one that was asked for."""
    texts: dict[str, str] = field(default_factory=dict)
    """For each filtered column of free text, its value. The catalog does not hold these, so the database is asked."""

    def narrowed(self, *, since: int = -_EVER, before: int = _EVER, kinds: set[str] | None = None) -> "Selection":
        values = {**self.values, "kind": self.values.get("kind", kinds) & kinds} if kinds else self.values
        return replace(self, values=values, since=max(self.since, since), before=min(self.before, before))

    def where(self, view: View) -> Where:
        where = self._with_texts(view)
        for column, values in self._columns(view).items():
            where = where.also(
                f"m.{column} IN {marks(values)}",
                *(map(int, values) if column == "personal" else sorted(map(str, values))),
            )
        if (self.since, self.before) != (-_EVER, _EVER):
            where = where.also("m.observed_at >= ? AND m.observed_at < ?", self.since, self.before)
        if self.as_of is not None:
            where = where.also("m.observed_at <= ? AND coalesce(m.superseded_at > ?, TRUE)", self.as_of, self.as_of)
        return self._by_until(view, where)

    def _with_texts(self, view: View) -> Where:
        where = view.memories()
        for column, text in self.texts.items():
            where = where.also(f'm."{column}" = ?', text)
        return where

    def _by_until(self, view: View, where: Where) -> Where:
        """A memory that its `until` has retired is served only to who asks for the resolved, or for the past."""
        if self.status is Status.RESOLVED:
            return where.also(f"(m.status = 'resolved' OR {view.is_lapsed})")
        if self.as_of is not None:
            return where
        return where.also(f"NOT {view.is_lapsed} AND (m.status <> 'resolved' OR m.until IS NULL)")

    def mask(self, db: Connection, view: View, shelf: Shelf) -> Mask:
        """Also lets superseded memories through, since they lead to their successors."""
        columns = self._columns(view)
        columns["status"] = columns["status"] | {Status.SUPERSEDED}
        mask = shelf.having(lambda facet: all(facet[column] in values for column, values in columns.items()))
        if (self.since, self.before) != (-_EVER, _EVER):
            mask &= shelf.during(self.since, self.before)
        if self.as_of is not None:
            mask &= (shelf.at <= self.as_of) & (shelf.ended > self.as_of)
        if self.texts:
            where = self._with_texts(view)
            mask &= np.isin(shelf.item, db.column(f"SELECT m.seq FROM memories m WHERE {where.sql}", where.parameters))
        return mask

    def _columns(self, view: View) -> dict[str, set[str]]:
        projects = {
            each for each in view.projects if self.scope is None or (each == GLOBAL) == (self.scope is Scope.GLOBAL)
        }
        return {**self.values, "project": projects}


def selection_of(ctx: Context, filters: Filters) -> Selection:
    values: dict[str, set[str]] = {"status": {*_CURRENT, *([Status.SUPERSEDED] if filters.as_of is not None else [])}}
    for column, choice in (("layer", Layer), ("status", Status), ("origin", Origin)):
        if (given := getattr(filters, column)) is not None:
            values[column] = {choice.parse(given)}
    status = None if filters.status is None else Status.parse(filters.status)
    if status is Status.RESOLVED:
        values["status"] = {*_CURRENT}
    if (kinds := _kinds(filters)) != set(Kind):
        values["kind"] = kinds
    if filters.namespace is not None:
        values["namespace"] = {filters.namespace} if ctx.caller.may_read(str(filters.namespace)) else set()
    if not isinstance(filters.personal, bool | None):
        raise InvalidInput(f"personal cannot be {filters.personal!r}. Use True or False.")
    if filters.personal is not None:
        values["personal"] = {str(int(filters.personal))}
    if Audience.parse(filters.audience) is Audience.GROUP:
        values["personal"] = values.get("personal", {"0"}) - {"1"}
    times = {
        name: to_micros(ctx.time(through(given) if name == "as_of" else given, name))
        for name in ("since", "before", "as_of")
        if (given := getattr(filters, name)) is not None
    }
    scope = None if filters.scope is None else Scope.parse(filters.scope)
    texts = {name: required_text(given, name) for name in FILTERED if (given := getattr(filters, name)) is not None}
    since, before = times.get("since", -_EVER), times.get("before", _EVER)
    return Selection(values, scope, since, before, times.get("as_of"), status, texts)


def _kinds(filters: Filters) -> set[str]:
    kinds = set(Kind) if filters.kind is None else {Kind.parse(filters.kind)}
    type_ = None if filters.type is None else Type.parse(filters.type)
    domain = None if filters.domain is None else Domain.parse(filters.domain)
    return {kind for kind in kinds if type_ in (None, kind.type) and domain in (None, kind.domain)}
