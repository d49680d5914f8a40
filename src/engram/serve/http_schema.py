"""The OpenAPI document, made from the operations' annotations."""

import inspect
from typing import Any

from pydantic import ConfigDict, TypeAdapter, create_model
from pydantic.json_schema import JsonSchemaMode

from engram import __version__
from engram.backend import Operation
from engram.domain import wire
from engram.operations import OPERATIONS, READS
from engram.remote import headers
from engram.serve.http_arguments import parameters_of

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
    for name, operation in OPERATIONS.items():
        adapters.append(((name, "request"), _MODE, TypeAdapter(_request_model(operation))))
        adapters.append(((name, "result"), _MODE, TypeAdapter(wire.hints_of(operation)["return"])))
    schemas, shared = TypeAdapter.json_schemas(adapters, ref_template="#/components/schemas/{model}")
    paths = {
        f"/v1/{name}": {"post": _described(each, schemas[(name, "request"), _MODE], schemas[(name, "result"), _MODE])}
        for name, each in OPERATIONS.items()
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
