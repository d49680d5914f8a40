"""Makes a store consistent after some of its rows were lost."""

from engram.store.database import Connection, new_id
from engram.store.memories import CURRENT

HOLDER = f"SELECT id, observed_at FROM memories m WHERE namespace = ? AND project = ? AND key = ? AND {CURRENT}"
_MEMORIES = "(SELECT id FROM memories)"
_TURNS = "(SELECT id FROM turns)"
# In this order: each may leave the next with nothing to refer to.
_POINTLESS = (
    ("edges", f"source NOT IN {_MEMORIES} OR target NOT IN {_MEMORIES}"),
    ("repeats", f"memory NOT IN {_MEMORIES}"),
    ("anchor_marks", f"memory NOT IN {_MEMORIES}"),
    ("disputes", f"memory NOT IN {_MEMORIES} OR turn NOT IN {_TURNS}"),
    ("derivations", f"memory NOT IN {_MEMORIES}"),
    ("placements", f"memory NOT IN {_MEMORIES} OR branch NOT IN (SELECT id FROM branches)"),
    ("inbox", f"id IN (SELECT item FROM inbox_memories WHERE memory NOT IN {_MEMORIES})"),
    ("inbox", "id NOT IN (SELECT item FROM inbox_memories GROUP BY item HAVING count(*) = max(position) + 1)"),
    ("inbox_memories", "item NOT IN (SELECT id FROM inbox)"),
    ("journal", f"id IN (SELECT entry FROM journal_memories WHERE memory NOT IN {_MEMORIES})"),
    ("journal", "id NOT IN (SELECT entry FROM journal_memories GROUP BY entry HAVING count(*) = max(position) + 1)"),
    ("journal_memories", "entry NOT IN (SELECT id FROM journal)"),
)
_WITHOUT_SUCCESSOR = (
    "SELECT id, namespace, project, key FROM memories"
    f" WHERE status = 'superseded' AND superseded_by NOT IN {_MEMORIES} ORDER BY observed_at DESC, seq DESC"
)
# Summarising never ends unless this agrees with the log.
_LAST_TURNS = (
    "UPDATE session_progress AS s SET last_turn = max(summarised, (SELECT coalesce(max(seq), 0) FROM turns t"
    " WHERE t.namespace = s.namespace AND t.session = s.session AND t.project = s.project))"
)
_REVISIONS = " UNION ALL ".join(
    f"SELECT namespace, revision FROM {table}" for table in ("memories", "turns", "items", "branches", "expired_turns")
)


def tie_up(db: Connection) -> list[str]:
    """Returns the keys whose latest version is lost, so that an earlier one is current again."""
    db.run(
        f"INSERT INTO namespaces (name, revision, epoch) SELECT namespace, max(revision), ? FROM ({_REVISIONS})"
        " GROUP BY namespace ON CONFLICT (name) DO UPDATE SET revision = max(revision, excluded.revision)",
        [new_id()],
    )
    while db.run("DELETE FROM branches WHERE parent <> '' AND parent NOT IN (SELECT id FROM branches)"):
        pass
    db.run(_LAST_TURNS)
    for table, condition in _POINTLESS:
        db.run(f"DELETE FROM {table} WHERE {condition}")
    return sorted(key for id_, *home, key in db.rows(_WITHOUT_SUCCESSOR) if not _rejoin(db, id_, [*home, key]))


def _rejoin(db: Connection, id_: str, place: list[str]) -> bool:
    """Lead it to the memory that has its key now. Without one, it is current again."""
    for holder, _ in db.rows(HOLDER, place):
        db.run("UPDATE memories SET superseded_by = ? WHERE id = ?", [holder, id_])
        return True
    db.run("UPDATE memories SET status = 'open', superseded_by = NULL, superseded_at = NULL WHERE id = ?", [id_])
    return False
