"""The server as its operator and a plain HTTP or MCP client meet it."""

import json
import socket
import subprocess
import sys

import anyio
import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from benchmarks import faults
from engram import Engram
from engram.runtime import every_operation
from tests.support.hook_client import eventually
from tests.support.servers import bearer

NOTE = "The zeppelin staging database listens on port 5433"


def test_a_plain_client_gives_only_what_it_has_to(served):
    token = served.token("atlas")
    assert served.post(token, "remember", drafts=[{"text": NOTE}]).json()[0]["action"] == "created"
    assert [hit["text"] for hit in served.post(token, "recall", query="staging port").json()] == [NOTE]
    assert "5433" in served.http.post("/v1/boot", headers=bearer(token)).json()["text"]
    for name, arguments, status, cause in (
        ("recall", {}, 400, "'query' is missing"),
        ("recall", {"query": "x", "limt": 3}, 400, "Unknown argument 'limt'"),
        ("remember", {"drafts": NOTE}, 400, "must be a list"),
        ("import_drafts", {"drafts": [], "file": {"path": "a.md", "written": "x"}}, 400, "Cannot read the file"),
        ("get", {"name": "nothing"}, 404, "nothing"),
        ("remembr", {}, 404, "no such route"),
    ):
        answer = served.post(token, name, **arguments)
        assert (answer.status_code, cause in answer.json()["message"]) == (status, True), answer.text
    assert served.http.post("/v1/recall", content=b"{", headers=bearer(token)).status_code == 400


@pytest.mark.one_database
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_mcp_client_works_over_http_as_its_tokens_agent(served, mode):
    token = served.token("atlas")

    async def converse():
        async with (
            httpx2.AsyncClient(headers={**bearer(token), "Engram-Project": "kiln"}, trust_env=False) as http,
            mcp.Client(streamable_http_client(f"{served.url}/mcp", http_client=http), mode=mode) as client,
        ):
            await client.call_tool("remember", {"text": NOTE, "kind": "fact"})
            return (await client.call_tool("recall", {"query": "staging port"})).content[0].text

    assert NOTE in anyio.run(converse)
    (saved,) = served.client(token, project="kiln").list()
    assert (saved.namespace, saved.project, saved.origin) == ("atlas", "kiln", "agent")


@pytest.mark.one_database
def test_an_mcp_call_that_is_sent_again_changes_nothing_more(served):
    """MCP has no key for a retry, and without sessions a request's id is not unique."""
    token = served.token("atlas")
    headers = {**bearer(token), "Accept": "application/json, text/event-stream", "Engram-Project": "kiln"}
    memory = served.client(token, project="kiln")

    def state():
        found = [
            each for status in ("open", "resolved", "archived", "superseded") for each in memory.list(status=status)
        ]
        return [(each.id, each.text, each.status, each.confidence) for each in found], len(memory.review())

    for name, arguments in (
        ("remember", {"text": NOTE, "key": "port"}),
        ("remember", {"text": "Never force-push to the release branch", "kind": "feedback"}),
        ("remember", {"text": "Always sign the tags", "layer": "invariant"}),
        ("remember", {"text": "Next: fire the kiln", "kind": "handoff"}),
        ("update", {"id": "port", "text": NOTE.replace("5433", "5434")}),
        ("update", {"id": "port", "status": "resolved"}),
        ("forget", {"id": "port"}),
    ):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        states = [state()]
        for _ in range(2):
            assert not served.http.post("/mcp", json=call, headers=headers).json()["result"].get("isError")
            states.append(state())
        assert states[0] != states[1] == states[2], (name, arguments)


