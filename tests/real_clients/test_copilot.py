"""What is particular to the real Copilot CLI. The other files here run it too."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.hook_client import logged, wait_until_stored
from tests.support.real_clients.mock_model import SUMMARY, Request, Step

pytestmark = pytest.mark.one_database

CORRECTION = "Never force-push to the release branch."
REPLY = "The kiln is cold."


def test_a_session_is_briefed_guarded_and_logged_and_its_transcript_reads_the_same(set_up, memory, open_memory, home):
    why = "A stray tag once shipped a draft"
    memory.remember(CORRECTION, kind="feedback")
    memory.remember("Never run `git tag draft`", kind="feedback", why=why, guard=True)
    [copilot] = set_up("copilot")
    steps = [copilot.shell("cat absent.txt"), copilot.shell("git tag draft")]
    first, _, refused = copilot.session("Is the kiln hot?", *steps, reply=REPLY)
    wait_until_stored(memory)

    assert first.text.count(CORRECTION) == 1
    assert refused.text.count(why) == first.text.count(why) + 1
    assert not (copilot.sandbox.folder / ".git/refs/tags/draft").exists()
    said = ["Is the kiln hot?", "Bash: cat absent.txt\nFailed: cat: absent.txt: No such file or directory", REPLY]
    assert logged(open_memory(folder=copilot.sandbox.folder)) == said

    [transcript] = copilot.folder.glob("session-state/*/events.jsonl")
    other = open_memory(store=home / "other.db", folder=copilot.sandbox.folder)
    other.import_transcript(transcript, gate=False)
    assert logged(other) == said


@pytest.mark.long
def test_its_tools_still_run_when_engram_is_gone(set_up):
    [copilot] = set_up("copilot")
    for file in (copilot.folder / "hooks/engram.json", copilot.folder / "mcp-config.json"):
        file.write_text(file.read_text().replace(str(Path(sys.executable).parent), "/gone"))
    first, _ = copilot.session("Good morning.", copilot.shell("git tag ran"))
    assert "<engram-briefing>\n" not in first.text
    assert (copilot.sandbox.folder / ".git/refs/tags/ran").exists()


@pytest.mark.long
def test_a_subagent_has_the_rules_and_what_it_is_told_is_not_the_users_word(set_up, memory, open_memory):
    [copilot] = set_up("copilot")
    memory.remember(CORRECTION, kind="feedback")
    copilot.sandbox.engram("remember", "Sign off as Marlow.", "--kind", "identity")
    task = {"name": "n", "description": "Tiles", "prompt": "Always count.", "agent_type": "explore", "mode": "sync"}
    _, subagent, _ = copilot.session("Good morning.", Step(tool="task", arguments=task), Step("Twelve."), reply=REPLY)
    wait_until_stored(memory)
    assert (subagent.text.count(CORRECTION), subagent.text.count("Marlow")) == (1, 1)
    assert logged(open_memory(folder=copilot.sandbox.folder)) == ["Good morning.", "Agent: Tiles", REPLY]


@pytest.mark.long
def test_it_is_briefed_again_when_it_compacts_in_the_middle_of_a_turn(set_up, memory):
    [copilot] = set_up("copilot")
    memory.remember(CORRECTION, kind="feedback")
    scripted = copilot.model.answer
    copilot.model.answer = lambda body: (
        Step(SUMMARY) if "history is being compacted" in Request(body).text else scripted(body)
    )
    steps = [copilot.shell("seq 3000"), replace(copilot.shell("seq 2000"), tokens=59_000)]
    last = copilot.session("Good morning.", *steps, copilot.shell("sleep 2"), copilot.shell("echo on"))[-1]
    assert "The work so far" in last.text
    assert last.text.count(CORRECTION) == 1


@pytest.mark.long
@pytest.mark.usefixtures("model")
def test_it_shows_the_notice(set_up):
    [copilot] = set_up("copilot")
    shown = [copilot.run(prompt, ()) for prompt in ("Never reformat untouched lines.", "Good morning.")]
    assert "".join(shown).count("Remembered: Never reformat untouched lines.") == 1


@pytest.mark.long
def test_an_event_that_also_comes_through_claudes_hooks_is_handled_once(set_up, memory, open_memory):
    copilot, claude = set_up("copilot", "claude")
    memory.remember(CORRECTION, kind="feedback")
    hooks = json.loads((claude.folder / "settings.json").read_text())["hooks"]
    (copilot.sandbox.folder / ".claude").mkdir()
    (copilot.sandbox.folder / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    copilot.sandbox.environment["GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS"] = "true"
    for times in (1, 2):  # the second time with Claude's hooks alone
        [request] = copilot.session("Good morning.", reply=REPLY)
        wait_until_stored(memory)
        assert request.text.count(CORRECTION) == 1
        assert logged(open_memory(folder=copilot.sandbox.folder)) == ["Good morning.", REPLY] * times
        copilot.sandbox.engram("setup", "copilot", "--remove", "--yes")
