"""The rows of the review inbox."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from engram.core.kinds import Answer, Link, Status, Topic
from engram.core.records import Memory, ReviewItem
from engram.core.times import from_micros, to_micros
from engram.db import edges, memories
from engram.db.database import Connection, chunks, marks, new_id
from engram.db.holdings import Holding, Kept, declare
from engram.db.view import View, Where

_WEEK = timedelta(days=7)
_AT_ONCE = 64  # items whose memories are read together
_LIVE = (Status.OPEN, Status.STALE)


def add(db: Connection, topic: Topic, about: Sequence[Memory], project: str, now: datetime, **details: str) -> str:
    """A request, which is shown at once."""
    item = new_id()
    db.run(
        "INSERT INTO inbox (namespace, project, id, topic, raised_at, details, brought_up_at)"
        " VALUES (?, ?, ?, ?, ?, ?, 0)",
        [about[0].namespace, project, item, str(topic), to_micros(now), json.dumps(details)],
    )
    set_memories(db, item, about)
    return item


def hold(db: Connection, topic: Topic, about: Sequence[Memory], project: str, now: datetime, **details: str) -> str:
    """A question that nobody asked for. It is out of sight until `bring_up`."""
    item = add(db, topic, about, project, now, **details)
    db.run("UPDATE inbox SET brought_up_at = NULL WHERE id = ?", [item])
    return item


def bring_up(db: Connection, namespace: str, item: str, topic: Topic, now: datetime, per_week: int) -> bool:
    """If the week has room. Minor questions leave nearly half of it to those that matter more."""
    room = per_week - per_week // 2 if topic in (Topic.CAPTURE, Topic.UNUSED) else per_week
    if brought_up_this_week(db, namespace, now) >= room:
        return False
    return bool(db.run("UPDATE inbox SET brought_up_at = ? WHERE id = ?", [to_micros(now), item]))


def give_way(db: Connection, item: str, wider: str) -> None:
    """Hold an item again, and let the wider question have its place if that has none."""
    place = "(SELECT brought_up_at FROM inbox WHERE id = ?)"
    db.run(f"UPDATE inbox SET brought_up_at = {place} WHERE id = ? AND brought_up_at IS NULL", [item, wider])
    db.run("UPDATE inbox SET brought_up_at = NULL WHERE id = ?", [item])


def brought_up_this_week(db: Connection, namespace: str, now: datetime) -> int:
    sql = "SELECT count(*) FROM inbox WHERE namespace = ? AND brought_up_at > ? AND brought_up_at <= ?"
    return int(db.value(sql, [namespace, to_micros(now - _WEEK), to_micros(now + _WEEK)]))


def set_topic(db: Connection, item: str, topic: Topic) -> None:
    db.run("UPDATE inbox SET topic = ? WHERE id = ?", [str(topic), item])


def set_memories(db: Connection, item: str, about: Sequence[Memory]) -> None:
    db.run("DELETE FROM inbox_memories WHERE item = ?", [item])
    db.run_many(
        "INSERT INTO inbox_memories (namespace, item, position, memory) VALUES (?, ?, ?, ?)",
        [(about[0].namespace, item, position, memory.id) for position, memory in enumerate(about)],
    )


def open_items(db: Connection, view: View, *, held: bool = True) -> list[ReviewItem]:
    """Oldest first, and with `held`, those too that wait for a later week."""
    return list(select_open(db, view, view.here("inbox", Where("1 = 1" if held else "brought_up_at IS NOT NULL"))))


def select_open(db: Connection, view: View, where: Where) -> Iterator[ReviewItem]:
    """A change to a memory that has since been superseded is no longer a question."""
    which, parameters = view.readable("inbox").also(f"answer IS NULL AND {where.sql}", *where.parameters)
    rows = db.rows(
        f"SELECT id, topic, raised_at, details, brought_up_at FROM inbox WHERE {which} ORDER BY seq", parameters
    )
    for some in chunks(rows, _AT_ONCE):
        about = _memories_of(db, view, [row[0] for row in some])
        disputed = [about[id_][0].id for id_, topic, *_ in some if topic == Topic.CONFLICT and id_ in about]
        clashes = {frozenset((it.source, it.target)) for it in edges.of(db, view, disputed, Link.CONTRADICTS)}
        for id_, name, at, details, brought_up_at in some:
            topic = Topic(name)
            if (current := _as_now(db, topic, about.get(id_, []))) and _is_still_asked(topic, current, clashes):
                yield ReviewItem(
                    id=id_,
                    topic=topic,
                    raised_at=from_micros(at),
                    memories=current,
                    details=json.loads(details),
                    is_held=brought_up_at is None,
                )


def _as_now(db: Connection, topic: Topic, about: list[Memory]) -> list[Memory]:
    if topic.asks_for_principle:  # the question outlives an edit of its rules
        latest = (memories.latest_version(db, each) for each in about)
        return list({each.id: each for each in latest if each.status in _LIVE}.values())
    if topic.is_about_file:  # the file waits for an answer, whatever becomes of its memory
        offers = [] if topic is Topic.DELETED else about[:1]
        return offers + [memories.latest_version(db, each) for each in about[len(offers) :]]
    return about


def _is_still_asked(topic: Topic, about: list[Memory], clashes: set[frozenset[str]]) -> bool:
    are_live = all(each.status in _LIVE for each in about)
    match topic:
        case Topic.CONFLICT:
            return are_live and frozenset(each.id for each in about) in clashes
        case Topic.OVERLAP:
            return len(about) > 1
        case Topic.STALE:
            return about[0].status is Status.STALE
        case Topic.DELETED:
            return about[0].status is not Status.ARCHIVED
        case Topic.UNUSED | Topic.PROMOTION | Topic.UNDO:
            return are_live
    return topic is Topic.ERASE or all(each.status is not Status.SUPERSEDED for each in about)


def was_dismissed(db: Connection, topics: Sequence[Topic], memory: Memory) -> bool:
    """Whether the user waved away such a question about this memory or an earlier version of it."""
    ids = [each.id for each in (*memories.earlier_versions(db, memory), memory)]
    sql = (
        "SELECT 1 FROM inbox_memories about JOIN inbox i ON i.id = about.item"
        f" WHERE about.memory IN {marks(ids)} AND i.topic IN {marks(topics)} AND i.answer = ?"
    )
    return bool(db.rows(sql, [*ids, *map(str, topics), str(Answer.DISMISS)]))


def _memories_of(db: Connection, view: View, items: list[str]) -> dict[str, list[Memory]]:
    """For those items whose memories the caller may all read."""
    sql, ids = (
        f"SELECT item, memory FROM inbox_memories WHERE item IN {marks(items)} ORDER BY position",
        defaultdict(list),
    )
    for item, memory in db.rows(sql, items):
        ids[item].append(memory)
    wanted = memories.with_ids({each for some in ids.values() for each in some})
    found = {each.id: each for each in memories.select(db, wanted.tested(view.any_memory()))}
    return {item: [found[each] for each in some] for item, some in ids.items() if found.keys() >= set(some)}


def answers_about(db: Connection, topic: Topic, memory: Memory) -> list[str | None]:
    """What the user said each time this was asked about the memory; None while the question is open."""
    sql = (
        "SELECT i.answer FROM inbox i JOIN inbox_memories about ON about.item = i.id"
        " WHERE i.topic = ? AND about.memory = ? AND about.position = 0"
    )
    return db.column(sql, [str(topic), memory.id])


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


def topic_of(db: Connection, item: str) -> Topic | None:
    return next((Topic(name) for name in db.column("SELECT topic FROM inbox WHERE id = ?", [item])), None)


def open_conflicts(db: Connection, memory_ids: Sequence[str]) -> dict[frozenset[str], str]:
    """For each pair that holds one of these memories and waits for an answer, its item."""
    rows = db.rows(
        "SELECT i.id, i.topic, i.answer, one.memory, other.memory FROM inbox_memories one"
        " JOIN inbox i ON i.id = one.item JOIN inbox_memories other ON other.item = one.item"
        f" WHERE one.memory IN {marks(memory_ids)} AND other.position <> one.position",
        memory_ids,
    )
    return {frozenset(pair): item for item, topic, answer, *pair in rows if topic == Topic.CONFLICT and not answer}


def raised_conflicts(db: Connection, view: View) -> set[frozenset[str]]:
    """The pairs that wait for an answer, or were dismissed."""
    where = view.readable("i").also("i.topic = 'conflict' AND coalesce(i.answer, 'dismiss') = 'dismiss'")
    sql = "SELECT min(about.memory), max(about.memory) FROM inbox i JOIN inbox_memories about ON about.item = i.id"
    return set(map(frozenset, db.rows(f"{sql} WHERE {where.sql} GROUP BY i.id", where.parameters)))


def move_about(db: Connection, memory: str, project: str) -> None:
    """The questions about a memory follow it to its new project."""
    asked = "SELECT item FROM inbox_memories WHERE memory = ? AND position = 0"
    db.run(f"UPDATE inbox SET project = ? WHERE id IN ({asked})", [project, memory])


def rename_key(db: Connection, namespace: str, old: str, new: str) -> None:
    """A memory's key is the only word of a user's that the details may hold."""
    quoted = [json.dumps(each, ensure_ascii=False) for each in (old, new)]
    db.run("UPDATE inbox SET details = replace(details, ?, ?) WHERE namespace = ?", [*quoted, namespace])


def _drop_about(db: Connection, memory: str) -> None:
    for item in db.column("SELECT item FROM inbox_memories WHERE memory = ?", [memory]):
        db.run("DELETE FROM inbox WHERE id = ?", [item])
        db.run("DELETE FROM inbox_memories WHERE item = ?", [item])


declare(
    Holding(
        "inbox",
        Kept.EXPORTED,
        json={"details": dict},
        checks={"topic": Topic, "answer": Answer},
        mend="DELETE FROM inbox WHERE id NOT IN"
        " (SELECT item FROM inbox_memories GROUP BY item HAVING count(*) = max(position) + 1)",
    ),
    Holding("inbox_memories", Kept.EXPORTED, goes_with={"memory": "memories", "item": "inbox"}, drop=_drop_about),
)