@pytest.mark.long
def test_schemathesis_finds_no_server_error_and_no_answer_off_the_schema(start_server, write_settings):
    write_settings("[server]\nrequests_per_second = 0")
    served = start_server()
    token = served.token("atlas", write=["shared"])
    document = served.http.get("/openapi.json", headers=bearer(token)).json()
    assert {f"/v1/{name}" for name in every_operation()} <= document["paths"].keys()
    # Random text in these would stop most requests at the door. Only one operation is given them.
    for path, item in document["paths"].items():
        if path != "/v1/remember":
            item.get("post", {}).pop("parameters", None)
    with open("openapi.json", "w", encoding="utf-8") as file:  # noqa: PTH123
        json.dump(document, file)
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--url", served.url]
    command += ["--header", f"Authorization: Bearer {token}", "--max-examples=15", "--generation-deterministic"]
    command += ["--checks=not_a_server_error,response_schema_conformance", "--phases=coverage,fuzzing"]
    done = subprocess.run([*command, "--suppress-health-check=all"], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    assert 'route="/v1/recall",status="200"' in served.http.get("/metrics", headers=bearer(token)).text


@pytest.mark.one_database
@pytest.mark.posix("a SIGTERM that can be caught")
def test_the_log_and_the_metrics_hold_no_text_and_no_token(server_process, memory, engram):
    token = memory.create_token("atlas").secret
    with httpx2.Client(base_url=server_process.url, headers=bearer(token), trust_env=False) as http:
        assert http.get("/healthz", headers={"Authorization": "none"}).json() == {"status": "ok"}
        http.post("/v1/remember", json={"drafts": [{"text": NOTE}]}, headers={"Engram-Project": "zeppelin"})
        http.post("/v1/get", json={"name": "zeppelin"})
        http.post("/zeppelin?zeppelin")
        http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "zeppelin", "params": {"zeppelin": 1}})
        metrics = http.get("/metrics").text
    assert 'engram_requests_total{route="/v1/remember",status="200"} 1.0' in metrics
    taken = engram("serve", "--port", server_process.url.rpartition(":")[2])
    assert (taken.returncode, "Choose another --host or --port" in taken.stderr) == (1, True)
    assert server_process.stop() == 0
    told = [(line["route"], line["status"], line["agent"]) for line in server_process.lines() if "route" in line]
    assert told[:3] == [("/v1/remember", 200, "atlas"), ("/v1/get", 404, "atlas"), ("other", 404, "atlas")]
    assert not [word for word in ("zeppelin", token[-64:]) if word in server_process.log.read_text() + metrics]


@pytest.mark.one_database
@pytest.mark.posix("a SIGTERM that can be caught")
def test_a_server_that_is_told_to_stop_answers_the_request_under_way(server_process, memory):
    token, body = memory.create_token("default").secret, json.dumps({"drafts": [{"text": NOTE}]}).encode()
    address = ("127.0.0.1", int(server_process.url.rpartition(":")[2]))

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    with socket.create_connection(address) as connection:
        head = f"POST /v1/remember HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        connection.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        assert b" 100 " in connection.recv(1000)
        server_process.process.terminate()
        eventually(is_closed)
        connection.sendall(body)
        assert b" 200 " in connection.recv(1000)
    assert server_process.process.wait(60) == 0
    assert (memory.list()[0].text, server_process.lines()[-1]["event"]) == (NOTE, "stopped")


def test_health_follows_the_database(own_postgres, write_settings, tmp_path):
    write_settings("[store]\nbusy_seconds = 0.5")
    with Engram(store=own_postgres.url, project=None) as held:
        token = held.create_token("atlas").secret
    with (
        faults.ServerProcess(own_postgres.url, tmp_path / "log", "--workers", "1") as server,
        httpx2.Client(base_url=server.url, headers=bearer(token), trust_env=False, timeout=60) as http,
    ):
        own_postgres.stop()
        refusal = http.post("/v1/list_memories")
        assert (http.get("/healthz").status_code, refusal.status_code) == (503, 503)
        assert str(own_postgres.port) not in refusal.text
        own_postgres.start()
        eventually(lambda: http.get("/healthz").status_code == 200)


@pytest.mark.long
def test_fifty_agents_lose_nothing_while_a_server_is_killed_and_the_database_crashes(own_postgres, tmp_path):
    report = faults.run(own_postgres, tmp_path, agents=50, rounds=4)
    assert [report[name] for name in ("acknowledged", "lost", "doubled", "leaked")] == [400, 0, 0, 0]
