"""The rows of items, and of their search index."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from engram.core.times import from_micros
from engram.db.database import Connection, Row, chunks, marks
from engram.db.holdings import Holding, Kept, Words, declare
from engram.db.view import Where
from engram.features.items.values import Item, as_json, check_imported

_BATCH = 200


class Index(NamedTuple):
    terms: str
    """Each with a space on both sides. Empty for an item that is not searched."""
    model: str = ""
    vectors: bytes = b""
    """Each passage's sentence vector, a signed byte for each dimension."""


def at(namespace: str, collection: str, path: Sequence[str]) -> Where:
    return under(namespace, collection, ()).also("i.path = ?", as_json(path))


def under(namespace: str, collection: str, path: Sequence[str]) -> Where:
    whole = Where("i.namespace = ? AND i.collection = ?", (namespace, collection))
    # Longer paths go on with a comma where this one has its bracket, and "-" follows "," in every encoding.
    opening = as_json(path)[:-1]
    return whole.also("i.path > ? AND i.path < ?", f"{opening},", f"{opening}-") if path else whole


def numbered(db: Connection, numbers: Sequence[int]) -> dict[int, Item]:
    sql = "SELECT seq, path, data, created_at, updated_at, revision FROM items WHERE seq IN"
    return {row[0]: _item(row) for some in chunks(numbers) for row in db.rows(f"{sql} {marks(some)}", some)}


def numbers(db: Connection, where: Where, limit: int | None = None) -> list[int]:
    sql = f"SELECT i.seq FROM items i WHERE {where.sql} ORDER BY i.seq" + ("" if limit is None else f" LIMIT {limit:d}")
    return db.column(sql, where.parameters)


def contents(db: Connection, where: Where) -> Iterator[tuple[int, dict[str, Any], list[str] | None]]:
    """Each item's row number, data and searched texts, oldest first."""
    sql = f"SELECT i.seq, i.data, i.searched FROM items i WHERE {where.sql} ORDER BY i.seq"
    for rows in db.batches(sql, where.parameters, _BATCH):
        yield from ((number, json.loads(data), json.loads(searched)) for number, data, searched in rows)


def paths(db: Connection, where: Where) -> list[tuple[str, ...]]:
    rows = db.rows(f"SELECT i.path FROM items i WHERE {where.sql}", where.parameters)
    return [tuple(json.loads(path)) for (path,) in rows]


def revision_of(db: Connection, where: Where) -> int:
    rows = db.rows(f"SELECT i.revision FROM items i WHERE {where.sql}", where.parameters)
    return int(rows[0][0]) if rows else 0


def put(
    db: Connection, address: Sequence[str], revision: int, now: int, data: dict[str, Any], searched: list[str] | None
) -> int:
    """`address` is the parameters of `at`. Returns the row's number."""
    values = [*address, revision, now, now, as_json(searched), as_json(data)]
    number = db.value(
        "INSERT INTO items (namespace, collection, path, revision, created_at, updated_at, searched, data)"
        f" VALUES {marks(values)} ON CONFLICT (namespace, collection, path) DO UPDATE SET revision = excluded.revision,"
        " updated_at = excluded.updated_at, searched = excluded.searched, data = excluded.data RETURNING seq",
        values,
    )
    return int(number)


def rewrite(db: Connection, number: int, revision: int, data: dict[str, Any], searched: list[str] | None) -> None:
    values = [revision, as_json(searched), as_json(data), number]
    db.run("UPDATE items SET revision = ?, searched = ?, data = ? WHERE seq = ?", values)
    db.run("DELETE FROM items_index WHERE item = ?", [number])


def delete(db: Connection, where: Where) -> None:
    for number in numbers(db, where):
        db.run("DELETE FROM items_index WHERE item = ?", [number])
        db.run("DELETE FROM items WHERE seq = ?", [number])


def indexes(db: Connection, where: Where) -> dict[int, Index]:
    sql = "SELECT x.item, x.terms, x.model, x.vectors FROM items i JOIN items_index x ON x.item = i.seq"
    return {number: Index(*rest) for number, *rest in db.rows(f"{sql} WHERE {where.sql}", where.parameters)}


def set_index(db: Connection, number: int, revision: int, index: Index) -> None:
    """Does nothing if the item has changed or gone since that revision."""
    for namespace in db.column("SELECT namespace FROM items WHERE seq = ? AND revision = ?", [number, revision]):
        db.run(
            "INSERT INTO items_index (item, namespace, terms, model, vectors) VALUES (?, ?, ?, ?, ?) ON CONFLICT (item)"
            " DO UPDATE SET terms = excluded.terms, model = excluded.model, vectors = excluded.vectors",
            [number, namespace, *index],
        )


def _item(row: Row) -> Item:
    _, path, data, created_at, updated_at, revision = row
    return Item(
        path=tuple(json.loads(path)),
        data=json.loads(data),
        created_at=from_micros(created_at),
        updated_at=from_micros(updated_at),
        revision=revision,
    )


def _rewrite_words(db: Connection, number: int, revision: int, changes: Mapping[str, str]) -> None:
    """Under another path, its program would never find the item."""
    this = Where("i.seq = ?", (number,))
    if "path" in changes:
        delete(db, this)
    else:
        ((_, data, searched),) = contents(db, this)
        new = {name: json.loads(value) for name, value in changes.items()}
        rewrite(db, number, revision, new.get("data", data), new.get("searched", searched))


declare(
    Holding(
        "items",
        Kept.EXPORTED,
        Words("items", "seq", ("path", "data", "searched"), rewrite=_rewrite_words),
        json={"path": str, "data": str, "searched": str},
        check_imported=check_imported,
    ),
    Holding("items_index", Kept.DERIVED),
)
