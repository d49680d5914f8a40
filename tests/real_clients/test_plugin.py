"""The plugin, installed into the real Claude Code from this checkout's marketplace."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from scripts import test_tools
from tests.support.hook_client import wait_until_stored
from tests.support.real_clients.drivers import Claude
from tests.support.real_clients.mock_model import MockModel, Step

pytestmark = pytest.mark.one_database

ROOT = Path(__file__).parents[2]
CORRECTION = "Never force-push to the release branch."
PROMPT = "Which kernel runs the pottery scheduler?"


@pytest.fixture
def claude(sandbox, write_settings, tmp_path):
    if not test_tools.find("claude"):
        pytest.skip("the clients are not installed: run python3 scripts/test_tools.py")
    write_settings("hooks.deadline_seconds = 9.5")
    for name in (".claude-plugin", "plugin"):
        shutil.copytree(ROOT / name, tmp_path / "a clone" / name)
    with closing(MockModel(sandbox.listener)) as mock_model:
        claude = Claude(sandbox, mock_model)
        claude.clone = tmp_path / "a clone"
        for command in (
            ("validate", "--strict", tmp_path / "a clone"),
            ("validate", "--strict", tmp_path / "a clone" / "plugin"),
            ("marketplace", "add", tmp_path / "a clone"),
            ("install", "engram@engram"),
        ):
            sandbox.run(claude.program, "plugin", *command, env=claude.environment())
        yield claude


def events_of(claude):
    arguments = [*claude.arguments(PROMPT), "--verbose", "--output-format", "stream-json"]
    return [*map(json.loads, claude.sandbox.run(claude.program, *arguments, env=claude.environment()).splitlines())]


@pytest.mark.long
def test_the_plugin_works_alone_and_doubles_nothing_beside_set_up(claude, memory, open_memory):
    memory.remember(CORRECTION, kind="feedback")
    log = open_memory(folder=claude.sandbox.folder)

    def check_session(server, times_asked):
        recall = Step(tool=f"{server}__recall", arguments={"query": "force-push"})
        first, recalled = claude.session(PROMPT, recall, options=["--allowedTools", server])
        assert first.text.count(CORRECTION) == 1
        assert recalled.text.count(CORRECTION.rstrip(".")) > 1
        assert [tool["name"] for tool in recalled.body["tools"] if tool["name"].endswith("__recall")] == [recall.tool]
        assert claude.session("/engram:reflect")[0].text.count("`reflect: true`") == 1
        wait_until_stored(memory)
        assert [turn.text for turn in log.search_log("pottery scheduler")].count(PROMPT) == times_asked

    check_session("mcp__plugin_engram_engram", times_asked=1)
    assert all(session.ended_at for session in log.marked_sessions()), "it gives a plugin 1.5 s at the end"
    assert log.marked_sessions()
    assert "has Engram's plugin" in claude.sandbox.engram("doctor")
    claude.approve()
    check_session("mcp__engram", times_asked=2)
    [servers] = [event["mcp_servers"] for event in events_of(claude) if event.get("subtype") == "init"]
    assert [server["status"] for server in servers] == ["connected"] * 2


@pytest.mark.long
def test_its_hooks_run_under_powershell(claude, memory):
    """Claude Code chooses that shell only on Windows, so here the installed copy is made to ask for it."""
    if not (powershell := test_tools.find("powershell")):
        pytest.skip("PowerShell is not installed: run python3 scripts/test_tools.py powershell")
    for file in [*claude.folder.rglob("hooks/hooks.json"), *claude.clone.rglob("hooks/hooks.json")]:
        file.write_text(file.read_text().replace('"timeout"', '"shell": "powershell", "timeout"'))
        file.parents[1].joinpath("run.sh").unlink()
    path = claude.sandbox.environment["PATH"] + f"{os.pathsep}{powershell.parent}"
    claude.sandbox.environment |= test_tools.POWERSHELL_VARIABLES | {"PATH": path.partition(os.pathsep)[2]}
    assert "cannot find the engram command" in str(events_of(claude))
    claude.sandbox.environment["PATH"] = path
    memory.remember(CORRECTION, kind="feedback")
    assert claude.session(PROMPT)[0].text.count(CORRECTION) == 1
    claude.approve()
    assert claude.session(PROMPT)[0].text.count(CORRECTION) == 1


def test_without_the_command_the_user_is_told_and_the_session_goes_on(claude):
    claude.sandbox.environment["PATH"] = claude.sandbox.environment["PATH"].partition(":")[2]
    assert "cannot find the engram command" in str(events_of(claude))
    assert any(PROMPT in request.text for request in claude.model.requests)
