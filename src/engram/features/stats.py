"""The operations `stats`, `overview`, `llm_spend` and `try_llm`. Looking counts as no use of any memory."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from typing import NamedTuple

from engram.core.checks import checked_count
from engram.core.corrections import Repeated
from engram.core.errors import InvalidInput, LlmError
from engram.core.kinds import Kind, Layer, Status
from engram.core.records import Briefing, Memory
from engram.core.skills import SHIPPED
from engram.core.times import from_micros, to_micros
from engram.db import memories
from engram.db.database import Connection, Row
from engram.db.view import View, Where
from engram.features.briefing.boot import boot
from engram.features.learning.live import Week, repeats_by_week
from engram.features.rules.rules import holding, repeated
from engram.llm import meter
from engram.llm.headless import model_and_terms
from engram.llm.meter import Spend
from engram.llm.model import choice, record
from engram.runtime import Context, operation

_MOST_DAYS = 3660
_LISTED = 5
_WEEKS = 8
_RULES = (Kind.FEEDBACK, Kind.PREFERENCE, Kind.IDENTITY, Kind.PERSON)
_SLOT = 15 * 60 * 1_000_000  # a quarter of an hour: every time zone's days begin on one


@dataclass(frozen=True, kw_only=True)
class Day:
    """One day of the series, in the user's time zone."""

    day: str
    """Such as "2026-03-01"."""
    added: int
    """Of the memories that are live now, those that were first said on this day."""
    total: int
    """Those that had been said by its end."""
    turns: int
    """What the log gained."""


@dataclass(frozen=True, kw_only=True)
class Stats:
    """About this project's memories and the global ones. Live ones are open or stale."""

    memories: int
    """The live ones, which every count but `by_status` is about. A global one that the project overrides is not."""
    by_kind: dict[str, int]
    """The largest first."""
    by_layer: dict[str, int]
    by_status: dict[str, int]
    turns: int
    briefing_tokens: int
    briefing_budget: int
    briefing_omitted: int
    used: int
    """Recalled, brought up at a prompt or given in full in a briefing, at least once."""
    never_used: int
    most_used: list[Memory]
    longest_unused: list[Memory]
    """The oldest of those that were never used."""
    repeats: int
    """How often the user had to repeat a correction, in all."""
    most_repeated: list[Repeated]
    weeks: list[Week] = field(default_factory=list)
    """Sessions in which the user asked for what memory held already, by week, oldest first."""
    days: list[Day]
    """Oldest first, up to today, with no gaps."""
    spend: Spend


@dataclass(frozen=True, kw_only=True)
class Overview:
    """What agents know here, and whether that works."""

    briefing: Briefing
    rules: list[Memory]
    """Those of the briefing's memories that say how to work, or who the user is."""
    lately: list[Memory]
    """The newest first."""
    weeks: list[Week]
    sessions: list[int]
    """How many were logged in each of those weeks."""
    heard_at: datetime | None
    """When the latest turn was logged."""
    told_at: datetime | None
    """When an agent was last given one of the rules."""


class _Group(NamedTuple):
    kind: str
    layer: str
    status: str
    size: int


