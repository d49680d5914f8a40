"""The rows that say what each checkout's last check found."""

import json
from collections.abc import Collection, Mapping, Sequence

from engram.core.anchors import AnchorSort, AnchorState, Mark
from engram.db.database import Connection, marks
from engram.db.holdings import Holding, Kept, Words, declare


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


declare(
    Holding(
        "anchor_marks",
        Kept.EXPORTED,
        Words("checks of the code", "memory", ("marks",), is_remade=True),
        goes_with={"memory": "memories"},
        json={"marks": list},
    )
)
