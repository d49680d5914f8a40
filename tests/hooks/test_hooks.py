"""The hooks, as a client runs them. Without the resident, unless a test says otherwise."""

import json
import os
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from benchmarks import coding
from engram.hooks import faults
from engram.hooks.events import Spool
from tests.support.hook_client import Client, logged

pytestmark = pytest.mark.long("postgres")
PORT = "The staging database listens on port 5433"
ASK = "Which port does the staging database listen on?"
SECRET = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


@pytest.fixture(autouse=True)
def patient(write_settings):
    """A busy machine must not meet the deadline."""
    write_settings("hooks.deadline_seconds = 120")


@pytest.fixture
def client(engram):
    return partial(Client, engram)


def everything_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_briefing_comes_at_the_start_after_compaction_and_for_subagents(client, memory, name):
    memory.remember_many({"text": f"第{n}号服务每周四发布，不要在周五发布", "kind": "feedback"} for n in range(300))
    for text in (client(name).start(), client(name).start("compact"), client(name).send("SubagentStart", agent_id="a")):
        assert "每周四发布" in text
        assert len(text.encode()) < 10_000


def test_a_prompt_brings_a_memory_once_in_each_context(client, memory, write_settings):
    write_settings("hooks.deadline_seconds = 120\nhooks.briefing_tokens = 0")
    memory.remember(PORT)
    claude = client()
    assert claude.prompt("Rename the parser and tidy its imports") == ""
    assert PORT in claude.prompt(ASK)
    assert claude.prompt(ASK) == ""
    assert PORT in client(session="other").prompt(ASK)
    claude.start("compact")
    assert PORT in claude.prompt(ASK)


@pytest.mark.one_database
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_resumed_session_is_briefed_again_only_if_there_is_news(client, memory, name):
    opened = client(name).start
    memory.remember(PORT)
    assert PORT in opened("startup")
    assert opened("resume") == ""
    memory.remember("Never force-push to the release branch", kind="feedback")
    assert "force-push" in opened("resume")


@pytest.mark.one_database
def test_a_session_that_ended_with_a_compaction_is_briefed_when_it_resumes(client, memory):
    memory.remember(PORT)
    assert PORT in client("codex").start()
    assert client("codex").send("PreCompact", trigger="manual") == ""
    assert PORT in client("codex").start("resume")


def test_what_the_briefing_showed_is_not_injected_again(client, memory):
    memory.remember(PORT)
    assert PORT in client().start()
    assert client().prompt(ASK) == ""


@pytest.mark.one_database
def test_the_briefing_leaves_out_the_invariants_that_the_instruction_file_has(client, engram, memory, home):
    (home / ".claude").mkdir()
    assert engram("setup", "claude", "--yes").returncode == 0
    memory.remember("Never push to main without asking", kind="identity")
    assert "Never push" not in client().start()
    assert "Never push" in (home / ".claude" / "CLAUDE.md").read_text("utf-8")
    assert "Never push" in client("codex").start()


def test_reminders_are_few_and_trusted(memory):
    memory.remember_many({"text": f"The staging database {name} listens on its own port"} for name in "ABCDEF")
    memory.remember("The staging database listens on port 666", origin="untrusted", trigger="staging database")
    reminders = memory.remind(ASK)
    assert len(reminders.shown) == 3
    assert "666" not in reminders.text
    assert memory.remind(ASK, without=reminders.shown).text == ""


def test_a_skill_comes_with_its_trigger(memory):
    memory.remember("Bump VERSION, tag, then run ship.sh", kind="skill", trigger="cutting a release, or hotfixing prod")
    assert "ship.sh" in memory.remind("ok the build is green and lunch is over, so let's cut the release").text
    assert memory.remind("Release the lock before the function returns its value").text == ""


@pytest.mark.parametrize("prompt", ["continue", "yes", "A", "", "ok thanks"])
def test_a_prompt_without_a_subject_brings_nothing(memory, prompt):
    memory.remember("Plan A: say yes and thanks, then continue the migration")
    assert memory.remind(prompt).text == ""


@pytest.mark.parametrize("line", ['{"$patch":{"removeIds":["a"]}}', '{"$set":{"messages":[]}}'])
def test_gemini_is_briefed_with_the_first_prompt_and_after_a_compression(client, memory, tmp_path, line):
    memory.remember(PORT)
    (transcript := tmp_path / "chat.jsonl").write_text("{}\n")
    gemini = client("gemini")
    prompt = partial(gemini.prompt, "hello there", transcript_path=str(transcript))
    assert gemini.start() == ""
    assert PORT in prompt()
    assert gemini.send("PreCompress") == prompt() == ""
    assert memory.marked_sessions() == []
    transcript.write_text(f"{{}}\n{line}\n")
    assert PORT in gemini.run("ls", transcript_path=str(transcript))
    assert prompt() == ""
    assert memory.marked_sessions()[0].compacted_at