@operation(reads=True)
def stats(ctx: Context, *, days: int = 30) -> Stats:
    """Size, the briefing's tokens, what is used and what never is; growth and LLM spend over `days`."""
    if not 0 < checked_count(days, "days") <= _MOST_DAYS:
        raise InvalidInput(f"days cannot be {days}. Use a number from 1 to {_MOST_DAYS}.")
    budget = ctx.settings.hooks.briefing_tokens
    briefing = boot(ctx, budget=budget, preview=True)
    spend = llm_spend(ctx, days=days)
    ctx.runtime.uses.flush()
    with ctx.read() as (db, view):
        seen = view.memories().also(f"NOT {memories.is_shadowed(db, view)}")
        live, log = seen.also(f"{memories.LIVE} AND NOT {view.is_lapsed}"), view.turns()
        every = _groups(db, view, seen)
        in_use = [each for each in every if each.status in (Status.OPEN, Status.STALE)]
        total, used = sum(each.size for each in in_use), memories.count(db, Where("m.used_at IS NOT NULL").tested(live))
        recalled, unused = Where("m.uses > 0").tested(live), live.also("m.used_at IS NULL")
        corrections = repeated(db, view)
        return Stats(
            memories=total,
            by_kind=_summed([(each.kind, each.size) for each in in_use]),
            by_layer=_summed([(each.layer, each.size) for each in in_use]),
            by_status=_summed([(each.status, each.size) for each in every]),
            turns=db.value(f"SELECT count(*) FROM turns t WHERE {log.sql}", log.parameters),
            briefing_tokens=briefing.tokens,
            briefing_budget=budget,
            briefing_omitted=briefing.omitted,
            used=used,
            never_used=total - used,
            most_used=memories.select(db, recalled, "m.uses DESC, m.seq", _LISTED) if used else [],
            longest_unused=memories.select(db, unused, "m.observed_at", min(_LISTED, total - used)),
            repeats=sum(each.times for each in corrections),
            most_repeated=corrections[:_LISTED],
            weeks=repeats_by_week(ctx, db, view, (ctx.now - timedelta(days=days - 1)).astimezone(ctx.zone).date()),
            days=_series(ctx, db, live, log, days, total),
            spend=spend,
        )


@operation(reads=True)
def overview(ctx: Context) -> Overview:
    """The briefing's rules, what was learned lately, and the repeats of the last weeks."""
    briefing = boot(ctx, budget=ctx.settings.hooks.briefing_tokens, preview=True)
    ctx.runtime.uses.flush()
    with ctx.read() as (db, view):
        shown = memories.select(db, memories.with_ids(briefing.shown)) if briefing.shown else []
        rules = [each for each in shown if each.kind in _RULES or each.layer is Layer.INVARIANT]
        learned = holding(view).also("m.kind <> 'handoff' AND coalesce(m.source, '') <> ?", SHIPPED)
        weeks = repeats_by_week(ctx, db, view, (ctx.now - timedelta(weeks=_WEEKS - 1)).astimezone(ctx.zone).date())
        mondays = [to_micros(datetime.fromisoformat(each.monday).replace(tzinfo=ctx.zone)) for each in weeks]
        here = "FROM session_progress WHERE namespace = ? AND project = ?"
        ends = db.column(f"SELECT last_at {here} AND last_at >= ?", [view.agent, view.project, mondays[0]])
        sessions = Counter(bisect_right(mondays, each) - 1 for each in ends)
        heard = db.value(f"SELECT max(last_at) {here}", [view.agent, view.project])
        return Overview(
            briefing=briefing,
            rules=sorted(rules, key=lambda each: briefing.shown.index(each.id)),
            lately=memories.select(db, learned, "m.observed_at DESC, m.seq DESC", _LISTED),
            weeks=weeks,
            sessions=[sessions[week] for week in range(len(weeks))],
            heard_at=None if heard is None else from_micros(heard),
            told_at=max((each.used_at for each in rules if each.used_at), default=None),
        )


def _groups(db: Connection, view: View, seen: Where) -> list[_Group]:
    """Sorting every row is slow, so the open ones of the long layer are counted as what is left of each kind."""
    status = f"CASE WHEN {view.is_lapsed} THEN 'resolved' ELSE m.status END"
    unusual = f"{seen.sql} AND (m.layer <> 'long' OR {status} <> 'open')"
    sql = f"SELECT m.kind, m.layer, {status}, count(*) FROM memories m WHERE {unusual} GROUP BY 1, 2, 3"
    groups = [_Group(*row) for row in db.rows(sql, seen.parameters)]
    for kind, size in db.rows(f"SELECT m.kind, count(*) FROM memories m WHERE {seen.sql} GROUP BY 1", seen.parameters):
        if left := size - sum(each.size for each in groups if each.kind == kind):
            groups.append(_Group(kind, "long", "open", left))
    return groups


