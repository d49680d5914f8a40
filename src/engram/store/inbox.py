"""The rows of the review inbox."""

import json
from collections.abc import Sequence
from datetime import datetime

from engram.domain.kinds import Answer, Link, Status, Topic
from engram.domain.records import Memory, ReviewItem
from engram.domain.times import from_micros, to_micros
from engram.store import edges, memories
from engram.store.database import Connection, marks, new_id
from engram.store.view import View, Where


def add(db: Connection, topic: Topic, about: Sequence[Memory], project: str, now: datetime, **details: str) -> str:
    item, namespace = new_id(), about[0].namespace
    db.run(
        "INSERT INTO inbox (namespace, project, id, topic, raised_at, details) VALUES (?, ?, ?, ?, ?, ?)",
        [namespace, project, item, str(topic), to_micros(now), json.dumps(details)],
    )
    db.run_many(
        "INSERT INTO inbox_memories (namespace, item, position, memory) VALUES (?, ?, ?, ?)",
        [(namespace, item, position, memory.id) for position, memory in enumerate(about)],
    )
    return item


def open_items(db: Connection, view: View) -> list[ReviewItem]:
    """Oldest first. A change to a memory that has since been superseded is no longer a question."""
    rows = db.rows(
        "SELECT id, topic, raised_at, details FROM inbox WHERE answer IS NULL"
        f" AND namespace IN {marks(view.versions)} AND project IN {marks(view.projects)} ORDER BY seq",
        [*view.versions, *view.projects],
    )
    found = [(row, _memories_of(db, view, row[0])) for row in rows]
    return [
        ReviewItem(id=id_, topic=Topic(topic), raised_at=from_micros(at), memories=about, details=json.loads(details))
        for (id_, topic, at, details), about in found
        if about and _is_still_asked(db, view, Topic(topic), about)
    ]


def _is_still_asked(db: Connection, view: View, topic: Topic, about: list[Memory]) -> bool:
    if topic is not Topic.CONFLICT:
        return topic is Topic.ERASE or all(each.status is not Status.SUPERSEDED for each in about)
    new, old = about
    return all(each.status in (Status.OPEN, Status.STALE) for each in about) and any(
        edge.joins(new.id, old.id) for edge in edges.of(db, view, [new.id], Link.CONTRADICTS)
    )


def _memories_of(db: Connection, view: View, item: str) -> list[Memory]:
    ids = [id_ for (id_,) in db.rows("SELECT memory FROM inbox_memories WHERE item = ? ORDER BY position", [item])]
    found = memories.select(db, view.any_memory().also(f"m.id IN {marks(ids)}", *ids))
    return sorted(found, key=lambda each: ids.index(each.id)) if len(found) == len(ids) else []


def answers_about(db: Connection, topic: Topic, memory: Memory) -> list[str | None]:
    """What the user said each time this was asked about the memory; None while the question is open."""
    sql = (
        "SELECT i.answer FROM inbox i JOIN inbox_memories about ON about.item = i.id"
        " WHERE i.topic = ? AND about.memory = ? AND about.position = 0"
    )
    return [answer for (answer,) in db.rows(sql, [str(topic), memory.id])]


def proposals_for(db: Connection, memory: Memory) -> list[Memory]:
    """The replacements that were offered for this memory and never took effect."""
    offered = (
        "m.status = 'archived' AND m.id IN (SELECT offer.memory FROM inbox_memories offer"
        " JOIN inbox_memories target ON target.item = offer.item AND target.position > 0"
        " JOIN inbox i ON i.id = offer.item"
        " WHERE offer.position = 0 AND target.memory = ? AND coalesce(i.answer, '') <> 'accept')"
    )
    return memories.select(db, Where(offered, (memory.id,)))


def close(db: Connection, item: str, answer: Answer, now: datetime) -> None:
    db.run("UPDATE inbox SET answer = ?, answered_at = ? WHERE id = ?", [str(answer), to_micros(now), item])


def reopen(db: Connection, item: str) -> None:
    db.run("UPDATE inbox SET answer = NULL, answered_at = NULL WHERE id = ?", [item])


def open_conflicts(db: Connection, memory_ids: Sequence[str]) -> dict[frozenset[str], str]:
    """For each pair that holds one of these memories and waits for an answer, its item."""
    rows = db.rows(
        "SELECT i.id, i.topic, i.answer, one.memory, other.memory FROM inbox_memories one"
        " JOIN inbox i ON i.id = one.item JOIN inbox_memories other ON other.item = one.item"
        f" WHERE one.memory IN {marks(memory_ids)} AND other.position <> one.position",
        memory_ids,
    )
    return {frozenset(pair): item for item, topic, answer, *pair in rows if topic == Topic.CONFLICT and not answer}


def drop_about(db: Connection, memory_ids: Sequence[str]) -> None:
    for (item,) in db.rows(f"SELECT item FROM inbox_memories WHERE memory IN {marks(memory_ids)}", memory_ids):
        db.run("DELETE FROM inbox WHERE id = ?", [item])
        db.run("DELETE FROM inbox_memories WHERE item = ?", [item])
