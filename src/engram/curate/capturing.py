"""The job that opens the gate."""

from engram.curate.gate import open_gate
from engram.curate.llm_distiller import chosen_distiller
from engram.domain.curation import Work
from engram.runtime import Context

_TURNS_AT_ONCE = 240


def run(ctx: Context) -> Work:
    done = open_gate(ctx, chosen_distiller(ctx), limit=_TURNS_AT_ONCE)
    counts = {"turns read": done.turns, "memories kept": len(done.kept), "sent to the inbox": len(done.doubtful)}
    dropped = {f"dropped ({reason})": count for reason, count in done.dropped.items()}
    return Work(counts | dropped, more=done.turns > 0 and done.waiting > 0)
