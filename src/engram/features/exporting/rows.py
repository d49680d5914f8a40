"""A store's rows as JSON records that mean the same in any store. A new table is carried unless it is named here."""

import base64
import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from engram.core.checks import storable
from engram.core.times import from_micros, to_micros
from engram.db.database import Connection, Corpus, marks
from engram.db.schema import FORMAT_VERSION, Column, Table, shared_tables
from engram.runtime import Context, operation

Record = dict[str, Any]
_DERIVED = {f"{corpus}_{part}" for corpus in Corpus for part in ("passages", "vectors", "words")}
_DERIVED |= {"mentions", "items_index"}
# Credentials, and what one running store keeps for itself.
_LOCAL = {"meta", "namespaces", "tokens", "receipts", "changes", "briefed", "jobs", "llm_usage"}
_LOCAL |= {"expired_turns", "outbox", "asides"}
# Other cursors are row numbers. These tell which shipped skills the user edited or removed.
_ONLY = {"cursors": "substr(name, 1, 6) = 'skill:'"}
_COMPUTED = {"revision", ("memories", "digest")}
_JSON: dict[tuple[str, str], type] = {
    ("memories", "data"): dict,
    ("inbox", "details"): dict,
    ("journal", "effects"): dict,
    ("anchor_marks", "marks"): list,
}
TURN_NUMBERS = {"session_progress": ("last_turn", "summarised", "handed")}
"""Row numbers of turns, which travel as ids."""
_BATCH = 100


@cache
def carried(version: int = FORMAT_VERSION) -> dict[str, Table]:
    """Each table with only the columns that travel, in the order of the schema."""
    tables = {}
    for table in shared_tables(version):
        if table.name not in _DERIVED | _LOCAL:
            kept = [each for each in table.described if not _COMPUTED & {each.name, (table.name, each.name)}]
            tables[table.name] = table._replace(described=tuple(each for each in kept if each.name != table.serial))
    return tables


def records(db: Connection, table: Table, namespaces: Collection[str] | None) -> Iterator[Record]:
    """In an order that survives an import. None is every namespace."""
    where = ["1 = 1" if namespaces is None else f"namespace IN {marks(namespaces)}", _ONLY.get(table.name, "1 = 1")]
    keyed = sorted((each for each in table.described if each.place_in_key), key=lambda each: each.place_in_key)
    order = table.serial or ", ".join(f'"{each.name}"' for each in keyed or table.described)
    columns = ", ".join(_selected(table.name, each.name) for each in table.described)
    sql = f"SELECT {columns} FROM {table.name} r WHERE {' AND '.join(where)} ORDER BY {order}"
    for batch in db.batches(sql, list(namespaces or ()), _BATCH):
        for row in batch:
            pairs = zip(table.described, row, strict=True)
            yield {"table": table.name} | {each.name: _written(table.name, each, value) for each, value in pairs}


def row_from(record: Mapping[str, Any], version: int = FORMAT_VERSION) -> Record:
    """The columns as they are stored. Raises `ValueError` with the cause."""
    if not isinstance(name := record.get("table"), str) or name not in carried(version):
        raise ValueError(f"an export has no table {name!r}")
    columns = carried(version)[name].described
    if unknown := record.keys() - {"table", *(each.name for each in columns)}:
        raise ValueError(f"the table {name} has no field {min(unknown)!r}")
    row = {}
    for column in columns:
        try:
            row[column.name] = _stored(name, column, record.get(column.name))
        except (ValueError, OverflowError):
            raise ValueError(f"its {column.name} is missing or not valid") from None
    return row


def _selected(table: str, column: str) -> str:
    if column not in TURN_NUMBERS.get(table, ()):
        return f'"{column}"'
    session = "t.namespace = r.namespace AND t.session = r.session AND t.project = r.project"
    return f"(SELECT t.id FROM turns t WHERE {session} AND t.seq <= r.{column} ORDER BY t.seq DESC LIMIT 1)"


def _written(table: str, column: Column, value: Any) -> Any:
    if value is None:
        return None
    if (table, column.name) in _JSON:
        return json.loads(value)
    if _is_time(table, column):
        return from_micros(value).isoformat()
    if column.type == "BLOB":
        return base64.b64encode(value).decode()
    return value + 0.0 if isinstance(value, float) else value  # SQLite has no negative zero


def _stored(table: str, column: Column, value: Any) -> Any:
    is_turn = column.name in TURN_NUMBERS.get(table, ())
    if value is None and (is_turn or not column.is_required):
        return None
    shape = _JSON.get((table, column.name))
    if shape and isinstance(value, shape):
        return _stored_text(json.dumps(value, ensure_ascii=table != "memories", allow_nan=False))
    if _is_time(table, column):
        if not isinstance(value, str) or not (moment := datetime.fromisoformat(value)).tzinfo:
            raise ValueError
        return to_micros(from_micros(to_micros(moment)))  # overflows here, not when it is next read
    if column.type == "BLOB":
        return base64.b64decode(_stored_text(value), validate=True)
    if is_turn or (column.type == "TEXT" and not shape):
        return _stored_text(value)
    if column.type in ("BIGINT", "INTEGER") and type(value) is int and abs(value) < 2**63:
        return value
    if column.type == "DOUBLE PRECISION" and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    raise ValueError


def _stored_text(value: object) -> str:
    if not isinstance(value, str) or storable(value) != value:
        raise ValueError
    return value


def _is_time(table: str, column: Column) -> bool:
    """A branch's `named_at` and `held_at` are sizes."""
    return column.type == "BIGINT" and column.name.rpartition("_")[2] == "at" and table != "branches"


# Reads everything that a caller may take out, from one snapshot.

# They let their holder test guesses at what was forgotten, as only a writer otherwise can.
_FOR_WRITERS = ("fingerprints", "fingerprint_keys")


@operation(reads=True)
def export_records(ctx: Context) -> list[dict[str, object]]:
    """The rows of the caller's own namespace, and of the shared ones that it reads."""
    found: list[Record] = []
    stream_records(ctx, found.append, all_agents=False)
    return found


def stream_records(ctx: Context, take: Callable[[Record], object], all_agents: bool) -> None:
    """For a caller in the store's own process, which need not hold all rows at once."""
    for record in _records(ctx, all_agents):
        take(record)


def _records(ctx: Context, all_agents: bool) -> Iterator[Record]:
    if all_agents:
        ctx.caller.require_store("Exporting all agents")
    ctx.runtime.uses.flush()
    with ctx.read() as (db, view):
        writable = [name for name in view.versions if ctx.caller.may_write(name)]
        for table in carried().values():
            namespaces = writable if table.name in _FOR_WRITERS else list(view.versions)
            yield from records(db, table, None if all_agents else namespaces)
