"""What a write does to a memory's place in the knowledge tree. The tree itself is in `features/tree`."""

from engram.db.database import Connection


def hand_down(db: Connection, memory: str, successor: str) -> None:
    """A successor hangs where its predecessor did, unless it has a place of its own that is as firm."""
    db.run(
        "INSERT INTO placements (namespace, memory, branch, by_hand)"
        " SELECT namespace, ?, branch, by_hand FROM placements WHERE memory = ?"
        " ON CONFLICT (memory) DO UPDATE SET branch = excluded.branch, by_hand = excluded.by_hand"
        " WHERE placements.by_hand < excluded.by_hand",
        [successor, memory],
    )


def take_out(db: Connection, memory: str) -> None:
    """Its branch's summary goes too: that may only draw on memories that hang there, or forgetting would miss it."""
    branch = "SELECT branch FROM placements WHERE memory = ?"
    db.run(f"UPDATE branches SET summary = '', changed = 1 WHERE id IN ({branch})", [memory])
    db.run("DELETE FROM placements WHERE memory = ?", [memory])
