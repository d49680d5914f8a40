"""Field case 27: MCP servers end with their clients, and leave only the resident behind."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from filelock import FileLock

from engram.remote import resident
from engram.remote.resident_link import Link
from tests.support.isolation import IS_FULL

SERVER = [sys.executable, "-m", "engram", "mcp"]
# The test keeps the input open, as a dead client's other children would.
CLIENT = [sys.executable, "-c", f"import subprocess; subprocess.run({SERVER!r})"]
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def send(process, **message):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    process.stdin.flush()


def ask(process, method, **params):
    send(process, id=method, method=method, params=params)
    return json.loads(process.stdout.readline())["result"]


def save(process, text):
    send(process, method="notifications/initialized")
    assert not ask(process, "tools/call", name="remember", arguments={"text": text})["isError"]


@pytest.fixture
def start(store, write_settings):
    write_settings("[resident]\nidle_seconds = 3")
    environment = {**os.environ, "ENGRAM_STORE": store, "ENGRAM_RESIDENT": "1"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as running:
        running.callback(resident.stop, store)
        yield lambda command: running.enter_context(subprocess.Popen(command, env=environment, **pipes))


def has_ended(process):
    """Its pipes close only when every process that inherited them has gone."""
    stdin, process.stdin = process.stdin, None  # `communicate` would close it
    with closing(stdin):
        return process.communicate(timeout=60) == (b"", b"")


@pytest.mark.skipif(os.name == "nt", reason="a process on Windows is not told that its parent has ended")
@pytest.mark.holds_store
@pytest.mark.one_database
@pytest.mark.long
def test_many_servers_leave_one_resident_which_exits_when_idle(start, store, memory):
    batches, pairs = (5, 3) if IS_FULL else (2, 2)
    for batch in range(batches):
        closed, orphaned = [start(SERVER) for _ in range(pairs)], [start(CLIENT) for _ in range(pairs)]
        for process in closed + orphaned:
            ask(process, "initialize", **HELLO)
        for number, process in enumerate(closed + orphaned):
            save(process, f"Firing {batch}.{number} went well")
        assert resident.status(store)
        for process in closed:
            process.stdin.close()
        for process in orphaned:
            process.kill()
        assert all(map(has_ended, closed + orphaned))
        assert [process.returncode for process in closed] == [0] * pairs

    with FileLock(Link(store).lock, timeout=60):
        assert resident.status(store) is None
    assert len(memory.list()) == batches * pairs * 2


@pytest.mark.one_database
def test_the_server_leaves_the_model_to_the_resident(start, store, model):
    report = "import atexit, sys; atexit.register(lambda: print('onnxruntime' in sys.modules, end='', file=sys.stderr))"
    process = start([sys.executable, "-c", f"{report}; from engram.__main__ import main; main()", "mcp"])
    ask(process, "initialize", **HELLO)
    save(process, "The kiln fires at cone six")

    assert resident.status(store).model
    assert process.communicate(timeout=60) == (b"", b"False")


@pytest.mark.holds_store
@pytest.mark.one_database
def test_half_an_emoji_does_not_cost_the_message(start, memory):
    server = start(SERVER)
    ask(server, "initialize", **HELLO)
    save(server, "Cut \ud83d, whole \U0001f600, written \\ud83d")
    assert [each.text for each in memory.list()] == ["Cut \ufffd, whole \U0001f600, written \\ud83d"]
    server.stdin.close()


@pytest.mark.holds_store
@pytest.mark.one_database
@pytest.mark.parametrize(
    ("settings", "told"),
    [("hooks.remindrs = 2", "remindrs"), ("store.location = 'http://127.0.0.1:9'", "token")],
    ids=["typo", "no token"],
)
def test_a_fault_at_the_start_is_each_tools_answer_until_it_is_mended(write_settings, settings, told):
    write_settings(settings)
    environment = {name: value for name, value in os.environ.items() if name != "ENGRAM_STORE"}
    with subprocess.Popen(SERVER, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        ask(server, "initialize", **HELLO)
        send(server, method="notifications/initialized")
        answer = ask(server, "tools/call", name="recall", arguments={"query": "kiln"})
        assert answer["isError"]
        assert told in answer["content"][0]["text"]
        write_settings("encoder.model = 'none'")
        save(server, "The kiln fires at cone six")
