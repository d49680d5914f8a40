"""What lifts a memory besides relevance. Each boost is a small share of relevance, so it only settles close calls."""

from statistics import fmean

import numpy as np

from engram.domain.kinds import Kind, Layer
from engram.domain.records import Memory
from engram.domain.times import DAY, to_micros
from engram.models.encoder import Floats
from engram.runtime import Context

_USES_FOR_HALF = 5


def boosts(
    contenders: list[Memory], likeness: Floats, ctx: Context, period: tuple[int, int] | None
) -> list[dict[str, float]]:
    settings, now = ctx.settings.recall, to_micros(ctx.now)
    said = [to_micros(memory.observed_at) for memory in contenders]
    fresh = [0.5 ** (max(now - each, 0) / DAY / settings.half_life_days) for each in said]
    usual = fmean(fresh)
    # Of two memories that say much the same, the newer is likelier to hold.
    stalest = np.where(likeness >= settings.same_subject, fresh, np.array(fresh)[:, None]).min(axis=1).tolist()
    return [
        {
            "importance": settings.importance * memory.importance,
            "confidence": settings.confidence * memory.confidence,
            "recency": settings.recency * (max(freshness, usual) if _is_timeless(memory) else freshness),
            "newer": settings.newer * (freshness - rival),
            "use": settings.use * memory.uses / (memory.uses + _USES_FOR_HALF),
            **({"date": settings.date} if period and period[0] <= at < period[1] else {}),
        }
        for memory, at, freshness, rival in zip(contenders, said, fresh, stalest, strict=True)
    ]


def _is_timeless(memory: Memory) -> bool:
    """Rules do not fade, so age never puts one behind the field."""
    return memory.layer is Layer.INVARIANT or memory.kind in (Kind.FEEDBACK, Kind.SKILL)
