"""When the network is used and what is sent, as docs/protect.md lists it."""

import ast
import re
from pathlib import Path

import pytest

import engram
from engram import Engram, LlmError, StoreError
from engram.core.settings import DEFAULT_MODEL
from tests.support.mock_hub import TOKEN

pytestmark = pytest.mark.one_database

PACKAGE = Path(engram.__file__).parent
# Before adding one, say in docs/protect.md what it sends, and to whom.
MODULES_WITH_A_WAY_OUT = {
    "cli/servers.py",
    "core/checkouts.py",
    "core/http_client.py",
    "db/meilisearch.py",
    "db/postgres.py",
    "db/postgres_pool.py",
    "db/postgres_session.py",
    "language/source.py",
    "llm/headless.py",
    "llm/http.py",
    "remote/http.py",
    "remote/resident_link.py",
    "resident/server.py",
    "server/app.py",
    "server/workers.py",
    "web/process.py",
}
WAYS_OUT = re.compile(
    r"_?socket|ssl|http\.(client|server)|urllib\.request\.(urlopen|Request)|urllib3|httpx2?|requests|aiohttp|smtplib"
    r"|psycopg|huggingface_hub|uvicorn|webbrowser|subprocess"
)
FIRST_USE = """
from engram import Engram
for text in ("The physician prescribed antibiotics", "The kiln cracked"):
    with Engram(project=None) as memory:
        memory.remember(text)
        print(memory.recall("Which medicine did the doctor give?")[0].text)
"""
STOP_AT_THE_RUNTIME = """
import os, sys
def stop(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(stop)
"""


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)


def test_only_the_known_modules_can_connect_listen_or_start_a_program():
    able = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if any(re.match(rf"({WAYS_OUT.pattern})\b", name) for name in imports_of(path))
    }
    assert able == MODULES_WITH_A_WAY_OUT


@pytest.mark.parametrize("needs_login", [False, True])
def test_the_hub_learns_the_models_name_and_gets_a_token_only_if_it_asks(python, hub, tmp_path, needs_login):
    hub.needs_login = needs_login
    environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_TOKEN": TOKEN, "AI_AGENT": "codex"}
    environment |= {"HF_HOME": tmp_path / "cache", "HF_HUB_CACHE": None, "HF_HUB_OFFLINE": None}
    done = python("-c", FIRST_USE, env=environment)
    assert done.stdout.splitlines() == ["The physician prescribed antibiotics"] * 2, done.stderr
    assert all(path.startswith(f"/{DEFAULT_MODEL}/resolve/") for path, _ in hub.requests)
    assert not any("agent/" in headers["user-agent"] for _, headers in hub.requests)
    assert any("authorization" in headers for _, headers in hub.requests) == needs_login


def test_onnx_runtimes_telemetry_is_off_before_it_loads(python, model):
    done = python("-c", STOP_AT_THE_RUNTIME + FIRST_USE, env={"ORT_DISABLE_TELEMETRY": None})
    assert done.stdout == "1\n"


@pytest.mark.parametrize("proxy", ["socks://me:sesame@localhost", "http://me:sesame@localhost:port"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(
    hub, open_memory, write_settings, monkeypatch, proxy
):
    elsewhere = f"http://127.1:{hub.server_port}"  # this machine, by a name that does not bypass the proxy
    write_settings(f'[llm]\nprovider = "openai"\nmodel = "m"\nurl = "{elsewhere}/v1"')
    memory = open_memory()
    token = memory.create_token("default").secret
    monkeypatch.setenv("ALL_PROXY", proxy)
    for fault, attempt in ((LlmError, memory.try_llm), (StoreError, lambda: Engram(store=elsewhere, token=token))):
        with pytest.raises(fault, match="ALL_PROXY") as refused:
            attempt()
        assert "sesame" not in str(refused.value)
