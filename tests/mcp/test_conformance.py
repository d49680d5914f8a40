"""The protocol's own conformance suite. It speaks only HTTP, so the server is put on a loopback port."""

import socket
import subprocess
import threading

import pytest
import uvicorn

from engram.mcp.server import build_server
from scripts.test_tools import find

pytestmark = pytest.mark.one_database

# The others need the suite's sample tools, or prompts, resources, logging or completion, which are not offered.
SCENARIOS = ["server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"]


@pytest.fixture
def url(memory):
    async def memory_for(_request):
        return memory

    server = uvicorn.Server(uvicorn.Config(build_server(memory_for).streamable_http_app(), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(url, scenario):
    if not (find("node") and find("conformance")):
        pytest.skip("run `python3 scripts/test_tools.py conformance` first")
    command = [find("node"), find("conformance"), "server", "--url", url, "--scenario", scenario]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)

    assert run.returncode == 0, run.stdout + run.stderr
    assert " 0 failed" in run.stdout and "Passed: 0/" not in run.stdout
