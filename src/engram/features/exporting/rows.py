"""A store's rows as JSON records that mean the same in any store, and back."""

import base64
import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from engram.core.checks import storable
from engram.core.times import from_micros, to_micros
from engram.db.database import Connection, marks
from engram.db.holdings import Holding, Kept
from engram.db.schema import Column
from engram.runtime import Context, every_holding, operation

Record = dict[str, Any]
_COMPUTED = ("revision", "digest")
# They let their holder test guesses at what was forgotten, as only a writer otherwise can.
FOR_WRITERS = ("fingerprints", "fingerprint_keys")
_BATCH = 100


@cache
def carried() -> dict[str, list[Column]]:
    """The tables that an export has, in its order, each with the columns that travel."""
    return {
        name: [each for each in holding.table.described if each.name not in (*_COMPUTED, holding.table.serial)]
        for name, holding in every_holding().items()
        if holding.kept is Kept.EXPORTED
    }


@operation(reads=True)
def export_records(ctx: Context) -> list[dict[str, object]]:
    """The rows of the caller's own namespace, and of the shared ones that it reads."""
    found: list[Record] = []
    stream_records(ctx, found.append, all_agents=False)
    return found


def stream_records(ctx: Context, take: Callable[[Record], object], all_agents: bool) -> None:
    """From one snapshot, for a caller in the store's own process, which need not hold all rows at once."""
    if all_agents:
        ctx.caller.require_store("Exporting all agents")
    ctx.runtime.uses.flush()
    with ctx.read() as (db, view):
        writable = [name for name in view.versions if ctx.caller.may_write(name)]
        for table in carried():
            namespaces = writable if table in FOR_WRITERS else list(view.versions)
            for record in _records(db, every_holding()[table], None if all_agents else namespaces):
                take(record)


def row_from(record: Mapping[str, Any]) -> Record:
    """The columns as they are stored. Raises `ValueError` with the cause."""
    if not isinstance(name := record.get("table"), str) or name not in carried():
        raise ValueError(f"an export has no table {name!r}")
    holding, columns, row = every_holding()[name], carried()[name], {}
    if unknown := record.keys() - {"table", *(each.name for each in columns)}:
        raise ValueError(f"the table {name} has no field {min(unknown)!r}")
    for column in columns:
        try:
            row[column.name] = _stored(holding, column, record.get(column.name))
        except (ValueError, OverflowError):
            raise ValueError(f"its {column.name} is missing or not valid") from None
        if row[column.name] is not None:
            holding.check(column.name, row[column.name])
    if holding.check_imported:
        holding.check_imported(row)
    return row


def _records(db: Connection, holding: Holding, namespaces: Collection[str] | None) -> Iterator[Record]:
    """In an order that survives an import. None is every namespace."""
    columns, table = carried()[holding.name], holding.table
    order = table.serial or ", ".join(f'"{name}"' for name in table.key or table.columns)
    selected = ", ".join(_selected(holding, each.name) for each in columns)
    whose = "1 = 1" if namespaces is None else f"namespace IN {marks(namespaces)}"
    sql = f"SELECT {selected} FROM {holding.name} r WHERE {whose} AND {holding.exported_if} ORDER BY {order}"
    for batch in db.batches(sql, list(namespaces or ()), _BATCH):
        for row in batch:
            pairs = zip(columns, row, strict=True)
            yield {"table": holding.name} | {each.name: _written(holding, each, value) for each, value in pairs}


def _selected(holding: Holding, column: str) -> str:
    if column not in holding.turn_numbers:
        return f'"{column}"'
    session = "t.namespace = r.namespace AND t.session = r.session AND t.project = r.project"
    return f"(SELECT t.id FROM turns t WHERE {session} AND t.seq <= r.{column} ORDER BY t.seq DESC LIMIT 1)"


def _written(holding: Holding, column: Column, value: Any) -> Any:
    if value is None:
        return None
    if holding.json.get(column.name, str) is not str:
        return json.loads(value)
    if holding.is_time(column):
        return from_micros(value).isoformat()
    if column.type == "BLOB":
        return base64.b64encode(value).decode()
    return value + 0.0 if isinstance(value, float) else value  # SQLite has no negative zero


def _stored(holding: Holding, column: Column, value: Any) -> Any:
    is_turn, shape = column.name in holding.turn_numbers, holding.json.get(column.name, str)
    if value is None and (is_turn or not column.is_required):
        return None
    if shape is not str and isinstance(value, shape):
        return _stored_text(json.dumps(value, ensure_ascii=holding.name != "memories", allow_nan=False))
    if holding.is_time(column):
        if not isinstance(value, str) or not (moment := datetime.fromisoformat(value)).tzinfo:
            raise ValueError
        return to_micros(from_micros(to_micros(moment)))  # overflows here, not when it is next read
    if column.type == "BLOB":
        return base64.b64decode(_stored_text(value), validate=True)
    if is_turn or (column.type == "TEXT" and shape is str):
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
