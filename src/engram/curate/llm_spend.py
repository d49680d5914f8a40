"""The operations that show what the LLM has cost, and try it."""

from dataclasses import replace
from datetime import timedelta

from engram.domain.checks import checked_count
from engram.domain.errors import LlmError
from engram.domain.spend import Spend
from engram.models.llm import choice, record
from engram.runtime import Context
from engram.store import spending

_MOST_DAYS = 3660


def llm_spend(ctx: Context, days: int) -> Spend:
    """A token sees its own agent's usage, and the totals that count against the cap."""
    settings, now = ctx.settings.llm, ctx.llm.now if ctx.llm else ctx.now
    first = now - timedelta(days=min(checked_count(days, "days"), _MOST_DAYS) - 1)
    with ctx.runtime.database.read() as db:
        calls, tokens = spending.total(db, spending.day_of(now))
        problem, paused_until = spending.trouble(db, now) if settings.provider else (None, None)
        usage = spending.since(db, spending.day_of(first), None if ctx.caller.holds_store else ctx.caller.agent)
    return Spend(
        provider=settings.provider,
        model=settings.model,
        calls_today=calls,
        tokens_today=tokens,
        daily_calls=settings.daily_calls,
        daily_tokens=settings.daily_tokens,
        problem=problem,
        paused_until=paused_until,
        usage=usage,
    )


def try_llm(ctx: Context) -> None:
    """One small call, even during a pause, which it ends if it works."""
    ctx.caller.require_store("Trying the LLM")
    if not ctx.llm:
        raise LlmError("No LLM is set. Set llm.provider and llm.model in the settings.")
    replace(ctx.llm, despite_pause=True).ask("test", "Answer yes.", {"ready": "?"}, record(ready=choice("yes")))
