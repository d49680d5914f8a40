"""What SQLite's own check does not see: garbled values, and a search index that disagrees with the rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from engram.core.times import from_micros
from engram.db import memories
from engram.db.database import Connection, Corpus
from engram.db.holdings import Holding, Kept
from engram.db.schema import Column, Table
from engram.db.sqlite import SqliteConnection
from engram.runtime import every_holding
from engram.search.vectors import are_sound_vectors

_BATCH = 200
_TYPES: dict[str, type | tuple[type, ...]] = {"TEXT": str, "BLOB": bytes, "DOUBLE PRECISION": (int, float)}


def is_sound(table: Table, row: Sequence[Any]) -> bool:
    """Whether each value is one that Engram could have written."""
    holding = every_holding()[table.name]
    return len(row) == len(table.described) and all(
        _fits(holding, column, value) for column, value in zip(table.described, row, strict=True)
    )


def _fits(holding: Holding, column: Column, value: Any) -> bool:
    if value is None:
        return not column.is_required
    if not isinstance(value, _TYPES.get(column.type, int)) or (isinstance(value, str) and "\0" in value):
        return False
    try:
        if holding.is_time(column) and isinstance(value, int):
            from_micros(value)
        holding.check(column.name, value)
    except (ValueError, OverflowError):
        return False
    return True


def garbled_rows(db: Connection) -> Iterator[str]:
    for table in (each.table for each in every_holding().values() if each.kept is not Kept.DERIVED):
        batches = db.batches(f"SELECT {table.listed} FROM {table.name}", [], _BATCH)
        if count := sum(not is_sound(table, row) for rows in batches for row in rows):
            yield f"Rows of {table.name} are garbled: {count:,}."
    if altered := altered_texts(db):
        yield f"Memories whose text is not what was stored: {len(altered):,}."


def altered_texts(db: Connection) -> list[str]:
    """The ids. A memory's digest serves as a checksum."""
    batches = db.batches("SELECT id, digest, text FROM memories", [], _BATCH)
    return [id_ for rows in batches for id_, digest, text in rows if memories.digest(str(text)) != digest]


def index_faults(db: Connection) -> Iterator[str]:
    passage = "rowid" if isinstance(db, SqliteConnection) else "passage"
    for corpus in Corpus:
        parts, terms, vectors = (f"{corpus}_{name}" for name in ("passages", "terms", "vectors"))
        pairs = {
            "passages": (f"SELECT seq, namespace FROM {corpus}", f"SELECT item, namespace FROM {parts}"),
            "keywords": (f"SELECT seq FROM {parts}", f"SELECT {passage} FROM {terms}"),
            "vectors": (f"SELECT seq FROM {parts} WHERE model <> ''", f"SELECT passage FROM {vectors}"),
        }
        for name, (one, other) in pairs.items():
            if db.rows(f"{one} EXCEPT {other} LIMIT 1") or db.rows(f"{other} EXCEPT {one} LIMIT 1"):
                yield f"The {name} of the {corpus} do not match their rows."
        stored = f"SELECT p.sketch, v.vector, v.tokens FROM {parts} p JOIN {vectors} v ON v.passage = p.seq"
        if count := sum(not are_sound_vectors(*row) for rows in db.batches(stored, [], _BATCH) for row in rows):
            yield f"Vectors of the {corpus} are garbled: {count:,}."
