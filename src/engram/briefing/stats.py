"""The operation `stats`. Looking counts as no use of any memory."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from itertools import pairwise

from engram.briefing.boot import boot
from engram.curate.llm_spend import llm_spend
from engram.domain.checks import checked_count
from engram.domain.errors import InvalidInput
from engram.domain.kinds import Audience, Status
from engram.domain.stats import Day, Stats
from engram.domain.times import to_micros
from engram.features.learning.live import repeats_by_week
from engram.recall.rules import repeated
from engram.runtime import Context
from engram.store import memories, tallies
from engram.store.database import Connection
from engram.store.view import View

_MOST_DAYS = 3660
_LISTED = 5


def stats(ctx: Context, days: int) -> Stats:
    if not 0 < checked_count(days, "days") <= _MOST_DAYS:
        raise InvalidInput(f"days cannot be {days}. Use a number from 1 to {_MOST_DAYS}.")
    budget = ctx.settings.hooks.briefing_tokens
    briefing = boot(ctx, None, None, budget, Audience.PRIVATE, [], preview=True)
    spend = llm_spend(ctx, days)
    ctx.runtime.uses.flush()
    with ctx.read() as (db, view):
        groups = tallies.groups(db, view)
        live = [each for each in groups if each.status in (Status.OPEN, Status.STALE)]
        total, used = sum(each.size for each in live), sum(each.used for each in live)
        corrections = repeated(db, view)
        return Stats(
            memories=total,
            by_kind=_summed([(each.kind, each.size) for each in live]),
            by_layer=_summed([(each.layer, each.size) for each in live]),
            by_status=_summed([(each.status, each.size) for each in groups]),
            turns=tallies.turns(db, view),
            briefing_tokens=briefing.tokens,
            briefing_budget=budget,
            briefing_omitted=briefing.omitted,
            used=used,
            never_used=total - used,
            most_used=memories.select(db, tallies.live(view).also("m.uses > 0"), "m.uses DESC, m.seq", _LISTED),
            longest_unused=memories.select(db, tallies.live(view).also("m.used_at IS NULL"), "m.observed_at", _LISTED),
            repeats=sum(each.times for each in corrections),
            most_repeated=corrections[:_LISTED],
            weeks=repeats_by_week(ctx, db, view, (ctx.now - timedelta(days=days - 1)).astimezone(ctx.zone).date()),
            days=_series(ctx, db, view, days, total),
            spend=spend,
        )


def _summed(sizes: list[tuple[str, int]]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for name, size in sorted(sizes):
        counts[name] += size
    return dict(counts.most_common())


def _series(ctx: Context, db: Connection, view: View, days: int, total: int) -> list[Day]:
    today = ctx.now.astimezone(ctx.zone).date()
    dates = [today - timedelta(days=back) for back in range(days - 1, -2, -1)]
    starts = [_start(ctx, each) for each in dates]
    said, logged = tallies.said_since(db, view, starts[0]), tallies.logged_since(db, view, starts[0])
    total -= sum(said.values())
    series = []
    for day, (start, end) in zip(dates, pairwise(starts), strict=False):
        slots = range(start // tallies.SLOT, end // tallies.SLOT)
        added = sum(said[slot] for slot in slots if slot in said)
        turns = sum(logged[slot] for slot in slots if slot in logged)
        total += added
        series.append(Day(day=day.isoformat(), added=added, total=total, turns=turns))
    return series


def _start(ctx: Context, day: date) -> int:
    return to_micros(datetime.combine(day, time(), ctx.zone))
