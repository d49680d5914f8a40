"""Which memories name which entities. An entity has no row of its own, so its name goes with its last mention."""

from collections.abc import Collection
from typing import NamedTuple

from engram.core.kinds import Category, Kind
from engram.core.records import Memory
from engram.db.database import Connection, marks
from engram.db.holdings import Holding, Kept, Words, declare
from engram.db.view import View, Where
from engram.language.entities import mentions

# CROSS JOIN keeps SQLite from starting with the memories.
_JOINED = "mentions e CROSS JOIN memories m WHERE m.seq = e.item"


class Named(NamedTuple):
    item: int
    key: str
    name: str
    category: Category
    short: str | None


def add(db: Connection, memory: Memory, item: int) -> None:
    found = mentions(f"{memory.text}\n.\n{memory.why or ''}", about_person=memory.kind is Kind.PERSON)
    if rows := [(memory.namespace, item, each.key, each.name, str(each.category), each.short) for each in found]:
        db.run_many("INSERT INTO mentions (namespace, item, entity, name, sort, short) VALUES (?, ?, ?, ?, ?, ?)", rows)


def drop(db: Connection, item: int) -> None:
    """The aliases of an entity go too, once their owner can read no memory that names it."""
    keys = [(key,) for key in db.column("SELECT entity FROM mentions WHERE item = ?", [item])]
    db.run("DELETE FROM mentions WHERE item = ?", [item])
    db.run_many(
        "DELETE FROM entity_aliases WHERE entity = ? AND NOT EXISTS (SELECT 1 FROM mentions e"
        " WHERE e.entity = entity_aliases.entity"
        " AND (e.namespace IN (entity_aliases.namespace, 'shared') OR substr(e.namespace, 1, 7) = 'shared/'))",
        keys,
    )


def in_items(db: Connection, items: Collection[int]) -> list[Named]:
    sql = f"SELECT item, entity, name, sort, short FROM mentions WHERE item IN {marks(items)} ORDER BY 1, 2"
    return [
        Named(item, key, name, Category(category), short)
        for item, key, name, category, short in db.rows(sql, list(items))
    ]


def visible(db: Connection, among: Where, keys: Collection[str] | None = None) -> list[Named]:
    """Mentions in these memories, newest first; with `keys`, those that have one for their name or short name."""
    if keys is not None:
        among = Where(f"(e.entity IN {marks(keys)} OR e.short IN {marks(keys)})", (*keys, *keys)).also(
            among.sql, *among.parameters
        )
    sql = f"SELECT e.item, e.entity, e.name, e.sort, e.short FROM {_JOINED} AND {among.sql} ORDER BY 1 DESC"
    rows = db.rows(sql, among.parameters)
    return [Named(item, key, name, Category(category), short) for item, key, name, category, short in rows]


def holders(db: Connection, view: View, among: Where, keys: Collection[str], limit: int) -> set[int]:
    """Up to `limit` of these memories that name any of the keys."""
    where = _in_view(view, among).also(f"e.entity IN {marks(keys)}", *keys)
    sql = f"SELECT DISTINCT e.item FROM {_JOINED} AND {where.sql} LIMIT ?"
    return set(db.column(sql, [*where.parameters, limit]))


def only_full_name(db: Connection, view: View, among: Where, short: str) -> str | None:
    """The key that this is short for, if there is just one."""
    where = _in_view(view, among).also("e.short = ?", short)

    def first(where: Where) -> str | None:
        rows = db.rows(f"SELECT e.entity FROM {_JOINED} AND {where.sql} LIMIT 1", where.parameters)
        return rows[0][0] if rows else None

    # Two ranges skip the first name's mentions, where DISTINCT would read them all.
    found = first(where)
    return None if found and any(first(where.also(f"e.entity {side} ?", found)) for side in "<>") else found


def _in_view(view: View, among: Where) -> Where:
    """Said again of the mentions, so that the index passes over other agents'."""
    readable = view.readable("e")
    return among.also(readable.sql, *readable.parameters)


def aliases(db: Connection, view: View) -> dict[str, tuple[str, str]]:
    """The caller's own: for each alias's key, its spelling and the entity's key."""
    rows = db.rows("SELECT alias, name, entity FROM entity_aliases WHERE namespace = ? ORDER BY 1", [view.agent])
    return {alias: (name, entity) for alias, name, entity in rows}


def set_alias(db: Connection, view: View, alias: str, name: str, entity: str) -> None:
    """What was an alias of the alias becomes one of the entity, so that there are no chains."""
    db.run("DELETE FROM entity_aliases WHERE namespace = ? AND alias = ?", [view.agent, alias])
    db.run("UPDATE entity_aliases SET entity = ? WHERE namespace = ? AND entity = ?", [entity, view.agent, alias])
    row = [view.agent, alias, name, entity]
    db.run("INSERT INTO entity_aliases (namespace, alias, name, entity) VALUES (?, ?, ?, ?)", row)


def drop_alias(db: Connection, view: View, alias: str) -> bool:
    return bool(db.run("DELETE FROM entity_aliases WHERE namespace = ? AND alias = ?", [view.agent, alias]))


declare(
    Holding("mentions", Kept.DERIVED),
    Holding("entity_aliases", Kept.EXPORTED, Words("aliases", "alias", ("name", "entity"), is_remade=True)),
)