@pytest.mark.parametrize(("name", "folder"), [("claude", "claude-code"), ("codex", "codex"), ("gemini", "gemini-cli")])
@pytest.mark.one_database
@pytest.mark.long
def test_a_real_session_is_logged_once_though_delivered_twice(client, open_memory, shared_dir, name, folder):
    memory = open_memory(project="project")  # the folder in which it was recorded
    lines = (shared_dir / "clients" / "samples" / folder / "hooks-session.jsonl").read_text("utf-8").splitlines()
    for line in lines * 2:
        client(name).deliver(json.loads(line))
    asked, ran, failed, wrote, replied = memory.turns()
    assert (asked.text, asked.origin) == ("Which database do we use?", "user")
    assert (ran.text.partition(": ")[2], ran.origin) == ("echo hello", "untrusted")
    assert "Failed: " in failed.text
    assert "No such file" in failed.text
    assert wrote.text.endswith(": notes.txt")
    assert (replied.text, replied.origin) == ("We use SQLite.", "agent")
    assert [(each.client, bool(each.ended_at)) for each in memory.marked_sessions()] == [(name, True)]


def test_saying_it_again_is_logged_again(client, memory):
    for payload in [client().payload("UserPromptSubmit", prompt="yes")] * 2:
        client().deliver(payload)
    client().prompt("yes")
    assert logged(memory) == ["yes", "yes"]


def test_output_and_engrams_own_text_are_not_logged(client, memory):
    memory.remember(PORT)
    briefing = memory.boot().text
    client().prompt(f"{briefing}\nWhat now?")
    client().run("cat big.log", {"stdout": "x" * 200_000})
    client().run('engram forget "I live at 12 Quarry Lane"')
    client().send("PostToolUse", tool_name="mcp__engram__recall", tool_input={"query": "port"})
    memory.log(f"I was told: {briefing}", session="s1")
    assert logged(memory) == ["What now?", "Bash: cat big.log", "I was told:"]


def test_the_latest_marks_stand(client, memory):
    client().send("PreCompact")
    (before,) = memory.marked_sessions()
    memory.mark_session("s1", "compacted", at="2001-01-01")
    client().send("SessionEnd")
    (after,) = memory.marked_sessions()
    assert before.ended_at is None
    assert after.ended_at > after.compacted_at == before.compacted_at


