"""What forgetting does to summaries, and to the memories that were made of them."""

from engram.core.handoffs import SESSION, is_automatic
from engram.core.kinds import Status
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection, chunks
from engram.db.view import Where
from engram.features.summaries import rows
from engram.memories.erasure import Erasure, withdraws


@withdraws
def _withdraw_points(db: Connection, erasure: Erasure) -> list[Memory]:
    """Points outlive their turns, so their own words are searched too. An LLM's may draw on any turn that it read."""
    agent = erasure.agent
    changed, sessions = {turn.id for turn in erasure.turns}, {turn.session for turn in erasure.turns}
    doomed = {
        number: point
        for number, point in rows.points(db, Where("namespace = ?", (agent,))).items()
        if point.turn in changed or (point.by_llm and point.session in sessions) or erasure.is_echoed_by(point.text)
    }
    rows.drop_points(db, doomed)
    changed |= {point.turn for point in doomed.values()}
    sourced = [each for some in chunks(list(changed)) for each in memories.select(db, rows.derived_from(some))]
    handoffs = memories.select(db, Where("m.namespace = ? AND m.kind = 'handoff'", (agent,)))
    derived = [each for each in sourced if is_automatic(each) or each.status is Status.ARCHIVED]
    derived += [each for each in handoffs if is_automatic(each) and erasure.is_echoed_by(each.text)]
    for each in derived:
        if is_automatic(each) and each.status in (Status.OPEN, Status.STALE):
            rows.reopen_handoff(db, agent, each.data[SESSION])
    return derived
