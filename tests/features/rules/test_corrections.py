"""Corrections that stick: the why, the moment they are shown, repeats, and `check`."""

import json

import pytest

from tests.support.checks import refused
from tests.support.commands import on_a_terminal, read_until
from tests.support.hook_client import Client
from tests.support.mcp_client import connections

FORCE = "Never run `git push --force` on a shared branch"
MIGRATIONS = "Do not edit files in db/migrations/ once they are released"
CLOCK = "Do not call `datetime.utcnow()`, it has no zone"
QUEUE = "We chose PostgreSQL for the job queue, and rejected Redis"
DIFF = """\
diff --git a/db/migrations/0007.sql b/db/migrations/0007.sql
--- a/db/migrations/0007.sql
+++ b/db/migrations/0007.sql
@@ -1,2 +1,2 @@
--- see vendor/notes.md
+ALTER TABLE kilns ADD heat INTEGER;
 git push --force
diff --git a/app/clock.py b/app/clock.py
--- a/app/clock.py
+++ b/app/clock.py
@@ -1 +1 @@
-git push --force
+stamp = datetime.utcnow()
"""


def correct(memory, text, **details):
    return memory.remember(text, **{"kind": "feedback", "why": "It cost a day", **details}).memory


def repeats(memory):
    return [(each.memory.text, each.times) for each in memory.stats().most_repeated]


def test_feedback_without_a_why_is_stored_and_asks_for_one(memory):
    result = memory.remember(FORCE, kind="feedback")
    [warning] = result.warnings
    assert all(word in warning for word in ("why", "how to apply", result.memory.id))
    assert not memory.remember(MIGRATIONS, kind="feedback", why="Others have run them").warnings
    assert not memory.remember("Keep replies short because I read on a phone", kind="feedback").warnings
    assert not memory.remember(QUEUE, kind="decision").warnings


@pytest.mark.one_database
def test_a_terminal_is_asked_for_the_why(memory, store):
    with on_a_terminal("remember", FORCE, "--kind", "feedback", "--store", store) as (_, terminal):
        read_until(terminal, b"Why?")
        terminal.write(b"It erased a release\n")
        read_until(terminal, b"apply?")
        terminal.write(b"Open a pull request instead\n")
        assert "Warning" not in read_until(terminal)
    [stored] = memory.list()
    assert (stored.why, stored.trigger) == ("It erased a release", "Open a pull request instead")


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("rule", "shown_at", "not_at"),
    [
        (
            FORCE,
            ["cd app && git push origin main -f", "bash -lc 'git push --force'", "A=1 sudo /bin/git push --force"],
            ["git push", "echo 'git push --force'", "cat <<E\ngit push --force\nE", "git push --force-with-lease"],
        ),
        ("Never force-push", ["git push -f"], ["git push"]),
        ("Don't use `rm -rf <folder>`", ["rm -f -r build", "find . | xargs rm -fr"], ["rm a.txt", "git rm -rf a"]),
        ("Always run `pytest -x`", ["uv run pytest tests", "python3 -m pytest"], ["grep pytest notes"]),
        ("stop using pip install here", ["pip3 install rich"], ["pip list"]),
        ("Never pass `--no-verify`", ["git commit --no-verify"], ["git commit"]),
        (MIGRATIONS, ["sed -i s/a/b/ ./db/migrations/1.sql"], ["cat db/migrations.md", "cat mydb/migrations/1.sql"]),
        ("Never commit `.env` or *.pem files", ["git add .env", "cat keys/a.pem"], ["cat .envrc", "git status"]),
        ("Keep git history tidy and/or make it short", [], ["git status", "make", "cat and/or"]),
    ],
)
def test_a_correction_comes_at_what_its_text_names(memory, rule, shown_at, not_at):
    correct(memory, rule)
    assert [command for command in shown_at + not_at if memory.corrections_for(command).shown] == shown_at


def test_given_concerns_replace_the_inferred_ones_and_can_be_changed(memory):
    correct(memory, FORCE, key="force")
    correct(memory, FORCE, concerns=["make ship", "deploy/*.yml"])
    assert FORCE in memory.corrections_for("make ship").text
    assert memory.corrections_for(files=["ops/deploy/prod.yml"]).shown
    assert not memory.corrections_for("git push --force").shown
    memory.update("force", concerns="")
    assert memory.corrections_for("git push --force").shown
    memory.remember(QUEUE, kind="decision", concerns="redis-cli, queue.py")
    assert QUEUE in memory.corrections_for("redis-cli ping").text
    with refused("concerns"):
        memory.remember(FORCE, concerns=7)


def test_only_trusted_corrections_that_hold_here_are_shown(memory, open_memory):
    correct(memory, FORCE, origin="untrusted")
    memory.archive(correct(memory, "Ask before any `git push`").id)
    correct(open_memory(project="other"), "Tag before `git push`")
    assert memory.corrections_for("git push --force").text == ""
    assert memory.check("git push --force") == []


@pytest.mark.one_database
@pytest.mark.parametrize(("name", "event"), [("claude", "PreToolUse"), ("gemini", "AfterTool")])
def test_the_hook_shows_a_correction_once_in_each_context(engram, memory, write_settings, name, event):
    write_settings("hooks.deadline_seconds = 120")
    correct(memory, FORCE)
    client, push = Client(engram, name), {"tool_name": "Bash", "tool_input": {"command": "git push -f"}}
    assert FORCE in client.start() + client.prompt("Hello")
    assert FORCE in client.send(event, **push)
    assert client.send(event, **push) == ""
    client.start("compact")
    assert "about this command" in client.send(event, **push)


