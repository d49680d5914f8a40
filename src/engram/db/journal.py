"""The rows of the journal: what was decided, why, and the state to go back to. They hold ids, never users' text."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from engram.core.kinds import Action
from engram.core.records import Activity, Memory
from engram.core.times import from_micros, to_micros
from engram.db import memories
from engram.db.database import Connection, marks, new_id
from engram.db.holdings import Holding, Kept, declare
from engram.db.schema import shared_tables
from engram.db.view import Where

State = dict[str, Any]
"""Some columns of a memory's row, as stored."""
KEPT_BOTH = "kept both"
REJUDGED = "rejudged"
REHOMED = "rehomed"
SETTLED = "settled"
IS_AN_EDIT = (
    "j.reason IN ('edited', 'the user edited it', 'an agent edited it', 'an agent edited it on the user''s word')"
)
"""Whether `update` made the entry. Older ones do not say who called it."""
"""A candidate for a habit was kept or dropped, which made a memory of it."""
# These change each of their memories by itself, so the entry outlives the erasure of one.
_ONE_BY_ONE = ("marked", REJUDGED, REHOMED)
_FOLDED = (
    "m.superseded_at = m.observed_at AND EXISTS (SELECT 1 FROM journal_memories about JOIN journal j"
    f" ON j.id = about.entry WHERE about.memory = m.id AND about.position = 0 AND j.action = '{Action.DUPLICATE}')"
)


class Shift(NamedTuple):
    before: State
    after: State


@dataclass
class Effects:
    """All that one decision changed."""

    memories: dict[str, Shift] = field(default_factory=dict)
    linked: list[Sequence[str]] = field(default_factory=list)
    """Edges, each as its source, relation and target."""
    unlinked: list[Sequence[str]] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)
    """Items of the inbox."""
    witness: tuple[str | None, int] | None = None
    """The checkout whose word it rests on, and how far its default branch had come."""
    answered: list[str] = field(default_factory=list)
    placed: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """For each memory, its place in the tree before and after."""
    grafted: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """For each branch, its parent before and after. None: it was not in the tree."""


def add(
    db: Connection, about: Sequence[Memory], effects: Effects, *, at: datetime, actor: str, action: str, reason: str
) -> str:
    entry, namespace = new_id(), about[0].namespace
    db.run(
        "INSERT INTO journal (namespace, id, at, actor, action, reason, effects) VALUES (?, ?, ?, ?, ?, ?, ?)",
        [namespace, entry, to_micros(at), actor, str(action), reason, json.dumps(vars(effects))],
    )
    concerned = dict.fromkeys([*(each.id for each in about), *effects.memories])
    db.run_many(
        "INSERT INTO journal_memories (namespace, entry, position, memory) VALUES (?, ?, ?, ?)",
        [(namespace, entry, position, memory) for position, memory in enumerate(concerned)],
    )
    return entry


def select(db: Connection, where: Where, limit: int) -> list[Activity]:
    """The latest first. In the condition, `j` is the entry and `m` its first memory."""
    return [replace(each, memories=concerned(db, each.id)[0]) for each in headings(db, where, limit)]


def headings(db: Connection, where: Where, limit: int) -> list[Activity]:
    """As `select`, without the memories, of which one entry may have thousands."""
    rows = db.rows(
        "SELECT j.id, j.at, j.actor, j.action, j.reason, j.undone_at FROM journal j"
        " CROSS JOIN journal_memories subject CROSS JOIN memories m"
        f" WHERE subject.entry = j.id AND subject.position = 0 AND m.id = subject.memory AND {where.sql}"
        " ORDER BY j.seq DESC LIMIT ?",
        [*where.parameters, limit],
    )
    return [
        Activity(
            id=entry,
            at=from_micros(at),
            actor=actor,
            action=action,
            reason=reason,
            memories=[],
            undone_at=None if undone_at is None else from_micros(undone_at),
        )
        for entry, at, actor, action, reason, undone_at in rows
    ]


def concerning(ids: Collection[str]) -> Where:
    return Where(f"j.id IN (SELECT entry FROM journal_memories WHERE memory IN {marks(ids)})", tuple(ids))


def effects_of(db: Connection, entry: str) -> Effects:
    stored = json.loads(db.value("SELECT effects FROM journal WHERE id = ?", [entry]))
    return Effects(**stored | {"memories": {id_: Shift(*shift) for id_, shift in stored["memories"].items()}})


