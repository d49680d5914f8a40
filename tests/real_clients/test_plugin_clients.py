"""The real OpenCode, of both lines, and the real OpenClaw. Each start is slow, so a test asks much of one session."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.hook_client import wait_until_stored
from tests.support.real_clients.mock_model import Step
from tests.support.real_clients.plugin_drivers import PLUGIN_CLIENTS

pytestmark = [pytest.mark.one_database, pytest.mark.long]
each_client = pytest.mark.parametrize("name", PLUGIN_CLIENTS)
each_opencode = pytest.mark.parametrize("name", ["opencode", "opencode2"])

CORRECTION = "Never run `git tag` by hand, the release script makes the tags."
TOPIC = "The glaze oven's serial port needs a pause between writes"
QUESTION = "Why does the glaze oven drop writes on its serial port?"


@each_client
def test_a_session_gets_reminders_rules_guards_and_cures_and_is_logged_and_imported_alike(
    name, set_up, memory, model, write_settings, open_memory, tmp_path
):
    why, cure = "A stray branch once shipped a draft", "`make kiln` worked where `kiln` failed."
    memory.remember("Never run `git branch draft`", kind="feedback", why=why, guard=True)
    memory.remember(CORRECTION, kind="feedback")
    memory.remember(cure, kind="skill")
    memory.remember(f"{TOPIC}: 340 ms.", kind="fact")
    [client] = set_up(name)
    write_settings("hooks.deadline_seconds = 9.5\nhooks.briefing_tokens = 0")  # a briefing would have it all
    client.sandbox.engram("stop")

    steps = [*map(client.shell, ["git branch draft", "git tag first", "kiln"]), client.mcp("recall", query="walrus")]
    requests = [request.text for request in client.session(QUESTION, *steps, reply="It needs a pause.")]

    counts = {text: [each.count(text) for each in requests] for text in ("340 ms", why, CORRECTION, cure)}
    assert list(counts.values()) == [[1, 1, 1, 1, 1], [0, 1, 1, 1, 1], [0, 0, 1, 1, 1], [0, 0, 0, 1, 1]]
    assert "No memory matches" in requests[-1]
    assert not (client.sandbox.folder / ".git/refs/heads/draft").exists()
    wait_until_stored(memory)
    log = open_memory(folder=client.sandbox.folder).turns()
    assert [each.role for each in log] == ["user", "tool", "tool", "assistant"]
    assert (log[0].text, log[0].origin, log[-1].text) == (QUESTION, "user", "It needs a pause.")
    assert "not found" in log[2].text

    [database] = [*client.sandbox.home.rglob(f"{name}.db"), *client.folder.rglob("openclaw-agent.sqlite")]
    assert memory.import_transcript(database).turns == 0
    fresh = open_memory(store=tmp_path / "fresh.db", folder=client.sandbox.folder)
    fresh.import_transcript(database)
    assert [(each.session, each.text) for each in fresh.turns()] == [(each.session, each.text) for each in log]


@each_client
def test_what_is_taught_in_it_is_known_in_claude_and_the_other_way_round(name, set_up, open_memory):
    client, claude = set_up(name, "claude")
    rule, theirs = "Always write glaze recipes in grams.", "Invoices are rounded half to even"
    claude.session("Good morning.", claude.mcp("remember", text=theirs, kind="decision"))

    words = f"{rule} !`touch${{IFS}}ran` $(touch ran)"
    first, _ = client.command("remember", words, client.mcp("remember", text=rule, quote=rule))

    assert first.text.count(theirs) == 1
    assert "engram-remember/SKILL.md" in first.text if name == "openclaw" else "one claim a call" in first.text
    memory = open_memory(folder=client.sandbox.folder)
    assert [each.origin for each in memory.select(containing=rule)] == ["user"]
    assert [each.text.partition("remember ")[2] for each in memory.turns() if "grams" in each.text] == [words]
    assert not (client.sandbox.folder / "ran").exists()
    assert rule.rstrip(".") in claude.session("Good morning.")[0].text
    client.sandbox.engram("doctor")


@each_opencode
def test_opencode_is_briefed_after_a_compaction_and_so_is_its_subagent(name, set_up, memory, open_memory):
    [client] = set_up(name)
    memory.remember(CORRECTION, kind="feedback")
    first, compacted = client.compacted_session("Good morning.")
    assert "The work so far" in compacted.text
    _, subagent, _ = client.session("Good evening.", client.subagent("Count the tiles."), Step("Twelve."))
    assert "Good evening." not in json.dumps(subagent.body["messages"])
    assert [each.text.count(CORRECTION) for each in (first, compacted, subagent)] == [1, 1, 1]
    wait_until_stored(memory)
    said = [each.text for each in open_memory(folder=client.sandbox.folder).turns() if each.role != "tool"]
    assert sorted(said) == ["Done.", "Done.", "Good evening.", "Good morning."]


@each_client
def test_it_and_its_tools_work_when_engram_is_gone(name, set_up):
    [client] = set_up(name)
    for file in [*client.folder.rglob("*.js"), client.folder / f"{client.known_as}.json"]:
        file.write_text(file.read_text("utf-8").replace(str(Path(sys.executable).parent), "/uninstalled"), "utf-8")
    _, after = client.session("Good morning.", client.shell("echo $((6000 + 789))"))
    assert "6789" in after.text
    assert "</engram-briefing>" not in after.text
