"""The Claude Code plugin's files. tests/real_clients runs them in the real client."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from engram import __version__
from engram.clients import client_named
from engram.clients.common.parts import MARK, Wiring

pytestmark = pytest.mark.one_database

PLUGIN = Path(__file__).parents[2] / "plugin"
START = '{"session_id":"s","hook_event_name":"SessionStart"}'


def read(path, without=()):
    return json.loads(path.read_bytes(), object_hook=lambda got: {key: got[key] for key in got.keys() - without})


def launch(role, event=START):
    # This Python's scripts come first on the PATH, and are left out.
    environment = os.environ | {"PATH": os.environ["PATH"].partition(os.pathsep)[2]}
    command = [shutil.which("sh"), PLUGIN / "run.sh", role]
    return subprocess.run(command, input=event, env=environment, capture_output=True, text=True)


def test_it_registers_what_set_up_does(engram, home):
    assert engram("setup", "claude", "--yes").returncode == 0
    how_started = ("command", "args", "env", "shell")
    for ours, theirs, key in [
        ("hooks/hooks.json", ".claude/settings.json", "hooks"),
        (".mcp.json", ".claude.json", "mcpServers"),
    ]:
        assert read(PLUGIN / ours, how_started)[key] == read(home / theirs, how_started)[key]
    written = {path.name: path.read_text().replace(MARK, "") for path in (home / ".claude/commands/engram").iterdir()}
    assert {path.name: path.read_text() for path in (PLUGIN / "commands").iterdir()} == written
    assert read(PLUGIN / ".claude-plugin" / "plugin.json")["version"] == __version__


@pytest.mark.posix("sh")
def test_a_missing_command_is_told_of_once_a_session():
    assert "uv tool install" in json.loads(launch("hook").stdout)["systemMessage"]
    later = launch("hook", START.replace("SessionStart", "Stop"))
    assert (later.returncode, later.stdout, later.stderr) == (0, "", "")
    assert "uv tool install" in launch("mcp").stderr


@pytest.mark.parametrize(
    "program", [["/opt/bin/engram"], ["/my tools/engram"], [r"C:\tools\engram.exe"], ["python", "-P", "-m", "engram"]]
)
@pytest.mark.posix("sh")
def test_it_finds_the_command_off_the_path_and_stands_aside_for_set_up(home, program):
    (command := home / ".local" / "bin" / "engram").parent.mkdir(parents=True)
    command.write_text('#!/bin/sh\necho "$@"\n')
    command.chmod(0o755)
    assert (launch("hook").stdout, launch("mcp").stdout) == ("hook claude\n", "mcp\n")
    (home / ".claude").mkdir()
    hook = client_named("claude").hook_command(Wiring(program, {"ENGRAM_AGENT": "reviewer"}, "store", "reviewer"))
    (home / ".claude" / "settings.json").write_text(json.dumps({"command": hook}))
    assert (launch("hook").stdout, launch("mcp").stdout) == ("", "mcp --no-tools\n")
