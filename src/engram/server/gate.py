"""What every request passes through, and what the operator learns of it: a line of JSON, and metrics.

A route is closed unless it is named here as open. Neither the log nor the metrics hold anyone's text.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import cache
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from engram.core.errors import EngramError, StoreError
from engram.db.database import new_id
from engram.mcp.stdio import whole_characters
from engram.remote import headers
from engram.runtime import Runtime
from engram.server.log import tell
from engram.server.metrics import GONE, Metrics
from engram.web.access import Admission, Hosts, Refusal, body_of, response_to, secret_in

OPEN = ("/healthz",)
WEB = "/ui"
"""What is under this path has a login of its own."""
_TOO_MANY = 429
_AT_ONCE, _TURN_SECONDS = 4, 0.25


def as_shown(runtime: Runtime, fault: EngramError, **fields: Any) -> EngramError:
    """The fault as a client may see it. Where the store is concerns only the operator, who gets its faults logged."""
    if not isinstance(fault, StoreError):
        return fault
    tell("fault", level=logging.ERROR, fault=fault, **fields)
    return type(fault)(str(fault).replace(runtime.database.label, "the server's store"))


class Turns:
    """Lets a few requests run at a time, since many threads spend their time handing the interpreter to each other.

    One that is slow or waits for a lock goes on running, and no longer counts.
    """

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(_AT_ONCE)

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        await self._free.acquire()
        release = cache(self._free.release)  # only once
        timer = asyncio.get_running_loop().call_later(_TURN_SECONDS, release)
        try:
            yield
        finally:
            timer.cancel()
            release()


class Gate:
    """Leaves `caller` and `secret` in the state of a request that it admits."""

    def __init__(self, app: ASGIApp, runtime: Runtime, hosts: Hosts, admission: Admission, metrics: Metrics) -> None:
        self._app, self._runtime, self._hosts, self._admission, self._metrics = app, runtime, hosts, admission, metrics
        self._settings, self._turns = runtime.settings.server, Turns()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._handle(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._app(scope, receive, send)

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, started, status = Request(scope, receive), time.perf_counter(), GONE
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

        self._metrics.begin()
        try:
            self._hosts.check(request.headers)
            is_open = scope["path"] in (*OPEN, WEB) or scope["path"].startswith(f"{WEB}/")
            body = receive if is_open else await self._admitted(request)
            async with nullcontext() if is_open else self._turns.taken():
                await self._app(scope, body, answer)
        except ClientDisconnect:
            pass
        except Exception as fault:  # noqa: BLE001
            public = self._public(request, fault)
            if status == GONE:
                await response_to(public)(scope, receive, answer)
        finally:
            self._note(request, status, time.perf_counter() - started)

    async def _admitted(self, request: Request) -> Receive:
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
        self._metrics.end(route := self._metrics.label(request.scope["path"]), status, seconds)
        # A flood shows in the metrics, and must not fill the disk.
        level = logging.DEBUG if status == _TOO_MANY or (route in OPEN and status < 400) else logging.INFO
        tell("request", level=level, route=route, status=status, ms=round(seconds * 1000, 1), **request.state.told)
