"""After `engram setup`, what does the model of a real client receive?"""

import json

import pytest

from engram.clients import client_named
from tests.support.hook_client import wait_until_stored
from tests.support.real_clients.drivers import FIRST
from tests.support.real_clients.mock_model import Step

pytestmark = pytest.mark.one_database

GREETING = "Good morning."
INVARIANT = "Answer in British English and sign off as Marlow."
CORRECTION = "Never force-push to the release branch."
TOPIC = "The glaze oven's serial port needs a pause between writes"
DETAIL = "sleep 340 ms after each frame"
QUIRK = (
    f"{TOPIC}. Its controller has a small buffer and silently drops whatever arrives while it is still busy with "
    f"the last frame, which looks like a wrong temperature reading much later on. The remedy is to {DETAIL}."
)


def test_what_one_client_saves_reaches_a_new_session_of_each_other(set_up, open_memory):
    clients = set_up(*FIRST)
    saved = {
        "claude": "Invoices are rounded half to even.",
        "codex": "The staging cluster is called Heron.",
        "gemini": "Thumbnails get rendered by libvips.",
    }
    for client in clients:
        client.session(GREETING, client.mcp("remember", text=saved[client.name], kind="decision"))
    stored = open_memory(folder=clients[0].sandbox.folder).list()
    stored = [memory for memory in stored if memory.source != "shipped with Engram"]
    assert {memory.text: memory.origin for memory in stored} == dict.fromkeys(saved.values(), "agent")

    for client in clients:
        others = [text for name, text in saved.items() if name != client.name]
        first, *recalled = client.session(GREETING, *(client.mcp("recall", query=text[:-10]) for text in others))
        for text, before, after in zip(others, [first, *recalled], recalled, strict=False):
            claim = text.rstrip(".")
            assert claim in first.text, f"the briefing of {client.name}"
            assert after.text.count(claim) > before.text.count(claim), f"recall in {client.name}"

    clients[0].sandbox.engram("doctor")
    assert json.loads(clients[0].sandbox.engram("stop", "--json"))["stopped"], "the resident outlives its clients"


@pytest.mark.long
def test_the_briefing_and_the_instruction_block_arrive_and_outlast_a_compaction(client, memory):
    memory.remember(CORRECTION, kind="feedback")
    client.sandbox.engram("remember", INVARIANT, "--kind", "identity")
    [block] = [file.read_text("utf-8") for file in client.folder.glob("*.md")]
    assert INVARIANT in block

    first, compacted = client.compacted_session(GREETING)

    assert "The work so far" in compacted.text
    for request in (first, compacted):
        assert all(line in request.text for line in block.splitlines() if not line.startswith("<!--"))
        assert request.text.count(INVARIANT) == 1
        assert request.text.count(CORRECTION) == 1


@pytest.mark.long
def test_gemini_is_briefed_at_the_first_tool_after_a_compression_which_no_event_announces(set_up, memory):
    [gemini] = set_up("gemini")
    memory.remember(CORRECTION, kind="feedback")
    _, *requests = gemini.compacted_session(GREETING, gemini.shell("echo one"), gemini.shell("echo two"))
    compacted, after_one, after_two = (request.text.count(CORRECTION) for request in requests)
    assert after_one == after_two == compacted + 1


@pytest.mark.long
def test_a_resumed_session_of_codex_still_has_its_briefing_and_gets_no_second(set_up, memory):
    [client] = set_up("codex")
    memory.remember(CORRECTION, kind="feedback")
    client.session(GREETING)
    [resumed] = client.resumed_session("Go on.")
    assert (GREETING in resumed.text, resumed.text.count(CORRECTION)) == (True, 1)


@pytest.mark.long
def test_a_subagent_of_claude_is_briefed(set_up, memory):
    [claude] = set_up("claude")
    memory.remember(CORRECTION, kind="feedback")
    task = {"description": "Count tiles", "prompt": "Count the tiles.", "run_in_background": False}
    _, subagent, _ = claude.session(GREETING, Step(tool="Agent", arguments=task), Step("Twelve."))
    assert task["description"] not in subagent.text, "this is the parent's request"
    assert CORRECTION in subagent.text


@pytest.mark.long
def test_a_prompt_brings_in_its_memory(client, memory, model, write_settings):
    write_settings("hooks.deadline_seconds = 9.5\nhooks.briefing_tokens = 0")  # a briefing would have it already
    memory.remember(QUIRK, title=TOPIC, kind="fact")
    [unrelated] = client.session("Write a limerick about a walrus.")
    [related] = client.session("Why does the glaze oven drop writes on its serial port?")
    assert DETAIL not in unrelated.text
    assert DETAIL in related.text


def test_turns_and_tool_use_land_in_the_log_once(client, memory, open_memory):
    memory.remember(CORRECTION, kind="feedback")
    prompt, reply = "Which kernel runs the pottery scheduler?", "The pottery scheduler is on Linux."
    client.session(prompt, client.shell("uname -s"), client.shell("cat absent-ledger.txt"), reply=reply)
    wait_until_stored(memory)

    log = open_memory(folder=client.sandbox.folder)
    said = log.search_log("pottery scheduler")
    assert sorted((turn.role, turn.text) for turn in said if "pottery" in turn.text) == [
        ("assistant", reply),
        ("user", prompt),
    ]
    for command in ("uname -s", "cat absent-ledger.txt"):
        [used] = [turn for turn in log.search_log(command) if command in turn.text]
        assert (used.role, used.session) == ("tool", said[0].session)
    assert "No such file" in used.text
    assert not [turn for turn in log.search_log(CORRECTION) if "force-push" in turn.text], "injected text was logged"


def test_running_setup_again_does_not_cost_codex_its_approval(set_up):
    [codex] = set_up("codex")
    codex.sandbox.engram("setup", "--yes")
    assert {hook["trustStatus"] for hook in codex.hooks()} == {"trusted"}


@pytest.mark.long
def test_after_removal_the_client_still_works_and_receives_nothing(client, memory):
    memory.remember(CORRECTION, kind="feedback")
    client.sandbox.engram("setup", "--remove", "--yes")
    [request] = client.session(GREETING)
    assert CORRECTION not in request.text
    assert "Engram" not in request.text
    assert "engram" not in request.tools


@pytest.mark.long
@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_the_transcript_that_a_client_writes_imports(set_up, open_memory, name):
    [client] = set_up(name)
    client.sandbox.engram("setup", "--remove", "--yes")
    prompt, reply = "Which kernel runs the pottery scheduler?", "The pottery scheduler is on Linux."
    client.session(prompt, client.shell("cat absent-ledger.txt"), reply=reply)
    [file] = [each for files in client_named(name).transcripts().files for each in client.folder.glob(files)]
    client.sandbox.engram("import", file)
    asked, used, replied = open_memory(folder=client.sandbox.folder).turns()
    assert (asked.text, used.role, replied.text) == (prompt, "tool", reply)
    assert "No such file" in used.text
