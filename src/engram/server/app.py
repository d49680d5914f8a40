"""The HTTP application: operations at POST /v1/NAME, MCP at /mcp, pages at /ui, and what an operator needs."""

import gc
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial

from anyio import to_thread
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from engram.api import Engram
from engram.core import wire
from engram.core.errors import NotFound, StoreError
from engram.core.settings import Settings
from engram.core.times import system_clock
from engram.mcp import server as mcp_server
from engram.remote import headers
from engram.runtime import READS, Context, LocalBackend, Operation, Runtime, every_operation
from engram.server import receipts, schema
from engram.server.chores import Jobs, done_meanwhile
from engram.server.gate import WEB, Gate, as_shown
from engram.server.metrics import Counts, Metrics
from engram.web import process
from engram.web.access import Admission, Hosts, Refusal, as_json, response_to
from engram.web.logins import TokenLogin
from engram.web.rates import Rates
from engram.web.site import Site

_IDLE_CONNECTION_SECONDS = 75  # longer than clients and proxies keep theirs, so that they close first


def create_app(
    memory: Engram,
    hosts: Iterable[str] = (),
    *,
    rates: Rates | None = None,
    counts: Counts | None = None,
    worker: int = 0,
) -> Starlette:
    """Serves the store that `memory` holds open, which stays the caller's to close. `hosts` are the server's names.

    The workers of one server share `rates` and `counts`.
    """
    assert isinstance(memory.backend, LocalBackend)
    runtime, settings = memory.backend.runtime, memory.settings.server
    sessions, admission = _mcp_sessions(memory, runtime), Admission(runtime.database, settings, rates)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        jobs = None if worker else Jobs(runtime, memory.caller, lambda: metrics.under_way > 0)
        with done_meanwhile(runtime, jobs):
            async with sessions.run():
                yield

    operations = every_operation()
    site = Site(memory, TokenLogin(memory, runtime.database, admission), as_shown=partial(as_shown, runtime))
    routes = [
        Route("/v1/{name}", _endpoint(runtime, operations), methods=["POST"]),  # routes are tried one by one
        # Without sessions the server has nothing to send unasked, so there is no stream to GET.
        Route("/mcp", StreamableHTTPASGIApp(sessions), methods=["POST"]),
        Route("/healthz", lambda _: _health(runtime)),
        Route("/metrics", lambda _: Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)),
        Route("/openapi.json", lambda _: as_json(schema.document())),
        *(Route(path, site.respond, methods=["GET", "POST"]) for path in (WEB, f"{WEB}/{{rest:path}}")),
    ]
    paths = [*(each.path for each in routes), *(f"/v1/{name}" for name in operations)]
    metrics = Metrics(counts or Counts(), worker, paths)
    gate = Middleware(Gate, runtime, Hosts([*hosts, *settings.hosts]), admission, metrics)
    app = Starlette(
        routes=routes, middleware=[gate], exception_handlers={HTTPException: _no_such_route}, lifespan=lifespan
    )
    app.router.redirect_slashes = False
    return app


def _endpoint(runtime: Runtime, operations: dict[str, Operation]) -> Callable[[Request], Awaitable[Response]]:
    def run(request: Request, name: str, body: bytes) -> Response:
        operation = operations[name]
        ctx = Context(runtime, request.state.caller, headers.time_from(request.headers) or system_clock())
        arguments = schema.arguments_from(body, operation)
        if name in READS or not (key := request.headers.get(headers.RETRY_KEY)):
            return as_json(wire.to_json(operation(ctx, **arguments)))
        receipt = receipts.receipt_id(request.state.secret, key, name, body)
        return as_json(wire.to_json(receipts.run_once(ctx, receipt, operation, arguments)))

    async def endpoint(request: Request) -> Response:
        if (name := request.path_params["name"]) not in operations:
            raise HTTPException(404)
        return await to_thread.run_sync(run, request, name, await request.body())

    return endpoint


def _mcp_sessions(memory: Engram, runtime: Runtime) -> StreamableHTTPSessionManager:
    """Each request stands alone, so that any server can answer it."""

    async def memory_for(call: mcp_server.Request) -> Engram:
        assert call.request
        return memory.acting_as(call.request.state.caller)

    most = memory.settings.server.request_bytes
    server = mcp_server.build_server(memory_for, as_shown=partial(as_shown, runtime))
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True, max_request_body_size=most)


def _health(runtime: Runtime) -> Response:
    try:
        with runtime.database.read() as db:
            db.rows("SELECT 1 FROM meta LIMIT 1")
    except StoreError:
        return as_json({"status": "unavailable"}, 503)
    return as_json({"status": "ok"})


async def _no_such_route(_: Request, fault: Exception) -> Response:
    assert isinstance(fault, HTTPException)
    error = NotFound("This server has no such route. Use POST /v1/NAME as /openapi.json lists them, or upgrade it.")
    return response_to(Refusal(fault.status_code, error, fault.headers))


def run(app: Starlette, listener: socket.socket, settings: Settings, stopped: threading.Event) -> None:
    """Returns after `stopped` is set or a signal comes, once the requests under way are answered."""
    patience = settings.server.shutdown_seconds
    # Any number of workers above one makes uvicorn share the socket in the way that Windows needs.
    server = process.server_of(
        app, timeout_keep_alive=_IDLE_CONNECTION_SECONDS, timeout_graceful_shutdown=patience, workers=2
    )
    # uvicorn's own takes a Ctrl-C that comes after the first process's word for a second one, and drops requests.
    server.handle_exit = lambda *_: stopped.set()  # type: ignore[method-assign]

    def stop_when_told() -> None:
        stopped.wait()
        server.should_exit = True

    threading.Thread(target=stop_when_told, daemon=True).start()
    gc.freeze()  # or each full collection walks through all that was imported
    gc.set_threshold(20_000)  # nearly all that a request makes is freed without the collector
    server.run([listener])
