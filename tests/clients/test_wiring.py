"""What set-up writes for a client's shell and its MCP server, also over what version 0.1 wrote."""

import ast
import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

import engram as package
from engram.clients import client_named
from engram.clients.common.parts import Install, Wiring
from scripts import test_tools

pytestmark = pytest.mark.one_database

OLD_CODEX = """\
[mcp_servers.engram]
command = "/old/engram"
args = ["mcp"]
required = true
env_vars = ["ENGRAM_TOKEN", "ENGRAM_OFF", "ENGRAM_RESIDENT", "ENGRAM_MEILISEARCH_KEY", "XDG_RUNTIME_DIR", \
"CODEX_HOME", "HF_HUB_OFFLINE", "HF_ENDPOINT", "HTTPS_PROXY", "NO_PROXY"]
"""
GRACE = "mcp_optional_startup_grace_ms"


@pytest.mark.parametrize("own", ["", f"{GRACE} = 2000\n"])
def test_codex_waits_for_the_server_but_does_not_require_it(engram, home, own):
    (file := home / ".codex" / "config.toml").parent.mkdir()
    file.write_text(own + OLD_CODEX)
    assert engram("setup", "codex", "--yes").returncode == 0
    settings = tomllib.loads(file.read_text())
    assert settings["mcp_servers"]["engram"]["required"] is False
    assert "PGPASSWORD" in settings["mcp_servers"]["engram"]["env_vars"]
    assert settings[GRACE] == (2000 if own else 7437)
    assert engram("setup", "--remove", "--yes").returncode == 0
    assert (file.read_text().strip() if file.exists() else "") == own.strip()


@pytest.mark.parametrize(("name", "fields"), [("claude", {"shell": "powershell"}), ("gemini", {})])
def test_an_earlier_hook_on_windows_becomes_a_line_for_powershell_and_is_removed(name, fields):
    old = {"type": "command", "command": rf"'C:\my tools\engram.exe' hook {name}"}
    wiring = Wiring([r"C:\my tools\engram.exe"], {}, "store", "default")
    part = client_named(name).parts(Install(name, "", wiring))[0]
    text = part.add(json.dumps({"hooks": {"SessionStart": [{"hooks": [old]}]}}))
    [group] = json.loads(text)["hooks"]["SessionStart"]
    assert group["hooks"][0]["command"].startswith(f"& {old['command']}")
    assert fields.items() <= group["hooks"][0].items()
    assert (part.add(text), json.loads(part.remove(text))) == (text, {})


@pytest.mark.long
@pytest.mark.skipif(not test_tools.find("powershell"), reason="run python3 scripts/test_tools.py powershell")
@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "cursor", "copilot"])
def test_powershell_runs_the_line_for_windows_and_a_missing_program_refuses_nothing(name, tmp_path):
    (program := tmp_path / "Zoë’s $tools" / "engram.exe").parent.mkdir()
    program.write_text('#!/bin/sh\necho "$ENGRAM_AGENT" "$@"\ncat\n')
    program.chmod(0o700)
    line = client_named(name).hook_command(Wiring([str(program)], {"ENGRAM_AGENT": "it's $me"}, "store", "default"))

    def run():
        command = [test_tools.find("powershell"), "-NoProfile", "-NonInteractive", "-Command", line]
        variables = os.environ | test_tools.POWERSHELL_VARIABLES
        return subprocess.run(command, input="Zoë\n", env=variables, capture_output=True, encoding="utf-8")

    assert run().stdout == f"it's $me hook {name}\nZoë\n"
    program.unlink()
    assert run().returncode in ((0,) if name in ("gemini", "copilot") else (0, 1))


def test_nothing_forks_without_exec_which_macos_does_not_allow():
    for file in Path(package.__file__).parent.rglob("*.py"):
        if any(
            word in (text := file.read_text("utf-8")) for word in ("fork", "multiprocessing", "ProcessPool", "preexec")
        ):
            names = {
                getattr(node, key, "")
                for node in ast.walk(ast.parse(text))
                for key in ("attr", "name", "module", "arg")
            }
            assert not names & {"fork", "forkpty", "ProcessPoolExecutor", "preexec_fn"}, file
            uses = set(re.findall(r"multiprocessing\.(?!connection|sharedctypes)(\S+)", text))
            assert uses <= {'get_context("spawn")'} and "from multiprocessing import" not in text, file
