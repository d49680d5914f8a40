"""Makes a retried write take effect once.

A receipt is stored in the write's own transaction, so it holds across servers and crashes. It keeps ids and outcomes
but no text, which `forget` would miss: a repeated answer takes its text from the rows as they are now.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from enum import Enum
from typing import Any

from engram.core import wire
from engram.core.errors import EngramError
from engram.core.records import Memory, Turn, fields_of
from engram.core.times import system_clock, to_micros
from engram.db import memories, turns
from engram.db.database import Connection
from engram.db.view import View, Where
from engram.runtime import Context, Operation

_FREE_OF_TEXT = ("id", "namespace", "author", "superseded_by", "redacted", "actor", "action", "reason", "entry")
_NOTICES = ("warnings", "problems", "notices")
_COUNTS_BY_TABLE = ("rows", "added")
_NOT_KEPT = "The wording of this notice was lost with the server's first answer. See `engram review`."


class _AlreadyDone(Exception):
    """Another try of the same request committed first. Raising it rolls this one back."""


def receipt_id(token: str, key: str, name: str, body: bytes) -> str:
    """The token is not stored, so nobody can test a guess at the text against this."""
    return hashlib.sha256(json.dumps([token, key, name]).encode() + body).hexdigest()


def run_once(ctx: Context, receipt: str, operation: Operation, arguments: Mapping[str, Any]) -> Any:
    is_ours = False

    def record(db: Connection, result: Any) -> None:
        nonlocal is_ours
        row = [ctx.caller.agent, receipt, to_micros(system_clock()), json.dumps(_without_text(result))]
        if not db.run(
            "INSERT INTO receipts (namespace, id, at, answer) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", row
        ):
            raise _AlreadyDone
        is_ours = True

    if earlier := _answers(ctx, receipt, operation):
        return earlier[0]
    try:
        result = operation(replace(ctx, on_result=record), **arguments)
    except (_AlreadyDone, EngramError):
        # A try that overtook this one may be why it failed, or below, why it found nothing to do.
        if not is_ours and (earlier := _answers(ctx, receipt, operation)):
            return earlier[0]
        raise
    return result if is_ours else next(iter(_answers(ctx, receipt, operation)), result)


def _answers(ctx: Context, receipt: str, operation: Operation) -> list[Any]:
    """The request's answer if it has had one. A list, since an answer may be None."""
    sql = "SELECT answer FROM receipts WHERE namespace = ? AND id = ?"
    if not (rows := ctx.runtime.database.rows(sql, [ctx.caller.agent, receipt])):
        return []
    with ctx.read() as (db, view):
        return [_with_text(db, view, wire.from_json(json.loads(rows[0][0]), wire.hints_of(operation)["return"]))]


def _without_text(value: Any, name: str = "") -> Any:
    if name in _FREE_OF_TEXT or isinstance(value, Enum):
        return wire.to_json(value)
    if is_dataclass(value):
        return {field: _without_text(each, field) for field, each in fields_of(value).items()}
    if isinstance(value, list | tuple):
        return [_without_text(each, name) for each in value]
    if isinstance(value, str):
        return _NOT_KEPT if name in _NOTICES else ""
    if isinstance(value, Mapping) and name in _COUNTS_BY_TABLE:
        return dict(value)
    return {} if isinstance(value, Mapping) else wire.to_json(value)


def _with_text(db: Connection, view: View, value: Any) -> Any:
    """What has been erased since stays blank."""
    if isinstance(value, Memory):
        return next(iter(memories.select(db, view.any_memory().also("m.id = ?", value.id))), value)
    if isinstance(value, Turn):
        found = turns.select(db, Where("t.namespace = ? AND t.id = ?", (view.agent, value.id)))
        return replace(found[0], redacted=value.redacted) if found else value
    if isinstance(value, list):
        return [_with_text(db, view, each) for each in value]
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _with_text(db, view, each) for name, each in fields_of(value).items()})
    return value
