"""The rows that say what each checkout's last check found."""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from engram.core.anchors import AnchorSort, AnchorState, Mark
from engram.db.database import Connection, marks
from engram.features.jobs import rows as jobs_rows

_LAST_CHECKED = "verify: "
_KEPT_DAYS = 14


def of(db: Connection, agent: str, checkout: str, ids: Collection[str]) -> dict[str, list[Mark]]:
    sql = f"SELECT memory, marks FROM anchor_marks WHERE namespace = ? AND checkout = ? AND memory IN {marks(ids)}"
    return {
        memory: [Mark(AnchorSort(sort), name, AnchorState(state), to) for sort, name, state, to in json.loads(listed)]
        for memory, listed in db.rows(sql, [agent, checkout, *ids])
    }


def keep(db: Connection, agent: str, checkout: str, found: Mapping[str, Sequence[Mark]]) -> None:
    """Replace the marks of these memories."""
    here = "namespace = ? AND checkout = ?"
    old: dict[str, str] = dict(db.rows(f"SELECT memory, marks FROM anchor_marks WHERE {here}", [agent, checkout]))
    new = {id_: json.dumps([(m.sort, m.name, m.state, m.moved_to) for m in each]) for id_, each in found.items()}
    changed = [id_ for id_ in new if new[id_] != old.get(id_, "[]")]
    db.run_many(f"DELETE FROM anchor_marks WHERE {here} AND memory = ?", [(agent, checkout, id_) for id_ in changed])
    db.run_many(
        "INSERT INTO anchor_marks (namespace, checkout, memory, marks) VALUES (?, ?, ?, ?)",
        [(agent, checkout, id_, new[id_]) for id_ in changed if found[id_]],
    )


def drop_abandoned(db: Connection, agent: str, checked: str, now: datetime) -> None:
    """Nobody reports a deleted worktree, so marks go once their checkout has not been checked for a while."""
    today = now.toordinal()
    if jobs_rows.cursor(db, agent, _LAST_CHECKED + checked) == today:
        return
    jobs_rows.set_cursor(db, agent, _LAST_CHECKED + checked, today)
    ours = "namespace = ? AND name LIKE ?"
    db.run(f"DELETE FROM cursors WHERE {ours} AND position < ?", [agent, f"{_LAST_CHECKED}%", today - _KEPT_DAYS])
    in_use = f"SELECT substr(name, {len(_LAST_CHECKED) + 1}) FROM cursors WHERE {ours}"
    db.run(
        f"DELETE FROM anchor_marks WHERE namespace = ? AND checkout NOT IN ({in_use})",
        [agent, agent, f"{_LAST_CHECKED}%"],
    )


def drop_about(db: Connection, memory_id: str) -> None:
    db.run("DELETE FROM anchor_marks WHERE memory = ?", [memory_id])
