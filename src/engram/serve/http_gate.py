"""What every request passes through. A route is closed unless it is named here as open."""

import logging
import time
from collections.abc import Collection, Iterable

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from engram.domain.errors import EngramError, StoreError
from engram.remote import headers
from engram.runtime import Runtime
from engram.serve.http_access import Admission, Hosts, body_of, secret_in
from engram.serve.http_errors import Refusal, response_to, without_address
from engram.serve.http_records import Metrics, tell
from engram.serve.mcp_input import whole_characters
from engram.store.database import new_id

OPEN = ("/healthz",)
WEB = "/ui"
"""What is under this path has a login of its own."""
_GONE, _TOO_MANY = 499, 429


class Gate:
    """Leaves `caller` and `secret` in the state of a request that it admits."""

    def __init__(
        self, app: ASGIApp, runtime: Runtime, hosts: Iterable[str], metrics: Metrics, routes: Collection[str]
    ) -> None:
        self._app, self._runtime, self._metrics, self._routes = app, runtime, metrics, routes
        self._settings = runtime.settings.server
        self._hosts, self._admission = (
            Hosts([*hosts, *self._settings.hosts]),
            Admission(runtime.database, self._settings),
        )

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
                MutableHeaders(scope=message).update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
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
        """The fault as a client may see it."""
        if isinstance(fault, Refusal | EngramError) and not isinstance(fault, StoreError):
            return fault
        told = request.state.told
        tell("fault", level=logging.ERROR, fault=fault, **told)
        if isinstance(fault, StoreError):
            return without_address(fault, self._runtime.database.label)
        return EngramError(f"The server failed with {type(fault).__name__}. Look for {told['request']} in its log.")

    def _note(self, request: Request, status: int, seconds: float) -> None:
        route = request.scope["path"] if request.scope["path"] in self._routes else "other"  # a path may hold text
        self._metrics.requests.labels(route, str(status)).inc()
        self._metrics.seconds.labels(route).observe(seconds)
        # A flood shows in the metrics, and must not fill the disk.
        level = logging.DEBUG if status == _TOO_MANY or (route in OPEN and status < 400) else logging.INFO
        tell("request", level=level, route=route, status=status, ms=round(seconds * 1000, 1), **request.state.told)
