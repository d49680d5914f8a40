"""The rows of the review inbox."""

from collections.abc import Sequence
from datetime import datetime

from engram.domain.records import Memory
from engram.domain.times import to_micros
from engram.store.database import Connection, marks, new_id


def add(db: Connection, topic: str, about: Sequence[Memory], project: str, now: datetime) -> None:
    item, namespace = new_id(), about[0].namespace
    db.run(
        "INSERT INTO inbox (namespace, project, id, topic, raised_at) VALUES (?, ?, ?, ?, ?)",
        [namespace, project, item, topic, to_micros(now)],
    )
    db.run_many(
        "INSERT INTO inbox_memories (namespace, item, position, memory) VALUES (?, ?, ?, ?)",
        [(namespace, item, position, memory.id) for position, memory in enumerate(about)],
    )


def drop_about(db: Connection, memory_ids: Sequence[str]) -> None:
    for (item,) in db.rows(f"SELECT item FROM inbox_memories WHERE memory IN {marks(memory_ids)}", memory_ids):
        db.run("DELETE FROM inbox WHERE id = ?", [item])
        db.run("DELETE FROM inbox_memories WHERE item = ?", [item])
