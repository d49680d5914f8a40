"""Who gets in: the Host and Origin of a request, its token, and its rate."""

import math
import time
from collections.abc import Iterable, Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

from engram.domain.errors import NotAllowed, StoreUnavailable
from engram.domain.records import Token
from engram.domain.settings import ServerSettings
from engram.serve.http_errors import Refusal
from engram.store import tokens
from engram.store.database import Database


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


class Rates:
    """A bucket for each token. Only the event loop's thread uses it."""

    def __init__(self, settings: ServerSettings) -> None:
        self._rate, self._burst = settings.requests_per_second, settings.burst
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, token: Token) -> None:
        if not self._rate:
            return
        now = time.monotonic()
        left, then = self._buckets.get(token.id, (self._burst, now))
        left = min(self._burst, left + (now - then) * self._rate)
        if left < 1:
            error = StoreUnavailable(f"This token may send {self._rate:g} requests a second. Slow down, or batch them.")
            raise Refusal(429, error, {"Retry-After": str(math.ceil((1 - left) / self._rate))})
        self._buckets[token.id] = (left - 1, now)


def secret_in(headers: Mapping[str, str]) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise _unknown("This needs a token. Send it as `Authorization: Bearer TOKEN`.")
    return secret.strip()


def authenticated(database: Database, secret: str) -> Token:
    """Asks the store every time, so that a revocation holds at once on every server."""
    with database.read() as db:
        token = tokens.with_secret(db, secret)
    if not token or token.revoked_at:
        raise _unknown("The token is unknown or revoked. Make one with `engram token create` where the store is.")
    return token


def _unknown(message: str) -> Refusal:
    return Refusal(401, NotAllowed(message), {"WWW-Authenticate": "Bearer"})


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
