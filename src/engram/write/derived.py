"""What forgetting does to summaries, and to the memories that were made of them."""

from engram.domain.handoffs import SESSION, is_automatic
from engram.domain.kinds import Status
from engram.domain.records import Memory, Turn
from engram.store import memories, summaries
from engram.store.database import Connection, chunks
from engram.store.view import Where
from engram.write.echoes import Claim, blanked


def withdraw(db: Connection, agent: str, claims: list[Claim], rewritten: list[Turn]) -> list[Memory]:
    """Drop the points that may hold the claims, and return the derived memories that must go too.

    Points outlive their turns, so their own words are searched as well. An LLM's may draw on any turn that it read.
    """
    turns, sessions = {turn.id for turn in rewritten}, {turn.session for turn in rewritten}

    def echoes(text: str) -> bool:
        return bool(blanked(text, lambda said: any(claim.is_echoed_by(said) for claim in claims))[1])

    doomed = {
        number: point
        for number, point in summaries.points(db, Where("namespace = ?", (agent,))).items()
        if point.turn in turns or (point.by_llm and point.session in sessions) or echoes(point.text)
    }
    summaries.drop_points(db, doomed)
    turns |= {point.turn for point in doomed.values()}
    sourced = [each for some in chunks(list(turns)) for each in memories.select(db, summaries.derived_from(some))]
    handoffs = memories.select(db, Where("m.namespace = ? AND m.kind = 'handoff'", (agent,)))
    derived = [each for each in sourced if is_automatic(each) or each.status is Status.ARCHIVED]
    derived += [each for each in handoffs if is_automatic(each) and echoes(each.text)]
    for each in derived:
        if is_automatic(each) and each.status in (Status.OPEN, Status.STALE):
            summaries.reopen_handoff(db, agent, each.data[SESSION])
    return list({old.id: old for each in derived for old in (*memories.earlier_versions(db, each), each)}.values())
