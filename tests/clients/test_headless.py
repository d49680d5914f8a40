"""A real client as Engram's LLM."""

import json
import sys
from pathlib import Path

import pytest

from clients.mock_model import Request, Step

pytestmark = pytest.mark.one_database


def test_it_answers_with_engrams_hooks_and_tools_off(client, sandbox, write_settings, memory):
    def answer(body):
        client.model.requests.append(Request(body))
        return Step('{"ready": "yes"}')

    client.model.answer = answer
    memory.remember("Sign off as Marlow.", kind="feedback")
    write_settings(f'[llm]\nprovider = "{client.name}"\nprogram = "{client.program}"')
    printed = sandbox.run(Path(sys.executable).with_name("engram"), "llm", "--test", "--json", env=client.environment())
    assert json.loads(printed)["tokens_today"] == 101
    (request,) = client.model.requests
    assert "Marlow" not in request.text
    assert "engram" not in request.tools
    assert memory.turns() == []
