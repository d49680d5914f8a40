"""Records and errors as JSON. Type annotations say how to read them back.

Not by pydantic: each command that asks the resident comes through here, and loading pydantic takes 0.1 s.
"""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from datetime import date, datetime
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from engram.core import errors
from engram.core.errors import Ambiguous, EngramError, InvalidInput
from engram.core.records import fields_of
from engram.core.requests import Names

_PLAIN = frozenset([str, int, float, bool, NoneType])


class Redacted(dict[str, Any]):
    """A row whose secrets are gone. It is sent as it is, since its keys and hashes may look like secrets."""


@cache
def hints_of(annotated: Any) -> dict[str, Any]:
    return {name: list[str] if hint == Names else hint for name, hint in get_type_hints(annotated).items()}


def to_json(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, date):
        return value.isoformat()
    if is_dataclass(value):
        value = fields_of(value)
    if isinstance(value, Mapping):
        return {key: each if type(each) in _PLAIN else to_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple | frozenset):
        return [to_json(each) for each in value]
    raise InvalidInput(f"A {type(value).__name__} cannot be sent as JSON. Use strings, numbers, lists and dicts.")


def from_json(value: Any, hint: Any) -> Any:
    """Rebuilds records and no more: the operations themselves check the values."""
    if value is None or hint in _PLAIN:
        return value
    origin, inner = _parts_of(hint)
    if origin in (Union, UnionType):
        choices = [each for each in inner if each is not NoneType]
        return from_json(value, choices[0]) if len(choices) == 1 else value
    if origin is tuple and inner[-1] is not Ellipsis:
        return tuple(from_json(each, its) for each, its in zip(value, inner, strict=True))
    if origin in (list, Sequence, tuple, frozenset):
        return (list if origin is Sequence else origin)(from_json(each, inner[0]) for each in value)
    if origin is dict:
        return {key: from_json(each, inner[1]) for key, each in value.items()} if isinstance(value, dict) else value
    if hint is datetime:
        return datetime.fromisoformat(value)
    if isinstance(hint, type) and is_dataclass(hint):
        return hint(**fields_from_json(value, hint))
    return hint(value) if isinstance(hint, type) and issubclass(hint, Enum) else value


@cache
def _parts_of(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(hint), get_args(hint)


def fields_from_json(values: Mapping[str, Any], annotated: Any) -> dict[str, Any]:
    """A record's fields, or a function's arguments. Names that a later version added are passed over."""
    hints = hints_of(annotated)
    return {name: from_json(each, hints[name]) for name, each in values.items() if name in hints}


def error_to_json(error: EngramError) -> dict[str, Any]:
    candidates = {"candidates": list(error.candidates)} if isinstance(error, Ambiguous) else {}
    return {"error": type(error).__name__, "message": str(error), **candidates}


def error_from_json(sent: Mapping[str, Any]) -> EngramError:
    sort = getattr(errors, str(sent["error"]), EngramError)
    if sort is Ambiguous:
        return Ambiguous(sent["message"], tuple(sent.get("candidates", ())))
    known: type[EngramError] = sort if isinstance(sort, type) and issubclass(sort, EngramError) else EngramError
    return known(sent["message"])
