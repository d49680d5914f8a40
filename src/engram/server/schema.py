"""From a request's JSON to an operation's arguments. Their shape is checked here, their values by the operation."""

import inspect
import json
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, create_model
from pydantic.json_schema import JsonSchemaMode

from engram import __version__
from engram.core import wire
from engram.core.errors import InvalidInput
from engram.core.requests import from_mapping
from engram.remote import headers
from engram.runtime import READS, Operation, every_operation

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


# The OpenAPI document, made from the operations' annotations.

_MODE: JsonSchemaMode = "validation"
_ERROR = {
    "type": "object",
    "properties": {
        "error": {"type": "string", "description": "The name of the Python exception, such as NotFound."},
        "message": {"type": "string", "description": "One line with the cause and the remedy."},
        "candidates": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["error", "message"],
}


def document() -> dict[str, Any]:
    adapters: list[tuple[tuple[str, str], JsonSchemaMode, TypeAdapter[Any]]] = []
    for name, operation in every_operation().items():
        adapters.append(((name, "request"), _MODE, TypeAdapter(_request_model(operation))))
        adapters.append(((name, "result"), _MODE, TypeAdapter(wire.hints_of(operation)["return"])))
    schemas, shared = TypeAdapter.json_schemas(adapters, ref_template="#/components/schemas/{model}")
    paths = {
        f"/v1/{name}": {"post": _described(each, schemas[(name, "request"), _MODE], schemas[(name, "result"), _MODE])}
        for name, each in every_operation().items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Engram", "version": __version__},
        "security": [{"token": []}],
        "paths": {
            **paths,
            "/healthz": {"get": {**_plain("Whether the server can reach its store."), "security": []}},
            "/metrics": {"get": _plain("Prometheus metrics.")},
        },
        "components": {
            "schemas": {**shared["$defs"], "Error": _ERROR},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _request_model(operation: Operation) -> Any:
    name = f"{operation.__name__.title().replace('_', '')}Request"
    arguments: dict[str, Any] = parameters_of(operation)
    return create_model(name, __config__=ConfigDict(extra="forbid"), **arguments)


def _described(operation: Operation, request: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    name = operation.__name__
    return {
        "operationId": name,
        "summary": name.replace("_", " ").capitalize(),
        "description": inspect.getdoc(operation) or "",
        "parameters": [
            {"name": header, "in": "header", "description": meaning, "schema": {"type": "string"}}
            for header, meaning in headers.MEANINGS.items()
            if not (header == headers.RETRY_KEY and name in READS)
        ],
        "requestBody": {"content": {"application/json": {"schema": request}}},
        "responses": {
            "200": _json("The result.", result),
            "default": _json("A refusal or a fault.", {"$ref": "#/components/schemas/Error"}),
        },
    }


def _json(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _plain(summary: str) -> dict[str, Any]:
    return {
        "summary": summary,
        "responses": {"200": {"description": "The answer."}, "default": {"description": "A fault."}},
    }