@pytest.mark.one_database
def test_the_hook_knows_the_files_of_an_edit_and_logs_nothing(engram, memory, write_settings, make_repo):
    write_settings("hooks.deadline_seconds = 120")
    correct(memory, MIGRATIONS)
    folder = make_repo(files={"db/a.txt": "a"}) / "db"
    patch = {"command": "*** Begin Patch\n*** Update File: migrations/1.sql\n*** End Patch"}
    shown = Client(engram, "codex").send("PreToolUse", tool_name="apply_patch", tool_input=patch, cwd=str(folder))
    assert MIGRATIONS in shown
    assert memory.turns() == []


def test_a_repeat_is_counted_and_moves_the_rule_up(memory, clock):
    rule = correct(memory, FORCE)
    clock.advance(hours=1)
    correct(memory, MIGRATIONS)
    before = memory.boot().text
    assert before.index(MIGRATIONS) < before.index(FORCE)
    for _ in range(2):
        clock.advance(minutes=20)
        correct(memory, FORCE)
    after = memory.boot().text
    assert after.index(FORCE) < after.index("repeat this twice") < after.index(MIGRATIONS)
    assert (repeats(memory), memory.stats().repeats) == ([(FORCE, 2)], 2)

    memory.undo()
    memory.update(rule.id, text=f"{FORCE}, ever")
    assert repeats(memory) == [(f"{FORCE}, ever", 1)]
    memory.forget(rule.key)
    assert repeats(memory) == []


def test_a_retry_an_agent_and_a_fact_are_no_repeats(memory, clock):
    for _ in range(2):
        correct(memory, FORCE)
    memory.remember(QUEUE, kind="decision")
    clock.advance(days=1)
    correct(memory, FORCE, origin="agent")
    memory.remember(QUEUE, kind="decision")
    assert repeats(memory) == []


@pytest.mark.holds_store
def test_capture_counts_a_repeat_but_not_the_turn_that_the_agent_saved(memory, clock):
    rule = "Never use pip install in this repo."
    memory.log(rule, session="monday")
    clock.advance(minutes=5)
    correct(memory, rule, origin="agent")
    memory.curate()
    assert repeats(memory) == []
    clock.advance(days=1)
    memory.log(f"I told you before: {rule.lower()}", session="tuesday")
    memory.curate()
    assert [times for _, times in repeats(memory)] == [1]


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("said", "times"),
    [
        ("No, I said use uv, not pip.", 1),
        ("How many times do I have to tell you, use uv and never pip?", 1),
        ("I said use pip, not uv.", 0),
        ("Why do we never use pip, but uv?", 0),
        ("Install it with uv.", 0),
    ],
)
def test_capture_counts_a_curt_reminder_once(memory, clock, said, times):
    correct(memory, "Never use pip, use uv instead.")
    clock.advance(days=1)
    memory.log(said, session="tuesday")
    memory.curate()
    assert memory.stats().repeats == times


def test_check_reads_a_diff_by_its_files_and_added_lines(memory):
    for text in (FORCE, MIGRATIONS, CLOCK, "Leave vendor/ alone", "Never run `stamp`"):
        correct(memory, text)
    assert {each.memory.text: each.reasons for each in memory.check(DIFF)} == {
        MIGRATIONS: ["It concerns the file db/migrations/0007.sql"],
        CLOCK: ["It names `datetime.utcnow()`, which appears here"],
    }
    assert memory.check("") == []
    with refused("string"):
        memory.check(None)


def test_check_finds_a_decision_by_meaning_deep_in_a_long_plan(model, memory):
    correct(memory, FORCE, personal=True)
    correct(memory, "Write error messages in plain English")
    memory.remember(QUEUE, kind="decision")
    memory.remember("The job queue holds about 4,000 jobs", kind="fact")
    filler = "".join(f"- Rename widget {number} in the sidebar\n" for number in range(3000))
    plan = f"{filler}- Move the job queue to Redis\n{filler}- Finish with `git push -f origin main`"
    force, queue = memory.check(plan)
    assert (force.memory.text, queue.memory.text) == (FORCE, QUEUE)
    assert "Move the job queue to Redis" in queue.reasons[0]
    assert [each.memory.text for each in memory.check(plan, audience="group")] == [QUEUE]


@pytest.mark.one_database
def test_check_on_the_command_line_and_over_mcp(engram, memory, store, tmp_path):
    (tmp_path / "change.diff").write_text(DIFF, "utf-16")
    with connections(store) as connect:
        agent = connect()
        assert "no why" in agent.call("remember", text="Ask Ops first", kind="feedback", concerns="db/migrations/")
        assert "Ask Ops first | It concerns the file db/migrations/" in agent.call("recall", query=DIFF, check=True)
    assert "db/migrations/0007.sql" in engram("check", str(tmp_path / "change.diff")).stdout
    [found] = json.loads(engram("check", "--json", input=DIFF).stdout)
    assert found["memory"]["text"] == "Ask Ops first"
