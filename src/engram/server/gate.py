"""What every request passes through, and what the operator learns of it: a line of JSON, and metrics.

A route is closed unless it is named here as open. Neither the log nor the metrics hold anyone's text.
"""

import json
import logging
import sys
import time
import traceback
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from engram.core.errors import EngramError, StoreError
from engram.db.database import new_id
from engram.mcp.stdio import whole_characters
from engram.remote import headers
from engram.runtime import Runtime
from engram.web.access import Admission, Hosts, Refusal, body_of, response_to, secret_in

logger = logging.getLogger("engram.serve")
OPEN = ("/healthz",)
WEB = "/ui"
"""What is under this path has a login of its own."""
_GONE, _TOO_MANY = 499, 429


class Metrics:
    """No label names an agent, because every token may read them."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("engram_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram("engram_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.under_way = Gauge("engram_requests_under_way", "Requests being answered.", registry=registry)


def tell(event: str, *, level: int = logging.INFO, fault: BaseException | None = None, **fields: object) -> None:
    logger.log(level, event, exc_info=fault, extra={"fields": fields})


def as_shown(runtime: Runtime, fault: EngramError, **fields: Any) -> EngramError:
    """The fault as a client may see it. Where the store is concerns only the operator, who gets its faults logged."""
    if not isinstance(fault, StoreError):
        return fault
    tell("fault", level=logging.ERROR, fault=fault, **fields)
    return type(fault)(str(fault).replace(runtime.database.label, "the server's store"))


def log_as_json() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Lines())
    logging.getLogger("engram").handlers.clear()
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)


class _Lines(logging.Formatter):
    """Exceptions and libraries' messages may quote a request, so only their sort and their place are written."""

    def format(self, record: logging.LogRecord) -> str:
        is_ours = record.name.partition(".")[0] == "engram"
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": str(record.msg).removesuffix(" %s") if is_ours else f"{record.name}:{record.lineno}",
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (fault := record.exc_info[1]):
            frames = traceback.extract_tb(fault.__traceback__)
            line["fault"] = type(fault).__name__
            line["stack"] = [f"{Path(each.filename).name}:{each.lineno} {each.name}" for each in frames]
        return json.dumps(line)


class Gate:
    """Leaves `caller` and `secret` in the state of a request that it admits."""

    def __init__(
        self, app: ASGIApp, runtime: Runtime, hosts: Iterable[str], metrics: Metrics, routes: Collection[str]
    ) -> None:
        self._app, self._runtime, self._metrics, self._routes = app, runtime, metrics, routes
        self._settings = runtime.settings.server
        self._hosts = Hosts([*hosts, *self._settings.hosts])
        self._admission = Admission(runtime.database, self._settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._handle(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._app(scope, receive, send)

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, started, status = Request(scope, receive), time.perf_counter(), _GONE
        request.state.told = {"request": new_id()}

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                sent = MutableHeaders(scope=message)
                sent.update(
                    {"Cache-Control": sent.get("Cache-Control", "no-store"), "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        with self._metrics.under_way.track_inprogress():
            try:
                await self._app(scope, await self._admitted(request), answer)
            except ClientDisconnect:
                pass
            except Exception as fault:  # noqa: BLE001
                public = self._public(request, fault)
                if status == _GONE:
                    await response_to(public)(scope, receive, answer)
        self._note(request, status, time.perf_counter() - started)

    async def _admitted(self, request: Request) -> Receive:
        self._hosts.check(request.headers)
        if request.scope["path"] in (*OPEN, WEB) or request.scope["path"].startswith(f"{WEB}/"):
            return request.receive
        request.state.secret = secret_in(request.headers)
        token = await self._admission.token(request.state.secret)
        request.state.told.update(agent=token.agent, token=token.id)
        request.state.caller = headers.caller_from(request.headers, token)
        body = await self._body(request)
        is_mcp = request.scope["path"].startswith("/mcp")
        unread: list[Message] = [{"type": "http.request", "body": whole_characters(body) if is_mcp else body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        return receive

    async def _body(self, request: Request) -> bytes:
        most = self._settings.request_bytes
        too_large = f"The request is over the limit of {most:,} bytes. Send less at a time."
        return await body_of(request, most, self._settings.upload_seconds, too_large)

    def _public(self, request: Request, fault: Exception) -> Refusal | EngramError:
        told = request.state.told
        if isinstance(fault, EngramError):
            return as_shown(self._runtime, fault, **told)
        if isinstance(fault, Refusal):
            return fault
        tell("fault", level=logging.ERROR, fault=fault, **told)
        return EngramError(f"The server failed with {type(fault).__name__}. Look for {told['request']} in its log.")

    def _note(self, request: Request, status: int, seconds: float) -> None:
        route = request.scope["path"] if request.scope["path"] in self._routes else "other"  # a path may hold text
        self._metrics.requests.labels(route, str(status)).inc()
        self._metrics.seconds.labels(route).observe(seconds)
        # A flood shows in the metrics, and must not fill the disk.
        level = logging.DEBUG if status == _TOO_MANY or (route in OPEN and status < 400) else logging.INFO
        tell("request", level=level, route=route, status=status, ms=round(seconds * 1000, 1), **request.state.told)
