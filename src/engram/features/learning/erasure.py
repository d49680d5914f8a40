"""What forgetting does to evidence, and to the habits that quote it."""

from engram.core.kinds import Status
from engram.core.memory_marks import is_habit
from engram.core.records import Memory
from engram.db import evidence, memories, turns
from engram.db.database import Connection, chunks, marks
from engram.db.evidence import Evidence, Stage
from engram.db.view import Where
from engram.language.shape import one_line
from engram.memories.erasure import Erasure, quoted_from_log, withdraws


@quoted_from_log
def _quotes(db: Connection, doomed: list[Memory]) -> list[tuple[str, str]]:
    support = evidence.supporting(db, [each.id for each in doomed])
    return [(each.turn, each.text) for each in support if any(_is_quoted(each, memory) for memory in doomed)]


@withdraws
def _withdraw_evidence(db: Connection, erasure: Erasure) -> list[Memory]:
    """Returns the habits that quote what is gone. The rest of their evidence may make them anew, in other words."""
    agent, now = erasure.agent, _texts(db, [each.id for each in erasure.turns])
    found = evidence.select(db, Where("e.namespace = ?", (agent,)))
    gone = [it for it in found if it.text not in now.get(it.turn, it.text) or erasure.is_echoed_by(it.text)]
    evidence.drop(db, gone)
    habits = memories.select(db, Where("m.namespace = ? AND m.text LIKE ?", (agent, "%“%”%"))) if gone else []
    habits = [each for each in habits if is_habit(each) and any(_is_quoted(it, each) for it in gone)]
    for habit in habits:
        if habit.status is not Status.OPEN:  # it was dropped or has a later version, and that still holds
            later, own = memories.latest_version(db, habit), _support(db, [habit])
            if later not in habits:
                evidence.change(db, own, memory=later.id)
            elif later.status is Status.ARCHIVED:
                evidence.drop(db, own)
    evidence.change(db, _support(db, habits), memory=None, stage=int(Stage.NEW))
    return habits


def _is_quoted(said: Evidence, memory: Memory) -> bool:
    return f"“{said.text}”" in memory.text


def _support(db: Connection, habits: list[Memory]) -> list[Evidence]:
    """With that of their earlier versions."""
    return evidence.supporting(db, [it.id for each in habits for it in (each, *memories.earlier_versions(db, each))])


def _texts(db: Connection, turn_ids: list[str]) -> dict[str, str]:
    found = (turns.select(db, Where(f"t.id IN {marks(some)}", tuple(some))) for some in chunks(turn_ids))
    return {each.id: one_line(each.text) for some in found for each in some}
