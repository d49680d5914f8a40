"""An operation's JSON, from its annotations: reading a request, and the OpenAPI document.

The shape of the arguments is checked here, their values by the operation.
"""

import inspect
import json
from collections.abc import Sequence
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    SkipValidation,
    Strict,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic.json_schema import JsonSchemaMode
from pydantic_core import ErrorDetails

from engram import __version__
from engram.core import wire
from engram.core.errors import InvalidInput
from engram.core.records import Draft
from engram.core.requests import Entry, Filters, from_mapping
from engram.features.items.values import ItemChange, ItemFilter
from engram.remote import headers
from engram.runtime import READS, Operation, every_operation

# Operations check these themselves, so that a server refuses a field in the same words as the library.
_CHECKED_LATER = (Draft, Entry, Filters, ItemChange, ItemFilter)
_SHAPES = {
    "string_type": "a string",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "an object",
    "model_type": "an object",
}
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


@cache
def request_model(operation: Operation) -> type[BaseModel]:
    """Checks a request, and describes it in the OpenAPI document."""
    name = f"{operation.__name__.title().replace('_', '')}Request"
    hints, (_, *parameters) = wire.hints_of(operation), inspect.signature(operation).parameters.values()
    arguments: dict[str, Any] = {
        each.name: (_checked(hints[each.name]), ... if each.default is each.empty else each.default)
        for each in parameters
    }
    return create_model(name, __config__=ConfigDict(extra="forbid"), **arguments)


def arguments_from(body: bytes, operation: Operation) -> dict[str, Any]:
    try:
        return dict(request_model(operation).model_validate(json.loads(body.strip() or b"{}")))
    except ValidationError as error:
        # A misspelt argument is unknown and missing at once, and the first says more.
        fault = min(error.errors(), key=lambda each: (each["type"] != "extra_forbidden", each["type"] != "missing"))
        raise InvalidInput(_in_words(fault, operation)) from None
    except (ValueError, RecursionError):
        raise InvalidInput("The request is not JSON. Send the arguments as one JSON object.") from None


def _checked(hint: Any) -> Any:
    """The annotation as pydantic should read it: `"3"` is no number, and a long list ends at its first fault."""
    origin, inner = get_origin(hint), get_args(hint)
    if hint in _CHECKED_LATER:
        return Annotated[hint, PlainValidator(partial(from_mapping, hint), json_schema_input_type=hint)]
    if origin in (Union, UnionType):
        return _checked(inner[0]) | None if inner[1:] == (NoneType,) else Annotated[hint, SkipValidation]
    if origin in (list, Sequence, tuple):
        sort = list if origin is Sequence else origin
        return Annotated[sort[tuple(map(_checked, inner))], Field(fail_fast=True)]
    return Annotated[hint, Strict()] if hint in (str, int, float, bool) else hint


def _in_words(fault: ErrorDetails, operation: Operation) -> str:
    name, *inside = fault["loc"] or ["request"]
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if fault["type"] == "extra_forbidden":
        known = ", ".join(request_model(operation).model_fields)
        return f"Unknown argument {name!r}. Use {f'any of: {known}' if known else 'none'}."
    if fault["type"] == "missing" and not inside:
        return f"The argument {name!r} is missing. Add it."
    if (shape := _SHAPES.get(fault["type"])) and all(isinstance(each, int) for each in inside):
        return f"The {name} must be {shape}, not {type(fault['input']).__name__}. Pass {shape}."
    return f"Cannot read the {name}. See /openapi.json for its form."


@cache
def document() -> dict[str, Any]:
    adapters: list[tuple[tuple[str, str], JsonSchemaMode, TypeAdapter[Any]]] = []
    for name, operation in every_operation().items():
        adapters.append(((name, "request"), _MODE, TypeAdapter(request_model(operation))))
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
