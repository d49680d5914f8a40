"""From a request's JSON to an operation's arguments. Their shape is checked here, their values by the operation."""

import inspect
import json
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from engram.backend import Operation
from engram.domain import wire
from engram.domain.errors import InvalidInput
from engram.domain.requests import from_mapping

# For arguments that have no default of their own, and cannot be null.
_USUAL = {"embed": True, "limit": 20, "by": "turn", "budget": 2000, "audience": "private", "most": 1024}
_SHAPES: dict[Any, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


@cache
def parameters_of(operation: Operation) -> dict[str, tuple[Any, Any]]:
    """Each argument's type and its default as JSON, which is `...` for one that is required."""
    hints, found = wire.hints_of(operation), {}
    for position, parameter in enumerate(list(inspect.signature(operation).parameters.values())[1:]):
        hint = hints[parameter.name]
        has_own = parameter.default is not parameter.empty
        found[parameter.name] = (
            hint,
            wire.to_json(parameter.default) if has_own else _usual(parameter.name, hint, position),
        )
    return found


def arguments_from(body: bytes, operation: Operation) -> dict[str, Any]:
    try:
        given = _shaped(json.loads(body.strip() or b"{}"), dict, "request")
    except InvalidInput:
        raise
    except (ValueError, RecursionError):
        raise InvalidInput("The request is not JSON. Send the arguments as one JSON object.") from None
    known = parameters_of(operation)
    if unknown := [name for name in given if name not in known]:
        raise InvalidInput(
            f"Unknown argument {unknown[0]!r}. Use {'any of: ' + ', '.join(known) if known else 'none'}."
        )
    if absent := [name for name, (_, default) in known.items() if default is ... and name not in given]:
        raise InvalidInput(f"The argument {absent[0]!r} is missing. Add it.")
    return {name: _built(given.get(name, default), hint, name) for name, (hint, default) in known.items()}


def _usual(name: str, hint: Any, position: int) -> Any:
    if NoneType in get_args(hint):
        return None
    if get_origin(hint) is list and position:
        return []
    if is_dataclass(hint) and all(each.default is not MISSING for each in fields(hint)):
        return {}
    return _USUAL.get(name, ...)


def _built(value: Any, hint: Any, name: str) -> Any:
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        choices = [each for each in inner if each is not NoneType]
        if value is None and NoneType in inner:
            return None
        return _built(value, choices[0], name) if len(choices) == 1 else value
    if origin is tuple and inner[-1] is not Ellipsis:
        if len(_shaped(value, list, name)) != len(inner):
            raise InvalidInput(f"Each of the {name} has {len(inner)} parts. See /openapi.json.")
        return tuple(_built(each, its, name) for each, its in zip(value, inner, strict=True))
    if origin in (list, tuple, frozenset):
        return origin(_built(each, inner[0], name) for each in _shaped(value, list, name))
    if isinstance(hint, type) and is_dataclass(hint):
        return from_mapping(hint, value)
    if (origin or hint) in _SHAPES:
        return _shaped(value, origin or hint, name)
    try:
        return wire.from_json(value, hint)
    except (ValueError, TypeError):
        raise InvalidInput(f"Cannot read the {name}. See /openapi.json for its form.") from None


def _shaped(value: Any, shape: type, name: str) -> Any:
    if type(value) is not shape and (type(value), shape) != (int, float):
        raise InvalidInput(f"The {name} must be {_SHAPES[shape]}, not {type(value).__name__}. Pass {_SHAPES[shape]}.")
    return value
