"""What gets in: the Host and Origin of a request, its token, its rate and its size. And how it is refused."""

import json
import math
import time
from collections.abc import Iterable, Mapping
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import anyio
from starlette.requests import Request
from starlette.responses import Response

from engram.core import errors, wire
from engram.core.errors import InvalidInput, NotAllowed, StoreUnavailable
from engram.core.settings import ServerSettings
from engram.db.database import Database
from engram.features import tokens
from engram.features.tokens import Token
from engram.web.rates import Rates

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
_VALID_SECONDS = 1
_STRANGERS = "no token"
_NO_TOKEN = "This needs a token. Send it as `Authorization: Bearer TOKEN`."
_BAD_TOKEN = "The token is unknown or revoked. Make one with `engram token create` where the store is."


class Refusal(Exception):
    """An error with a status of its own."""

    def __init__(self, status: int, error: errors.EngramError, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.error, self.headers = status, error, headers


def as_json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, since an error may quote text that is not valid Unicode."""
    return Response(json.dumps(value) + "\n", status, headers, "application/json")


def response_to(fault: Refusal | errors.EngramError) -> Response:
    if isinstance(fault, Refusal):
        return as_json(wire.error_to_json(fault.error), fault.status, fault.headers)
    return as_json(wire.error_to_json(fault), status_of(fault))


def status_of(fault: errors.EngramError) -> int:
    return next((_STATUS[sort] for sort in type(fault).__mro__ if sort in _STATUS), 500)


class Hosts:
    """Keeps out web pages: those of other sites, and those whose name was made to point at this machine."""

    def __init__(self, names: Iterable[str]) -> None:
        self._named = {_hostname(name) for name in names} - {""}

    def check(self, headers: Mapping[str, str]) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _hostname(host)
        if name != "localhost" and name not in self._named and not _is_address(name):
            raise NotAllowed("The server does not answer to this name. Start it with --allow-host NAME.")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise NotAllowed("Requests from other sites' pages are refused. Send no Origin header.")


class Admission:
    """A rate for each token, and one for all requests without a valid one. Only the event loop's thread uses it.

    Behind a proxy all clients have one address, so addresses are not told apart. Past the strangers' rate, a secret is
    first looked for among the hashes of the valid ones, which are read once a second. So valid tokens still get in.
    """

    def __init__(self, database: Database, settings: ServerSettings, rates: Rates | None = None) -> None:
        self._database, self._settings, self._rates = database, settings, rates or Rates()
        self._valid: set[str] = set()
        self._valid_at, self._reading = -math.inf, anyio.Lock()

    async def token(self, secret: str) -> Token:
        """Asks the store every time, so that a revocation holds at once on every server."""
        rate, burst = self._settings.refusals_per_second, self._settings.burst
        if (wait := self._rates.wait(_STRANGERS, rate, burst)) and not await self._may_be_valid(secret):
            raise _too_many(f"Over {rate:g} requests a second have no valid token. Check yours, and try again.", wait)
        token = await anyio.to_thread.run_sync(tokens.with_secret, self._database, secret) if secret else None
        if not token or token.revoked_at:
            self._rates.take(_STRANGERS, rate)
            raise Refusal(401, NotAllowed(_BAD_TOKEN if secret else _NO_TOKEN), {"WWW-Authenticate": "Bearer"})
        self.count(token)
        return token

    def count(self, token: Token) -> None:
        """One request against its rate."""
        rate = self._settings.requests_per_second
        if wait := self._rates.wait(token.id, rate, self._settings.burst):
            raise _too_many(f"This token may send {rate:g} requests a second. Slow down, or batch them.", wait)
        self._rates.take(token.id, rate)

    async def _may_be_valid(self, secret: str) -> bool:
        async with self._reading:
            if time.monotonic() - self._valid_at > _VALID_SECONDS:
                self._valid_at = time.monotonic()
                self._valid = await anyio.to_thread.run_sync(tokens.live_hashes, self._database)
        return tokens.hashed(secret) in self._valid


def secret_in(headers: Mapping[str, str]) -> str:
    """Empty if there is none."""
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


async def body_of(request: Request, most: int, seconds: float, too_large: str) -> bytes:
    body = bytearray()
    with anyio.move_on_after(seconds):
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise Refusal(413, InvalidInput(too_large))
        return bytes(body)
    error = InvalidInput(f"The request took more than {seconds:g} seconds to arrive. Send less at a time.")
    raise Refusal(408, error, {"Connection": "close"})


def _too_many(message: str, wait: float) -> Refusal:
    return Refusal(429, StoreUnavailable(message), {"Retry-After": str(math.ceil(wait))})


def _hostname(host: str) -> str:
    try:
        return urlsplit(host if "://" in host else f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    """A number cannot be made to point elsewhere, as a name can."""
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
