"""The process of `engram ui`: the site alone, on loopback."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from engram.api import Engram
from engram.domain.errors import EngramError, NotAllowed
from engram.serve.http_access import Hosts
from engram.serve.http_errors import response_to
from engram.serve.listening import UVICORN, listening
from engram.serve.web.logins import LinkDoor
from engram.serve.web.site import Site


def create_app(site: Site) -> Starlette:
    hosts = Hosts(())

    async def respond(request: Request) -> Response:
        try:
            hosts.check(request.headers)
        except NotAllowed as error:
            return response_to(error)
        return await site.respond(request) if request.scope["path"].startswith("/ui") else RedirectResponse("/ui/")

    return Starlette(routes=[Route("/{rest:path}", respond, methods=["GET", "POST"])])


def serve(
    memory: Engram, port: int, on_ready: Callable[[Callable[[], str]], None], after_change: Callable[[Engram], object]
) -> None:
    """Returns after SIGTERM or Ctrl-C. `on_ready` gets the function that makes one-time links."""
    door = LinkDoor(memory)
    app = create_app(Site(memory, door, after_change=after_change))
    server = uvicorn.Server(uvicorn.Config(app, **UVICORN))
    with listening("127.0.0.1", port, "--port") as listener:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        threading.Thread(target=_warm_up, args=[memory], daemon=True).start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        on_ready(lambda: door.new_link(address))
        server.run([listener])


def _warm_up(memory: Engram) -> None:
    """Loads the model and the index while the browser starts. The first page reports any fault."""
    with suppress(EngramError):
        memory.search("memory", limit=1)
