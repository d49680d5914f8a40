"""What is special about writing a correction: it is asked for its why, and a repeat of it counts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from engram.domain.corrections import ASKS_WHY, given_concerns, lacks_why
from engram.domain.kinds import Kind, Origin
from engram.domain.records import Memory, Remembered
from engram.recall.rules import CORRECTIONS
from engram.runtime import Context


def with_requests(result: Remembered, said: Memory) -> Remembered:
    """The result with a warning for what the stored memory still lacks. A conflict is to be settled first."""
    memory, warnings = result.memory, []
    if result.conflicts:
        return result
    if lacks_why(memory):
        how = "" if memory.trigger else ", and say when and how to apply it with `trigger`"
        warnings.append(f"{ASKS_WHY} Update {memory.id} with the user's reason as `why`{how}.")
    if not set(given_concerns(said.data)) <= set(given_concerns(memory.data)):
        warnings.append(f"Its concerns were left as they were. Update {memory.id} to change them.")
    return replace(result, warnings=[*result.warnings, *warnings])


def had_to_repeat(ctx: Context, statement: Memory, holder: Memory, restatements: Sequence[Memory] = ()) -> bool:
    """One turn can arrive twice, from the agent and from capture, and a command can be run twice. Neither counts."""
    is_correction = holder.kind in CORRECTIONS and Kind.FEEDBACK in (holder.kind, statement.kind)
    if not is_correction or statement.origin is not Origin.USER:
        return False
    pause = timedelta(seconds=ctx.settings.corrections.repeat_seconds)
    earlier = [holder, *(each for each in restatements if each.origin is Origin.USER)]
    return statement.observed_at >= holder.observed_at and not any(
        (statement.source and statement.source == each.source) or abs(statement.observed_at - each.observed_at) < pause
        for each in earlier
    )


def raised_importance(ctx: Context, holder: Memory) -> float:
    start = max(holder.importance, ctx.settings.write.rule_importance)
    return round(start + ctx.settings.corrections.raise_share * (1 - start), 4)
