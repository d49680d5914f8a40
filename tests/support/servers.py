"""Servers for tests: one in a thread of this process, which is quick, and real `engram serve` processes."""

import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx2
import pytest
import uvicorn

from benchmarks.serving import ServerProcess
from engram import Engram
from engram.core.credentials import usual_agent
from engram.server.app import create_app

SHARED = ("shared", "shared/finance", "shared/team", "shared/ops")


class Switchboard:
    """One listening socket for the whole run, which hands each token's requests to that token's own application."""

    def __init__(self, url):
        self.url, self.apps = url, {}

    async def __call__(self, scope, receive, send):
        await self.apps[dict(scope["headers"])[b"authorization"].decode().split()[1]](scope, receive, send)

    @contextmanager
    def token_to(self, store, agent):
        """The server's side is opened now, so that it reads the settings when a local Engram would."""
        with Engram(store=store, project=None) as held:
            token = held.create_token(usual_agent(None) if agent is None else agent, write=SHARED).secret
            self.apps[token] = create_app(held)
            yield token
            del self.apps[token]


@contextmanager
def in_thread(make_app, **options):
    """Gives the URL and the application, which `make_app` makes from the URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = make_app(url)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_keep_alive=75, **options))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield url, app
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def switchboard():
    with in_thread(Switchboard, lifespan="off") as (_, board):
        yield board


class Served:
    """A server on the test's store. `held` is that store, opened directly."""

    def __init__(self, url, held, opened):
        self.url, self.held, self._opened = url, held, opened
        self.http = opened.enter_context(httpx2.Client(base_url=url, trust_env=False, timeout=60))

    def token(self, agent, **grants):
        return self.held.create_token(agent, **grants).secret

    def client(self, token, **options):
        return self._opened.enter_context(Engram(**{"store": self.url, "token": token, "project": None} | options))

    def post(self, token, name, headers=None, /, **arguments):
        return self.http.post(f"/v1/{name}", json=arguments, headers={**bearer(token), **(headers or {})})


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


@pytest.fixture
def start_server(store):
    """Starts a whole server in a thread. `wrap` may put something before its application."""
    with ExitStack() as opened:

        def start(hosts=(), wrap=lambda app: app):
            held = opened.enter_context(Engram(store=store, project=None))
            url, _ = opened.enter_context(in_thread(lambda _: wrap(create_app(held, hosts))))
            return Served(url, held, opened)

        yield start


@pytest.fixture
def served(start_server):
    return start_server()


@pytest.fixture
def server_process(store, tmp_path):
    with ServerProcess(store, tmp_path / "server.log", "--workers", "1") as process:
        yield process