def test_a_locked_store_keeps_redacted_events_for_later(client, memory, store_file, engram_home):
    memory.remember(PORT)
    with closing(sqlite3.connect(store_file)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert PORT in client().start(transcript_path="/no/such/file")
        client().prompt(f"Use {SECRET} to push <private>my diagnosis</private>")
        client().run(f"curl -H 'Authorization: token {SECRET}'")
        client().send("Stop", last_assistant_message="Pushed.")
        client().send("SessionEnd")
        assert len(Spool(str(store_file)).waiting()) == 4
        assert "locked" in faults.latest()[-1].message
        kept = everything_under(engram_home / "run")
        assert b"to push" in kept
        assert SECRET.encode() not in kept
        assert b"diagnosis" not in kept
    client().start()
    assert [turn.role for turn in memory.turns()] == ["user", "tool", "assistant"]
    assert Spool(str(store_file)).waiting() == []


@pytest.mark.parametrize("given", ["", "not json", "[]", "{}", '{"hook_event_name": []}', "[" * 100_000], ids=len)
@pytest.mark.one_database
def test_bad_input_exits_0_and_is_noted(engram, store, given):
    done = engram("hook", "claude", input=given)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "engram setup" in faults.latest()[-1].message


@pytest.mark.parametrize("arguments", [[], ["clod"], ["--nonsense"]])
@pytest.mark.one_database
def test_a_wrong_argument_exits_0_and_keeps_the_event(engram, client, memory, store, arguments):
    done = engram("hook", *arguments, input=json.dumps(client().payload("UserPromptSubmit", prompt="Fix the build")))
    assert (done.returncode, done.stdout) == (0, "")
    assert logged(memory) == ["Fix the build"]
    assert "is no client" in faults.latest()[-1].message


def test_odd_fields_cause_no_fault(client, memory, open_memory, store):
    client().send("PostToolUse", tool_name=7, tool_input="x", tool_response=[None], cwd=3, session_id=None)
    client().prompt("a\0b", cwd="/no/such/folder")
    assert (logged(memory), logged(open_memory(project="folder"))) == ([], ["a b"])
    assert faults.latest() == []


@pytest.mark.one_database
def test_broken_settings_and_a_damaged_spool_lose_nothing_else(client, memory, store, write_settings, engram_home):
    client().start()
    write_settings("[hooks")
    client().prompt("First")
    client().prompt("Second")
    assert "settings.toml" in faults.latest()[-1].message
    min(engram_home.glob("run/*/spool/*.json")).write_text("{")
    write_settings("hooks.deadline_seconds = 120")
    client().start()
    assert logged(memory) == ["Second"]
    assert "damaged" in faults.latest()[-1].message


@pytest.mark.one_database
@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit"])
def test_the_user_is_told_of_settings_that_cannot_be_used(engram, write_settings, event):
    write_settings("hooks.volume = 3")
    payload = json.dumps({"hook_event_name": event, "session_id": "s", "prompt": "Hello"})
    assert "hooks.volume" in json.loads(engram("hook", "claude", input=payload).stdout)["systemMessage"]


@pytest.mark.one_database
def test_input_that_never_ends_meets_the_deadline(python, write_settings, store):
    write_settings("hooks.deadline_seconds = 0.2")
    script = (
        "import subprocess as s, sys; p = s.Popen([sys.executable, '-m', 'engram', 'hook', 'claude'], stdin=s.PIPE)"
    )
    assert python("-c", f"{script}; sys.exit(p.wait())").returncode == 0
    assert "gave up" in faults.latest()[-1].message


@pytest.mark.one_database
def test_pause_and_the_variable_turn_everything_off(client, engram, memory, store):
    memory.remember(PORT)
    assert client(env={"ENGRAM_OFF": "1"}).prompt(ASK) == ""
    assert "Paused" in engram("pause").stdout
    assert "Paused since" in engram("doctor").stdout
    assert client().start() == client().prompt(ASK) == ""
    assert "Resumed" in engram("resume").stdout
    assert PORT in client().prompt(ASK)
    assert logged(memory) == [ASK]


@pytest.mark.one_database
def test_some_folders_are_never_logged(client, memory, home, write_settings):
    write_settings('[hooks]\ndeadline_seconds = 120\nnever_log = ["~/clients"]')
    memory.remember(PORT)
    (home / "clients" / "acme").mkdir(parents=True)
    (home / "clients-old").mkdir()
    assert PORT in client().prompt(ASK, cwd=str(home / "clients" / "acme"))
    if os.name != "nt":
        (home / "shortcut").symlink_to(home / "clients")
        client().prompt("Through a link", cwd=str(home / "shortcut" / "acme"))
    client().send("PostToolUse", tool_name="Read", tool_input={"file_path": str(home / "clients" / "deal.txt")})
    client().prompt("Next door", cwd=str(home / "clients-old"))
    assert logged(memory) == ["Next door"]


@pytest.mark.one_database
def test_awkward_homes_and_code_pages(client, engram, tmp_path):
    env = {"ENGRAM_HOME": tmp_path / "José Núñez" / "my engram", "ENGRAM_STORE": None}
    legacy = env | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}
    engram("remember", "Café deploys end with 🚀", env=env)
    assert "Café deploys end with 🚀" in client(env=legacy).start()
    client(env=legacy).prompt("Ship the café 🚀 发布", cwd=str(tmp_path / "José Núñez"))
    assert "Ship the café 🚀 发布" in engram("recall", "--log", "ship", env=env).stdout


@pytest.mark.long
def test_most_real_queries_get_their_answer(model, shared_dir, tmp_path):
    for memory, questions in coding.stores(shared_dir / "data" / "coding-memories", tmp_path):
        sources = {each.id: each.source for each in memory.list()}
        answerable = [each for each in questions if each.gold]
        answered = [each for each in answerable if each.gold & {sources[n] for n in memory.remind(each.text).shown}]
        assert len(answered) >= 0.7 * len(answerable) > 0


@pytest.mark.one_database
def test_the_briefing_has_the_invariants_wherever_the_block_may_not_be_loaded(
    client, engram, memory, home, monkeypatch
):
    rule = "Never run migrations against the production database."
    memory.remember(rule, kind="feedback", layer="invariant")
    assert engram("setup", "claude", "gemini", "--yes").returncode == 0
    claude = client()
    assert rule not in claude.start() + claude.send("SubagentStart", agent_id="a", agent_type="general-purpose")
    assert rule in claude.send("SubagentStart", agent_id="b", agent_type="Plan")
    (home / ".claude" / "settings.json").write_text('{"claudeMdExcludes": ["**/vendor/CLAUDE.md"]}')
    assert rule not in claude.start()
    (home / ".claude" / "settings.json").write_text('{"claudeMdExcludes": ["**/.claude/**/CLAUDE.md"]}')
    assert rule in claude.start()
    assert rule not in client("gemini", session="usual").prompt("hello there")
    (home / ".gemini" / "settings.json").write_text('{"context": {"fileName": "AGENTS.md"}}')
    assert rule in client("gemini", session="renamed").prompt("hello there")
