"""A server of several processes behaves as one, and none of them is left behind."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest

from benchmarks.serving import ServerProcess
from engram import Engram
from tests.support.hook_client import eventually
from tests.support.postgres import execute
from tests.support.servers import bearer

pytestmark = pytest.mark.holds_store
NOTE = "The staging database listens on port 5433"
CALLS = 24  # each on a connection of its own, so that both workers get some
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)


@pytest.fixture
def start(store, tmp_path):
    with ExitStack() as running:
        yield lambda: running.enter_context(ServerProcess(store, tmp_path / "server.log", "--workers", "2"))


def call(server, token, path, headers=None, **arguments):
    method, headers = "GET" if path == "/metrics" else "POST", {**bearer(token), **(headers or {})}
    options = {"trust_env": False, "verify": False, "timeout": 90}  # no certificates need loading for plain HTTP
    return httpx2.request(method, server.url + path, json=arguments, headers=headers, **options)


def is_closed(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) != 0


@pytest.mark.long("postgres")
@pytest.mark.posix("a SIGTERM that can be caught")
def test_every_worker_knows_of_each_write_retry_limit_use_and_revocation(start, memory, write_settings):
    write_settings(f"encoder.model = 'none'\nserver.requests_per_second = 0.001\nserver.burst = {CALLS}")
    writer, reader, revoked, operator = (memory.create_token("default").secret for _ in range(4))
    server = start()

    key = {"Idempotency-Key": "once"}
    answers = [call(server, writer, "/v1/log", key, entries=[{"text": "Hi", "session": "s"}]) for _ in range(CALLS)]
    assert {each.json()[0]["id"] for each in answers} == {each.id for each in memory.turns()}
    assert len(memory.turns()) == 1
    assert {call(server, writer, "/v1/list_memories").status_code for _ in range(CALLS)} == {429}

    for _ in range(CALLS // 2):
        assert call(server, revoked, "/v1/recall", query="staging port").json() == []
    memory.revoke_token(revoked)
    assert {call(server, revoked, "/v1/list_memories").status_code for _ in range(CALLS)} == {401}

    stored = memory.remember(NOTE).memory
    for _ in range(CALLS):
        assert [hit["text"] for hit in call(server, reader, "/v1/recall", query="staging port").json()] == [NOTE]
    counted = f'engram_requests_total{{route="/v1/log",status="200"}} {CALLS}.0'
    assert counted in call(server, operator, "/metrics").text
    with httpx2.Client(base_url=server.url, headers={"Connection": "close"}, trust_env=False) as browser:
        browser.post("/ui/enter", data={"token": operator})
        assert {browser.get("/ui/", follow_redirects=True).status_code for _ in range(CALLS // 4)} == {200}
    assert server.stop() == 0
    assert memory.get(stored.id).uses == CALLS
    assert {line["level"] for line in server.lines()} == {"info"}


@pytest.mark.one_database
def test_a_worker_that_dies_is_replaced_and_none_outlives_the_server(start, memory, write_settings):
    write_settings("encoder.model = 'none'")
    token = memory.create_token("atlas").secret
    server = start()
    os.kill(server.workers()[0], KILL)
    eventually(lambda: any(line["event"] == "worker ended" for line in server.lines()))
    assert {call(server, token, "/v1/list_memories").status_code for _ in range(CALLS)} == {200}
    eventually(lambda: len(server.workers()) == 3)
    server.kill()
    assert is_closed(server)


@pytest.mark.long
def test_the_jobs_of_a_server_run_once_and_an_idle_worker_writes_its_uses(start, memory, write_settings):
    write_settings("jobs.check_seconds = 0.2")
    token, stored = memory.create_token("default").secret, memory.remember(NOTE).memory
    server = start()
    for _ in range(CALLS):
        call(server, token, "/v1/recall", query="staging port")
    overdue = {"text": "Remember that the mail scheduler listens on port 5909.", "session": "s", "at": "2026-01-01"}
    call(server, token, "/v1/log", entries=[overdue])
    eventually(lambda: memory.get(stored.id).uses == CALLS)
    assert len(eventually(lambda: memory.list()[1:])) == 1


@pytest.mark.long
def test_workers_keep_within_the_connections_that_postgres_allows(postgres_url, tmp_path, write_settings):
    write_settings("encoder.model = 'none'")
    name = postgres_url.rpartition("/")[2]
    execute(postgres_url, f"CREATE ROLE {name} SUPERUSER LOGIN PASSWORD 'clay' CONNECTION LIMIT 8")
    url = f"postgresql://{name}:clay@{postgres_url.rpartition('@')[2]}"
    with pytest.raises(RuntimeError, match="5 workers need 10 connections, and PostgreSQL allows 8"):
        ServerProcess(url, tmp_path / "log", "--workers", "5").start()
    with Engram(store=url, project=None) as held:
        token = held.create_token("atlas").secret
    with ServerProcess(url, tmp_path / "log", "--workers", "2") as server, ThreadPoolExecutor(CALLS) as pool:
        drafts = ([{"text": f"Kiln {number} is lit", "key": f"k{number}"}] for number in range(CALLS))
        answers = pool.map(lambda each: call(server, token, "/v1/remember", drafts=each), drafts)
        assert {each.status_code for each in answers} == {200}
        assert execute(postgres_url, "SELECT count(*) <= 4 FROM pg_stat_activity WHERE usename = %s", [name]) == [
            (True,)
        ]
