"""What forgetting does to summaries and evidence, and to the memories that were made of them."""

from collections.abc import Callable, Sequence

from engram.domain.capture import is_habit
from engram.domain.handoffs import SESSION, is_automatic
from engram.domain.kinds import Status
from engram.domain.records import Memory, Turn
from engram.store import evidence, memories, summaries, turns
from engram.store.database import Connection, chunks, marks
from engram.store.evidence import Stage
from engram.store.view import Where
from engram.text.shape import one_line
from engram.write.echoes import Claim, blanked


def withdraw(db: Connection, agent: str, claims: list[Claim], rewritten: list[Turn]) -> list[Memory]:
    """Drop the points that may hold the claims, and return the derived memories that must go too.

    Points outlive their turns, so their own words are searched as well. An LLM's may draw on any turn that it read.
    """
    changed, sessions = {turn.id for turn in rewritten}, {turn.session for turn in rewritten}

    def echoes(text: str) -> bool:
        return bool(blanked(text, lambda said: any(claim.is_echoed_by(said) for claim in claims))[1])

    doomed = {
        number: point
        for number, point in summaries.points(db, Where("namespace = ?", (agent,))).items()
        if point.turn in changed or (point.by_llm and point.session in sessions) or echoes(point.text)
    }
    summaries.drop_points(db, doomed)
    changed |= {point.turn for point in doomed.values()}
    sourced = [each for some in chunks(list(changed)) for each in memories.select(db, summaries.derived_from(some))]
    handoffs = memories.select(db, Where("m.namespace = ? AND m.kind = 'handoff'", (agent,)))
    derived = [each for each in sourced if is_automatic(each) or each.status is Status.ARCHIVED]
    derived += [each for each in handoffs if is_automatic(each) and echoes(each.text)]
    derived += _withdraw_evidence(db, agent, rewritten, echoes)
    for each in derived:
        if is_automatic(each) and each.status in (Status.OPEN, Status.STALE):
            summaries.reopen_handoff(db, agent, each.data[SESSION])
    return list({old.id: old for each in derived for old in (*memories.earlier_versions(db, each), each)}.values())


def _withdraw_evidence(
    db: Connection, agent: str, rewritten: list[Turn], echoes: Callable[[str], bool]
) -> list[Memory]:
    """Returns the habits that quote what is gone. The rest of their evidence may make them anew, in other words."""
    now = {each.id: one_line(each.text) for some in chunks(rewritten) for each in turns.select(db, _these(some))}
    found = evidence.select(db, Where("e.namespace = ?", (agent,)))
    gone = [each for each in found if each.text not in now.get(each.turn, each.text) or echoes(each.text)]
    evidence.drop(db, gone)
    habits = memories.select(db, Where("m.namespace = ? AND m.text LIKE ?", (agent, "%“%”%"))) if gone else []
    habits = [each for each in habits if is_habit(each) and any(f"“{it.text}”" in each.text for it in gone)]
    ids = [version.id for each in habits for version in (each, *memories.earlier_versions(db, each))]
    for habit in habits:
        if habit.status is not Status.OPEN:  # it was dropped or has a later version, and that still holds
            later = memories.latest_version(db, habit)
            own = evidence.supporting(db, [each.id for each in (habit, *memories.earlier_versions(db, habit))])
            if later not in habits:
                evidence.change(db, own, memory=later.id)
            elif later.status is Status.ARCHIVED:
                evidence.drop(db, own)
    evidence.change(db, evidence.supporting(db, ids), memory=None, stage=int(Stage.NEW))
    return habits


def _these(some: Sequence[Turn]) -> Where:
    return Where(f"t.id IN {marks(some)}", tuple(each.id for each in some))