def latest_effects(db: Connection, actions: Collection[str], memory: str) -> Effects | None:
    """Those of the last of these actions that was taken on the memory."""
    about = concerning([memory]).also(f"j.action IN {marks(actions)}", *actions)
    rows = db.rows(f"SELECT j.id FROM journal j WHERE {about.sql} ORDER BY j.seq DESC LIMIT 1", about.parameters)
    return effects_of(db, rows[0][0]) if rows else None


def mark_undone(db: Connection, entry: str, now: datetime) -> None:
    db.run("UPDATE journal SET undone_at = ? WHERE id = ?", [to_micros(now), entry])


def was_undone(db: Connection, action: str, ids: Collection[str]) -> bool:
    """Whether the user took back this action on these memories. Ask before taking it again."""
    return _any_about_all(db, ids, Where("j.action = ? AND j.undone_at IS NOT NULL", (str(action),)))


def are_kept_apart(db: Connection, ids: Collection[str]) -> bool:
    """Whether someone has said that these all hold, in so many words or by undoing a decision on them."""
    return _any_about_all(db, ids, Where("(j.action = ?) = (j.undone_at IS NULL)", (KEPT_BOTH,)))


def restatements(db: Connection, holders: Collection[str]) -> list[Memory]:
    """The statements that were folded into these memories as duplicates."""
    return memories.select(db, Where(f"m.superseded_by IN {marks(holders)} AND {_FOLDED}", tuple(holders)))


def versions_of(db: Connection, latest: Memory) -> list[Memory]:
    """A memory's chain of versions, without the restatements that hang from it."""
    chain = [*memories.earlier_versions(db, latest), latest]
    folded = {each.id for each in restatements(db, {each.superseded_by for each in chain if each.superseded_by})}
    return [each for each in chain if each.id not in folded]


def _drop_about(db: Connection, memory: str) -> None:
    for entry, action in db.rows(f"SELECT j.id, j.action FROM journal j WHERE {concerning([memory]).sql}", [memory]):
        db.run("DELETE FROM journal_memories WHERE entry = ? AND memory = ?", [entry, memory])
        left = db.rows("SELECT position FROM journal_memories WHERE entry = ? ORDER BY position", [entry])
        if action in _ONE_BY_ONE and left:
            (effects := effects_of(db, entry)).memories.pop(memory, None)
            db.run("UPDATE journal SET effects = ? WHERE id = ?", [json.dumps(vars(effects)), entry])
            moves = [(new, entry, old) for new, (old,) in enumerate(left) if new != old]  # a gap would look like damage
            db.run_many("UPDATE journal_memories SET position = ? WHERE entry = ? AND position = ?", moves)
        else:
            db.run("DELETE FROM journal WHERE id = ?", [entry])
            db.run("DELETE FROM journal_memories WHERE entry = ?", [entry])


def concerned(db: Connection, entry: str, most: int | None = None) -> tuple[list[Memory], int]:
    """The entry's first memories, and how many it has in all."""
    ids = db.column("SELECT memory FROM journal_memories WHERE entry = ? ORDER BY position", [entry])
    found = {each.id: each for each in memories.select(db, memories.with_ids(ids[:most]))}
    return [found[id_] for id_ in ids[:most]], len(ids)


def _any_about_all(db: Connection, ids: Collection[str], where: Where) -> bool:
    sql = (
        "SELECT 1 FROM journal_memories about JOIN journal j ON j.id = about.entry"
        f" WHERE about.memory IN {marks(ids)} AND {where.sql} GROUP BY j.id HAVING count(*) = ?"
    )
    return bool(db.rows(sql, [*ids, *where.parameters, len(set(ids))]))


def _check_imported(row: Mapping[str, Any]) -> None:
    """Undoing puts the names in a memory's state into SQL."""
    effects = json.loads(row["effects"])
    shifts, columns = effects.get("memories"), set(shared_tables()["memories"].columns) - {"seq", "revision", "digest"}
    if not (
        effects.keys() <= vars(Effects()).keys()
        and isinstance(shifts, dict)
        and all(isinstance(shift, list) and len(shift) == 2 for shift in shifts.values())
        and all(isinstance(state, dict) and state.keys() <= columns for shift in shifts.values() for state in shift)
    ):
        raise ValueError("its effects are not valid")


declare(
    Holding(
        "journal",
        Kept.EXPORTED,
        json={"effects": dict},
        check_imported=_check_imported,
        mend="DELETE FROM journal WHERE id NOT IN"
        " (SELECT entry FROM journal_memories GROUP BY entry HAVING count(*) = max(position) + 1)",
    ),
    Holding("journal_memories", Kept.EXPORTED, goes_with={"memory": "memories", "entry": "journal"}, drop=_drop_about),
)
