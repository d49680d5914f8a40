"""The HTTP application: operations at POST /v1/NAME, MCP at /mcp, pages at /ui, and what an operator needs."""

import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from ipaddress import ip_address

from anyio import to_thread
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from engram import __version__
from engram.api import Engram
from engram.core import wire
from engram.core.errors import InvalidInput, NotFound, StoreError
from engram.core.times import system_clock
from engram.features.schedule import Worker
from engram.mcp import server as mcp_server
from engram.remote import headers
from engram.runtime import READS, Context, LocalBackend, Operation, Runtime, every_operation
from engram.server import receipts, schema
from engram.server.gate import WEB, Gate, Metrics, as_shown, log_as_json, tell
from engram.web import process
from engram.web.access import Refusal, as_json, response_to
from engram.web.logins import TokenLogin
from engram.web.site import Site

_IDLE_CONNECTION_SECONDS = 75  # longer than clients and proxies keep theirs, so that they close first


def create_app(memory: Engram, hosts: Iterable[str] = ()) -> Starlette:
    """Serves the store that `memory` holds open, which stays the caller's to close. `hosts` are the server's names."""
    if not isinstance(memory.backend, LocalBackend):
        raise InvalidInput("The store is another server. Give --store a SQLite path or a PostgreSQL URL.")
    runtime, metrics, sessions = memory.backend.runtime, Metrics(), _mcp_sessions(memory, memory.backend.runtime)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        worker = Worker(runtime, memory.caller, all_agents=True, on_fault=_tell_of_jobs)
        async with sessions.run():
            worker.start()
            try:
                yield
            finally:
                await to_thread.run_sync(worker.stop)

    site = Site(memory, TokenLogin(memory, runtime.database), as_shown=partial(as_shown, runtime))
    routes = [
        *(Route(f"/v1/{name}", _endpoint(runtime, each), methods=["POST"]) for name, each in every_operation().items()),
        # Without sessions the server has nothing to send unasked, so there is no stream to GET.
        Route("/mcp", StreamableHTTPASGIApp(sessions), methods=["POST"]),
        Route("/healthz", lambda _: _health(runtime)),
        Route("/metrics", lambda _: Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)),
        Route("/openapi.json", lambda _: as_json(schema.document())),
        *(Route(path, site.respond, methods=["GET", "POST"]) for path in (WEB, f"{WEB}/{{rest:path}}")),
    ]
    gate = Middleware(Gate, runtime=runtime, hosts=hosts, metrics=metrics, routes={each.path for each in routes})
    app = Starlette(
        routes=routes, middleware=[gate], exception_handlers={HTTPException: _no_such_route}, lifespan=lifespan
    )
    app.router.redirect_slashes = False
    return app


def _endpoint(runtime: Runtime, operation: Operation) -> Callable[[Request], Awaitable[Response]]:
    name = operation.__name__

    def run(request: Request, body: bytes) -> Response:
        ctx = Context(runtime, request.state.caller, headers.time_from(request.headers) or system_clock())
        runtime.asked_at = time.monotonic()
        arguments = schema.arguments_from(body, operation)
        if name in READS or not (key := request.headers.get(headers.RETRY_KEY)):
            return as_json(wire.to_json(operation(ctx, **arguments)))
        receipt = receipts.receipt_id(request.state.secret, key, name, body)
        return as_json(wire.to_json(receipts.run_once(ctx, receipt, operation, arguments)))

    async def endpoint(request: Request) -> Response:
        return await to_thread.run_sync(run, request, await request.body())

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


def _tell_of_jobs(fault: Exception) -> None:
    tell("jobs could not run", level=logging.WARNING, fault=fault)


def serve(memory: Engram, host: str, port: int, names: Iterable[str]) -> None:
    """Returns after SIGTERM or Ctrl-C, once the requests under way are answered."""
    app, patience = create_app(memory, [host, *names]), memory.settings.server.shutdown_seconds
    timeouts = {"timeout_keep_alive": _IDLE_CONNECTION_SECONDS, "timeout_graceful_shutdown": patience}
    process.run(app, host, port, partial(_start, memory), "--host or --port", **timeouts)
    tell("stopped")


def _start(memory: Engram, address: str, port: int) -> None:
    log_as_json()
    assert isinstance(memory.backend, LocalBackend)
    threading.Thread(target=memory.backend.runtime.encoders.get, daemon=True).start()
    if mirror := memory.backend.runtime.mirror:
        mirror.drain_soon()
    # Asked first, so that a server which has said that it listens outlives its database.
    is_closed = all(token.revoked_at for token in memory.tokens())
    tell("listening", url=f"http://{f'[{address}]' if ':' in address else address}:{port}", version=__version__)
    if not ip_address(address).is_loopback:
        tell("Traffic is not encrypted. Use a private network or a TLS proxy.", level=logging.WARNING)
    if is_closed:
        tell("No client can get in yet. Run `engram token create --agent NAME`.", level=logging.WARNING)
