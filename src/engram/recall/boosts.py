"""What lifts a memory besides relevance. Each boost is a small share of relevance, so it only settles close calls."""

from itertools import compress
from statistics import fmean

import numpy as np

from engram.domain.kinds import Kind, Layer
from engram.domain.records import Memory
from engram.domain.sources import is_from_file, is_own_word, is_undated
from engram.domain.times import DAY, to_micros
from engram.models.encoder import Floats
from engram.runtime import Context

_USES_FOR_HALF = 5
_OWN_WORD = 0.15


def boosts(
    contenders: list[Memory], likeness: Floats, ctx: Context, period: tuple[int, int] | None
) -> list[dict[str, float]]:
    settings, now = ctx.settings.recall, to_micros(ctx.now)
    said = [to_micros(memory.observed_at) for memory in contenders]
    fresh = [0.5 ** (max(now - each, 0) / DAY / settings.half_life_days) for each in said]
    # An import's date says nothing of when its words were written, so it is never newer than the user's own.
    own = [is_own_word(memory) for memory in contenders]
    oldest_own = min(compress(fresh, own), default=1)
    fresh = [min(each, oldest_own) if is_undated(it) else each for each, it in zip(fresh, contenders, strict=True)]
    usual = fmean(fresh)
    # Of two memories that say much the same, the newer is likelier to hold.
    stalest = np.where(likeness >= settings.same_subject, fresh, np.array(fresh)[:, None]).min(axis=1).tolist()
    has_imports = any(map(is_from_file, contenders))
    return [
        {
            "importance": settings.importance * memory.importance,
            "confidence": settings.confidence * memory.confidence,
            "recency": settings.recency * (max(freshness, usual) if _is_timeless(memory) else freshness),
            "newer": settings.newer * (freshness - rival),
            "use": settings.use * memory.uses / (memory.uses + _USES_FOR_HALF),
            **({"date": settings.date} if period and period[0] <= at < period[1] else {}),
            **({"own word": _OWN_WORD} if is_own and has_imports else {}),
        }
        for memory, at, freshness, rival, is_own in zip(contenders, said, fresh, stalest, own, strict=True)
    ]


def _is_timeless(memory: Memory) -> bool:
    """Rules do not fade, so age never puts one behind the field."""
    return memory.layer is Layer.INVARIANT or memory.kind in (Kind.FEEDBACK, Kind.SKILL)
