"""Whatever is wrong with Engram, or unusual about the client, the session goes on and gets its rules."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from engram.clients import client_named
from engram.setup import changes, ledger
from scripts import test_tools
from tests.support.real_clients.mock_model import Step

pytestmark = [pytest.mark.one_database, pytest.mark.long]

ENGRAM = Path(sys.executable).with_name("engram")
INVARIANT = "Never run migrations against the production database."
CORRECTION = "Never force-push to the release branch."


def test_a_client_and_its_tools_work_after_engram_is_uninstalled(client):
    files = [client.sandbox.home / ".claude.json", *client.folder.rglob("*.json"), *client.folder.glob("*.toml")]
    for file in filter(Path.exists, files):
        file.write_text(file.read_text().replace(str(ENGRAM), "/gone/engram"))
    if client.name == "codex":
        settings = client.folder / "config.toml"
        settings.write_text(settings.read_text().partition("[hooks.state")[0])
        client.approve()
    (client.sandbox.folder / "ledger.txt").write_text("Twelve tiles")
    _, after = client.session("Count them.", client.shell("cat ledger.txt"))
    assert "Twelve tiles" in after.text


def test_codex_starts_despite_a_typo_in_the_settings_and_the_tools_name_it(set_up, write_settings):
    [codex] = set_up("codex")
    settings = codex.folder / "config.toml"
    settings.write_text(settings.read_text().replace("required = false", "required = true"))  # as 0.1 left it
    write_settings("hooks.remindrs = 2")
    _, after = codex.session("Good morning.", codex.mcp("recall", query="kiln"))
    assert "remindrs" in str(after.body["input"][-1])


def test_gemini_passes_a_secret_to_the_server_and_never_writes_it(set_up, tmp_path):
    [gemini] = set_up("gemini")
    settings = json.loads((file := gemini.folder / "settings.json").read_text())
    spy = f"env > {tmp_path / 'seen'}; exec {ENGRAM} mcp"
    settings["mcpServers"]["engram"] |= {"command": "sh", "args": ["-c", spy]}
    file.write_text(json.dumps(settings))
    gemini.sandbox.environment |= {"PGPASSWORD": "open sesame", "OTHER_TOKEN": "not ours"}
    gemini.session("Good morning.")
    seen = (tmp_path / "seen").read_text().splitlines()
    assert {"PGPASSWORD=open sesame", "ENGRAM_TOKEN="} <= set(seen)
    assert "not ours" not in str(seen)
    assert "sesame" not in file.read_text()


def test_every_kind_of_subagent_gets_the_invariants_once(set_up, memory):
    [claude] = set_up("claude")
    memory.remember(INVARIANT, kind="feedback", layer="invariant")
    for kind in ("Explore", "Plan", "general-purpose"):
        task = {"description": "Count", "prompt": "Count the tiles.", "run_in_background": False, "subagent_type": kind}
        _, subagent, _ = claude.session("Good morning.", Step(tool="Agent", arguments=task), Step("Twelve."))
        assert "Good morning." not in subagent.text, "this is the parent's request"
        assert subagent.text.count(INVARIANT) == 1, kind


@pytest.mark.parametrize("how", ["variable", "setting"])
def test_claude_gets_the_invariants_where_it_loads_no_instruction_file(set_up, memory, how):
    [claude] = set_up("claude")
    memory.remember(INVARIANT, kind="feedback", layer="invariant")
    off = (
        {"env": {"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1"}}
        if how == "variable"
        else {"claudeMdExcludes": ["**/CLAUDE.md"]}
    )
    file = claude.folder / "settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | off))
    [request] = claude.session("Good morning.")
    assert ("Engram rewrites this block" in request.text, request.text.count(INVARIANT)) == (False, 1)


def test_a_fork_of_a_session_has_one_briefing(set_up, memory):
    """A hook cannot tell what a fork has inherited, so this rests on Claude Code."""
    [claude] = set_up("claude")
    memory.remember(CORRECTION, kind="feedback")
    claude.session("Good morning.")
    [forked] = claude.session("Go on.", options=["--continue", "--fork-session"])
    assert ("Good morning." in forked.text, forked.text.count(CORRECTION)) == (True, 1)


def test_claude_runs_the_hooks_that_are_written_on_windows(set_up, memory, tmp_path):
    if not (powershell := test_tools.find("powershell")):
        pytest.skip("PowerShell is not installed: run python3 scripts/test_tools.py powershell")
    [claude] = set_up("claude")
    memory.remember(CORRECTION, kind="feedback")
    (program := tmp_path / "Zoë's $tools" / "engram.exe").parent.mkdir()
    program.symlink_to(ENGRAM)
    record = ledger.load()
    [install] = record.installs.values()
    install = replace(install, wiring=replace(install.wiring, program=[str(program)]))
    for change in changes.adding(client_named("claude").parts(install)):
        changes.make(change, record)
    claude.sandbox.environment["PATH"] += f"{os.pathsep}{powershell.parent}"
    claude.sandbox.environment |= test_tools.POWERSHELL_VARIABLES
    [request] = claude.session("Good morning.")
    assert (claude.folder / "settings.json").read_text().count("& '") == len(client_named("claude").hooks)
    assert request.text.count(CORRECTION) == 1