def _summed(sizes: list[tuple[str, int]]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for name, size in sorted(sizes):
        counts[name] += size
    return dict(counts.most_common())


def _series(ctx: Context, db: Connection, live: Where, log: Where, days: int, total: int) -> list[Day]:
    today = ctx.now.astimezone(ctx.zone).date()
    dates = [today - timedelta(days=back) for back in range(days - 1, -2, -1)]
    starts = [to_micros(datetime.combine(each, time(), ctx.zone)) for each in dates]
    # The sum keeps the planner off the index of dates, from which it would have to look up every row.
    said = Counter(_by_slot(db, "memories m", "(m.observed_at + 0)", live, starts[0]))
    for latest, first in _reworded(db, live.also("m.observed_at >= ?", starts[0])):
        said[latest // _SLOT] -= 1
        said[min(first, latest) // _SLOT] += first >= starts[0]
    logged = _by_slot(db, "turns t", "t.at", log, starts[0])
    total -= sum(said.values())
    series = []
    for day, added, turns in zip(dates, _by_day(said, starts), _by_day(logged, starts), strict=False):
        total += added
        series.append(Day(day=day.isoformat(), added=added, total=total, turns=turns))
    return series


def _by_day(slots: dict[int, int], starts: list[int]) -> list[int]:
    days = Counter[int]()
    for slot, count in slots.items():
        days[bisect_right(starts, slot * _SLOT)] += count
    return [days[day] for day in range(1, len(starts))]


def _reworded(db: Connection, where: Where) -> list[Row]:
    """For each memory with earlier versions, when it was said and when the first of those was."""
    direct = Where("m.id = p.superseded_by AND p.superseded_by IS NOT NULL").tested(where)
    return db.rows(
        "WITH RECURSIVE earlier (head, latest, id, said) AS ("
        f" SELECT m.id, m.observed_at, p.id, p.observed_at FROM memories p CROSS JOIN memories m WHERE {direct.sql}"
        " UNION SELECT e.head, e.latest, p.id, p.observed_at FROM earlier e JOIN memories p ON p.superseded_by = e.id"
        ") SELECT max(latest), min(said) FROM earlier GROUP BY head",
        direct.parameters,
    )


def _by_slot(db: Connection, table: str, column: str, where: Where, start: int) -> dict[int, int]:
    sql = f"SELECT {column} / {_SLOT}, count(*) FROM {table} WHERE {where.sql} AND {column} >= ? GROUP BY 1"
    return dict(db.rows(sql, [*where.parameters, start]))


@operation(reads=True)
def llm_spend(ctx: Context, *, days: int = 7) -> Spend:
    """What the optional LLM has cost, by day and purpose, and how much of today's cap is used.

    A token sees its own agent's usage, and the totals that count against the cap.
    """
    settings, now = ctx.settings.llm, ctx.llm.now if ctx.llm else ctx.now
    first = now - timedelta(days=min(checked_count(days, "days"), _MOST_DAYS) - 1)
    with ctx.runtime.database.read() as db:
        calls, tokens = meter.total(db, meter.day_of(now))
        problem, paused_until = meter.trouble(db, now) if settings.provider else (None, None)
        usage = meter.since(db, meter.day_of(first), None if ctx.caller.holds_store else ctx.caller.agent)
    model, terms = model_and_terms(settings)
    return Spend(
        provider=settings.provider,
        model=model,
        terms=terms,
        calls_today=calls,
        tokens_today=tokens,
        daily_calls=settings.daily_calls,
        daily_tokens=settings.daily_tokens,
        problem=problem,
        paused_until=paused_until,
        usage=usage,
    )


@operation()
def try_llm(ctx: Context) -> None:
    """Make one small call, or raise `LlmError`. If it works, a pause ends."""
    ctx.caller.require_store("Trying the LLM")
    if not ctx.llm:
        raise LlmError("No LLM is set. Set llm.provider and llm.model in the settings.")
    replace(ctx.llm, despite_pause=True).ask("test", "Answer yes.", {"ready": "?"}, record(ready=choice("yes")))
