"""Running operations on a server."""

import json
import random
import secrets
import time
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from datetime import datetime
from typing import Any

import httpx2

from engram import __version__
from engram.core import wire
from engram.core.caller import Caller
from engram.core.checks import ANY_SIZE, checked_data
from engram.core.credentials import agent_in
from engram.core.errors import EngramError, InvalidInput, NotAllowed, StoreError, StoreUnavailable
from engram.core.http_client import client_for
from engram.core.records import Memory, fields_of
from engram.core.settings import ClientSettings
from engram.language.secrets import redact, redact_data
from engram.remote import headers
from engram.runtime import READS, Operation

_ALL_PRIVATE = "<private></private>"  # so that the server answers as it would have to the text itself
_TRY_AGAIN = (429, 502, 503, 504)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


class Outgoing:
    """Removes secrets from a request before it leaves this machine, and says so in the result."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._labels: list[str] = []
        self._by_item: list[list[str]] = []
        self.arguments = {name: self._argument(value) for name, value in arguments.items()}

    def labelled(self, result: Any) -> Any:
        """The result, with what was removed here added to its `redacted`. A batch's results follow its items."""
        if not self._labels:
            return result
        if isinstance(result, list) and len(result) == len(self._by_item):
            return [_with_labels(each, labels) for each, labels in zip(result, self._by_item, strict=True)]
        return _with_labels(result, self._labels)

    def _argument(self, value: Any) -> Any:
        if not (isinstance(value, list) and all(map(is_dataclass, value))):
            return self._clean(value)
        items = []
        for item in value:
            start = len(self._labels)
            items.append(self._clean(item))
            self._by_item.append(self._labels[start:])
        return items

    def _clean(self, value: Any, name: str = "") -> Any:
        if isinstance(value, Memory):
            return value.id
        if isinstance(value, wire.Redacted):
            return value
        if name == "data" and isinstance(value, dict):
            data, labels = redact_data(checked_data(value, ANY_SIZE))
            self._labels += labels
            return data
        if isinstance(value, str):
            text, labels = redact(value)
            self._labels += labels
            return _ALL_PRIVATE if labels and not text.strip() else text
        if isinstance(value, list | tuple):
            return [self._clean(each) for each in value]
        if is_dataclass(value) or isinstance(value, Mapping):
            fields = value if isinstance(value, Mapping) else fields_of(value)
            return {key: self._clean(each, key) for key, each in fields.items()}
        return value


def _with_labels(record: Any, labels: list[str]) -> Any:
    if not hasattr(record, "redacted"):
        return record
    return replace(record, redacted=type(record.redacted)(dict.fromkeys([*labels, *record.redacted])))


class HttpBackend:
    """Connects on the first call. A write carries a key, so that it takes effect once however often it is tried."""

    def __init__(self, location: str, token: str | None, agent: str, settings: ClientSettings) -> None:
        url = _checked_url(location)
        self._label, self._settings = location.rstrip("/"), settings
        self._agent = _agent_of(token, self._label)
        self._check_agent(agent)
        self._client = client_for(
            url,
            StoreError,
            base_url=url,
            headers={
                "Authorization": f"Bearer {token}",
                "Content-Type": "application/json",
                "User-Agent": f"engram/{__version__}",
            },
            timeout=httpx2.Timeout(settings.answer_seconds, connect=settings.connect_seconds),
        )

    def run(self, operation: Operation, caller: Caller, now: datetime | None, arguments: Mapping[str, Any]) -> Any:
        self._check_agent(caller.agent)
        if self._client.is_closed:
            raise StoreError(f"The connection to {self._label} is closed. Open a new Engram.")
        name, outgoing = operation.__name__, Outgoing(arguments)
        sent = headers.written(caller, now) | ({} if name in READS else {headers.RETRY_KEY: secrets.token_hex(16)})
        response = self._persist(name, json.dumps(wire.to_json(outgoing.arguments)).encode(), sent)
        if not response.is_success:
            raise self._error_in(response)
        try:
            return outgoing.labelled(wire.from_json(response.json(), wire.hints_of(operation)["return"]))
        except (ValueError, TypeError, AttributeError):
            raise self._not_ours(response) from None

    def close(self) -> None:
        self._client.close()

    def _check_agent(self, agent: str) -> None:
        if agent != self._agent:
            raise InvalidInput(
                f"The token is for the agent {self._agent!r}, not {agent!r}. Name no agent, or use that agent's token."
            )

    def _persist(self, name: str, body: bytes, sent: dict[str, str]) -> httpx2.Response:
        deadline, pause, may_have_run = None, _FIRST_PAUSE, False
        while True:
            try:
                response = self._client.post(f"v1/{name}", content=body, headers=sent)
            except httpx2.RequestError as error:
                may_have_run |= not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
                cause = str(error).rstrip(".") or type(error).__name__
                fault = f"Cannot reach {self._label}: {cause}. Check the address, and that `engram serve` runs."
            else:
                if response.status_code not in _TRY_AGAIN:
                    return response
                may_have_run |= response.status_code != httpx2.codes.TOO_MANY_REQUESTS
                fault = str(self._error_in(response))
            deadline = deadline or time.monotonic() + self._settings.retry_seconds
            if time.monotonic() + pause > deadline:
                doubt = f" `{name}` may or may not have taken effect." if may_have_run and name not in READS else ""
                raise StoreUnavailable(fault + doubt)
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _error_in(self, response: httpx2.Response) -> EngramError:
        try:
            return wire.error_from_json(response.json())
        except (ValueError, TypeError, LookupError):
            return self._not_ours(response)

    def _not_ours(self, response: httpx2.Response) -> EngramError:
        message = f"{self._label} answered {response.status_code}, and not as Engram does."
        if response.status_code == httpx2.codes.CONTENT_TOO_LARGE:
            return InvalidInput(f"{message} Send less at a time, or raise the proxy's limit on requests.")
        return StoreError(f"{message} Check the address, any proxy before it, and that `engram serve` runs.")


def _checked_url(location: str) -> httpx2.URL:
    try:
        url = httpx2.URL(location)
    except (httpx2.InvalidURL, UnicodeError):
        url = httpx2.URL()
    if not url.host or url.userinfo or url.query or not 0 <= (url.port or 0) < 1 << 16:
        raise InvalidInput("That is no server's address. Use http(s)://HOST:PORT, and give the token separately.")
    return url


def _agent_of(token: str | None, server: str) -> str:
    if not token:
        raise NotAllowed(f"{server} needs a token. Set ENGRAM_TOKEN, or run `engram token save`.")
    if not (agent := agent_in(token)):
        raise NotAllowed("That is not an Engram token. Make one with `engram token create` where the store is.")
    return agent
