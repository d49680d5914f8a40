"""Errors as responses."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from engram.domain import errors, wire

_STATUS: dict[type, int] = {
    errors.InvalidInput: 400,
    errors.NotAllowed: 403,
    errors.NotFound: 404,
    errors.Ambiguous: 409,
    errors.Forgotten: 409,
    errors.ModelError: 424,
    errors.LlmError: 424,
    errors.StoreUnavailable: 503,
}


class Refusal(Exception):
    """An error with a status of its own."""

    def __init__(self, status: int, error: errors.EngramError, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.error, self.headers = status, error, headers


def as_json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, since an error may quote text that is not valid Unicode."""
    return Response(json.dumps(value) + "\n", status, headers, "application/json")


def without_address(fault: errors.StoreError, label: str) -> errors.StoreError:
    """Where the store is concerns only the server's operator."""
    return type(fault)(str(fault).replace(label, "the server's store"))


def response_to(fault: Refusal | errors.EngramError) -> Response:
    if isinstance(fault, Refusal):
        return as_json(wire.error_to_json(fault.error), fault.status, fault.headers)
    status = next((_STATUS[sort] for sort in type(fault).__mro__ if sort in _STATUS), 500)
    return as_json(wire.error_to_json(fault), status)
