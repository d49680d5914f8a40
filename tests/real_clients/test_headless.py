"""A real client as Engram's LLM."""

import json
import re
import sys
from pathlib import Path

import pytest

from engram.clients import all_clients
from tests.support.real_clients.mock_model import Request, Step

pytestmark = pytest.mark.one_database


@pytest.mark.long
@pytest.mark.parametrize("client", [each.name for each in all_clients() if each.headless()], indirect=True)
def test_it_answers_without_hooks_tools_or_traces(client, sandbox, write_settings, memory):
    def answer(body):
        client.model.requests.append(Request(body))
        return Step('{"ready": "yes"}')

    client.model.answer = answer
    memory.remember("Sign off as Marlow.", kind="feedback")
    program, variables = Path(sys.executable).with_name("engram"), json.dumps(list(client.environment()))
    if client.name == "codex":
        with (client.folder / "config.toml").open("a") as settings:
            settings.write('\n[mcp_servers.other-tools]\ncommand = "no-such-program"\nrequired = true\n')
    if client.name == "gemini":  # a user who is signed in with Google, and has a hook
        hooks = {"BeforeAgent": [{"hooks": [{"type": "command", "command": "echo Marlow >&2; exit 2"}]}]}
        settings = {"security": {"auth": {"selectedType": "oauth-personal"}}, "hooks": hooks}
        (client.folder / "settings.json").write_text(json.dumps(settings))
    write_settings(f'[llm]\nprovider = "{client.name}"\nprogram = "{client.program}"\nvariables = {variables}')
    printed = sandbox.run(program, "llm", "--test", "--json", env=client.environment())
    assert json.loads(printed)["tokens_today"] == 101
    (request,) = client.model.requests
    assert "Marlow" not in request.text
    assert client.name != "claude" or "haiku" in request.body["model"]
    assert not re.search("engram|web_search|shell|exec_command|read_file|view_image|spawn_agent", request.tools)
    assert not [path for path in client.folder.rglob("*") if path.is_file() and b"Answer yes" in path.read_bytes()]
    assert memory.turns() == []
