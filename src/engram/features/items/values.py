"""An item, and the checks and filters on its path and its JSON. Both a client and its server apply the checks."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from engram.core import limits
from engram.core.checks import ANY_SIZE, checked_count, checked_data, checked_text
from engram.core.errors import InvalidInput
from engram.language.secrets import redact

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


@dataclass(frozen=True, kw_only=True)
class Item:
    path: tuple[str, ...]
    data: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    revision: int
    """Changes with every write of the item."""
    score: float | None = None
    """How well it matches a query. None without one, and for an item that is not searched."""


@dataclass(frozen=True, kw_only=True)
class ItemChange:
    """One entry of `put_items`."""

    path: list[str]
    data: dict[str, Any] | None
    """None deletes the item."""
    searched: list[str] | None = None
    """The texts by which a query finds it. None: all the text in `data`."""
    if_revision: int | None = None
    """The revision that the item must still have; 0 if there must be no item."""


@dataclass(frozen=True, kw_only=True)
class ItemFilter:
    data: dict[str, Any] | None = None
    """What the items' fields must be, or operators such as `{"$gt": 3}`."""


def checked_path(path: object, *, may_be_empty: bool = False) -> list[str]:
    """A secret in a path is refused, since two paths that were redacted could become one."""
    if not isinstance(path, list | tuple) or not (path or may_be_empty):
        raise InvalidInput("An item's path must be a list of strings. Pass one such as ['users', 'mira'].")
    parts = [checked_text(part, "item's path", limits.ITEM_PATH_BYTES) for part in path]
    if len(as_json(parts).encode()) > limits.ITEM_PATH_BYTES:
        raise InvalidInput(f"The item's path has more than {limits.ITEM_PATH_BYTES:,} bytes. Use shorter names.")
    if labels := [label for part in parts for label in redact(part)[1]]:
        raise InvalidInput(f"The item's path holds a secret ({labels[0]}). Use another name, such as a hash of it.")
    return parts


def checked_change(change: ItemChange, limit: int = ANY_SIZE) -> ItemChange:
    if not isinstance(change.searched, list | None):
        raise InvalidInput("What is searched must be a list of strings. Pass one, or None for all of the data.")
    return ItemChange(
        path=checked_path(change.path),
        data=None if change.data is None else exact_data(change.data, limit),
        searched=change.searched and [checked_text(text, "searched text", limit) for text in change.searched],
        if_revision=None if change.if_revision is None else checked_count(change.if_revision, "revision"),
    )


def exact_data(data: object, limit: int = ANY_SIZE) -> dict[str, Any]:
    """Refuses what JSON would give back changed."""
    copy = checked_data(data, limit)
    if copy != data:
        raise InvalidInput(
            "The data has a tuple or a key that is no string, which would come back changed. Use lists and string keys."
        )
    return copy


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def check_imported(row: Mapping[str, Any]) -> None:
    if as_json(checked_path(json.loads(row["path"]))) != row["path"]:
        raise InvalidInput("An item's path must be JSON without spaces or needless escapes.")
    exact_data(json.loads(row["data"]))
    checked_change(ItemChange(path=[""], data=None, searched=json.loads(row["searched"])))


def texts_in(value: Any, name: str = "") -> Iterator[str]:
    """A short value says little without its field's name."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from texts_in(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from texts_in(each, name)
    elif value is not None and (text := str(value)).strip():
        yield f"{name}: {text}" if name and len(text.split(maxsplit=3)) <= 3 else text


def matcher(wanted: Any) -> Callable[[Any], bool]:
    """A test for values, in the language of LangGraph's filters."""
    if isinstance(wanted, list):
        tests = [matcher(each) for each in wanted]
        return lambda value: (
            isinstance(value, list) and len(value) == len(tests) and all(map(operator.call, tests, value))
        )
    if not isinstance(wanted, dict):
        return lambda value: bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        tests = [_comparison(name, bound) for name, bound in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    return fields_matcher(wanted)


def fields_matcher(wanted: dict[str, Any]) -> Callable[[Any], bool]:
    tests = {name: matcher(each) for name, each in wanted.items()}
    return lambda value: isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())


def _comparison(name: str, bound: Any) -> Callable[[Any], bool]:
    if name in _EQUALITIES:
        return lambda value: bool(_EQUALITIES[name](value, bound))
    if name not in _ORDERINGS:
        raise InvalidInput(f"A filter has no operator {name!r}. Use one of: {', '.join(_EQUALITIES | _ORDERINGS)}.")
    compare = _ORDERINGS[name]
    if (limit := _number(bound)) is not None:
        return lambda value: (number := _number(value)) is not None and compare(number, limit)
    if not isinstance(bound, str):
        raise InvalidInput(f"{name} cannot compare with a {type(bound).__name__}. Give a number or a string.")
    return lambda value: isinstance(value, str) and compare(value, bound)


def _number(value: Any) -> float | None:
    if isinstance(value, int | float):
        return value
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
