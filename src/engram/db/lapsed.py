"""Memories whose `until` has come true by the clock or by another memory, though their rows do not say so yet."""

from datetime import datetime, tzinfo

from engram.db import journal
from engram.db.database import Connection
from engram.db.view import View
from engram.language.conditions import Awaits, Condition, stored_condition

RETIRED = "retired"
"""The journal's word for it. Undoing that entry keeps the memory for good."""
# With no more conditions than its own, the planner keeps to the small index of these.
ENDING = (
    "SELECT id, seq, namespace, project, until FROM memories WHERE until IS NOT NULL AND status IN ('open', 'stale')"
)
_LATEST_VERSION = "SELECT m.status, m.superseded_by, m.until FROM memories m WHERE {} AND m.id = ?"


def lapsed(db: Connection, view: View, now: datetime, zone: tzinfo) -> dict[str, int]:
    """Their row numbers, by id."""
    rows = db.rows(ENDING)
    return {
        id_: number
        for id_, number, namespace, project, until in rows
        if view.sees(namespace, project)
        and holds(db, view, until, now, zone)
        and not journal.was_undone(db, RETIRED, [id_])
    }


def holds(db: Connection, view: View, until: str | None, now: datetime, zone: tzinfo) -> bool:
    """A memory that is waited for counts as resolved once its own `until` holds."""
    seen = set()
    while until and until not in seen:
        seen.add(until)
        condition = stored_condition(until)
        if condition.awaits is not Awaits.MEMORY:
            return condition.awaits is Awaits.DATE and condition.ends_at(zone) <= now
        status, until = _awaited(db, view, condition)
        if status == "resolved":
            return True
    return False


def _awaited(db: Connection, view: View, condition: Condition) -> tuple[str | None, str | None]:
    """The status and `until` of its latest version."""
    visible, id_ = view.any_memory(), condition.subject
    while rows := db.rows(_LATEST_VERSION.format(visible.sql), [*visible.parameters, id_]):
        status, id_, until = rows[0]
        if not id_:
            return status, until
    return None, None
