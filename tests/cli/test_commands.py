"""The commands, run in this process on a real store."""

import json
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest

from engram import Hit, Memory
from tests.support.commands import document, run

PORT = "The staging database listens on port 5432"
NEW_PORT = "The staging database listens on port 5433"


@pytest.fixture(autouse=True)
def on_each_database(store, monkeypatch):
    monkeypatch.setenv("ENGRAM_STORE", store)


def texts(*arguments):
    return [each["text"] for each in document(*arguments)]


def test_a_fact_is_taught_changed_found_and_erased():
    assert "Remembered port" in run("remember", PORT, "--key", "port", "--at", "2025-01-05").stdout
    changed = run("remember", NEW_PORT, "--key=port").stdout
    assert "Replaces" in changed
    assert PORT in changed
    assert "Already remembered" in run("remember", NEW_PORT).stdout
    assert texts("recall", "staging", "port") == texts("list") == [NEW_PORT]
    assert texts("recall", "staging port", "--as-of", "2025-02-01") == [PORT]
    assert texts("history", "port") == [PORT, NEW_PORT]
    assert "superseded" in run("history", "port").stdout
    assert all(NEW_PORT in run(*command).stdout for command in (["show", "port"], ["list"], ["recall", "staging"]))
    assert "Erased 1 memory and 1 earlier version" in run("forget", "port").stdout
    assert texts("list") == []


def test_json_has_the_python_field_names():
    stored = document("remember", PORT, "--why", "Set by hand", "--data", '{"a": [1]}', "--personal", "--importance", 0)
    assert stored["action"] == "created"
    shown = document("show", stored["memory"]["id"])
    assert set(shown) == {field.name for field in fields(Memory)}
    assert (shown["why"], shown["data"], shown["personal"], shown["importance"]) == ("Set by hand", {"a": [1]}, True, 0)
    assert set(document("recall", "staging port")[0]) == {field.name for field in fields(Hit)}


@pytest.mark.parametrize(
    "command", ["recall x", "recall --log x", "list", "log", "forget x", "project", "project list"]
)
def test_nothing_found_is_an_empty_array_and_no_failure(command):
    assert document(*command.split()) == []
    assert run(*command.split()).output.startswith("No")


def test_global_options_work_on_either_side_of_the_command(tmp_path):
    chosen = ["--store", tmp_path / "other.db", "--agent", "atlas", "--project", "kiln"]
    stored = json.loads(run("--json", *chosen, "remember", PORT).stdout)["memory"]
    assert (stored["namespace"], stored["project"]) == ("atlas", "kiln")
    assert texts("list", *chosen) == [PORT]
    assert texts(*chosen, "list", "--no-project") == texts(*chosen, "list", "--agent", "bo") == texts("list") == []


def test_the_project_is_the_folders_repository(make_repo, monkeypatch):
    monkeypatch.chdir(make_repo("kiln"))
    assert document("remember", PORT)["memory"]["project"] == "kiln"
    assert document("remember", "Backups run at night", "--no-project")["memory"]["scope"] == "global"
    assert "* kiln  1 memory" in run("project").stdout


def test_projects_merge():
    run("remember", PORT, "--project", "old")
    run("remember", "Deploys go out on Tuesdays", "--project", "new", "--scope", "project")
    assert "2 memories" in run("project", "merge", "old", "new").stdout
    assert [project["name"] for project in document("project", "list")] == ["new"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_dash_reads_standard_input(encoding):
    stored = document("remember", "-", input="The café opens at nine\r\nand shuts at five\r\n".encode(encoding))
    assert stored["memory"]["text"] == "The café opens at nine\nand shuts at five"


@pytest.mark.parametrize("word", ["--fast-sync", "-rf", "C++", '"half', "--level=3"])
def test_a_query_may_look_like_an_option(word):
    run("remember", text := f"{word} is needed by the nightly job")
    assert texts("recall", word, "--limit", 1) == [text]


def test_any_query_is_valid():
    run("remember", text := "Pass --explain to the planner")
    assert isinstance(document("recall", "*"), list)
    assert texts("recall", "") == []
    assert text in run("recall", "--", "--explain").stdout


def test_filters_and_budget():
    for number, service in enumerate(["mail", "search", "billing", "video", "chat", "maps", "photo"]):
        run("remember", f"The {service} service has a timeout of {number + 10} seconds", "--kind", "fact")
    run("remember", decision := "We chose one timeout for every service", "--kind", "decision", "--personal")
    assert texts("recall", "service timeout", "--type", "episodic") == texts("list", "--personal") == [decision]
    assert decision not in texts("list", "--no-personal") + texts("recall", "service timeout", "--audience", "group")
    assert (
        len(texts("recall", "service timeout", "--budget", 20))
        < 5
        < len(texts("recall", "service timeout", "--budget", 900))
    )


def test_recall_explains_labels_and_admits_what_is_missing():
    run("remember", "The payments service timeout is 30 seconds", "--origin", "untrusted")
    shown = run("recall", "payments service timeout in Lisbon", "--explain").stdout
    assert "[untrusted] The payments" in shown
    assert "score 0." in shown
    assert "no hit mentions: lisbon" in shown.lower()
    assert "[untrusted]" in run("list").stdout


@pytest.mark.parametrize("command", ["remember", "log"])
def test_redaction_is_reported(command):
    shown = run(command, "The queue is at amqp://shop:k9Xv2mQ7pLw4@mq.internal/orders").output
    assert "Removed before storing" in shown
    assert "k9Xv2mQ7pLw4" not in shown


@pytest.mark.parametrize("command", ["list", "recall deploy", "show k", "history k", "boot", "log", "forget k"])
def test_stored_text_cannot_steer_the_terminal(command):
    text = "Deploy \x1b[2J\x1b]0;title\x07 with \x9b31m care\r\u202e [bold]now[/bold]"
    run("remember", text, "--key", "k", "--why", text, "--source", text, "--kind", "feedback")
    run("log", text)
    assert document("show", "k")["text"] == text
    shown = run(*command.split()).output
    assert "[bold]now[/bold]" in shown
    assert not set(shown + run(*command.split(), "--json").output) & set("\x1b\x07\x9b\r\u202e")


def test_forget_never_picks_among_candidates():
    stored = [document("remember", f"The {name} cache lives in Redis")["memory"] for name in ("session", "search")]
    refusal = run("forget", "cache lives in Redis", "--yes", code=1).stderr
    assert all(memory["id"] in refusal for memory in stored)
    assert len(texts("list")) == 2


def test_the_log():
    run("log", first := "The upload test is flaky", "--session", "one", "--speaker", "Ops", "--ref", "r1")
    run("log", second := "Lunch is at noon")
    assert texts("log") == [first, second]
    assert texts("log", "--session", "one") == [first]
    assert texts("log", "--limit", 1) == [second]
    assert document("recall", "--log", "flaky upload", "--by", "session")[0]["ref"] == "r1"
    assert "session one" in run("recall", "--log", "flaky upload", "--explain").stdout


def test_boot():
    run("remember", text := "I prefer short answers", "--kind", "preference")
    assert text in run("boot").stdout
    assert text not in document("boot", "--audience", "group")["text"]
    assert "Raise --budget" in run("boot", "--budget", 1).stderr


def test_import_says_what_is_new_known_and_erased():
    Path("notes.md").write_text(f"# Ops\n\n- {PORT}\n- Deploys go out on Tuesdays after the review meeting\n")
    assert "Imported 2 memories" in run("import", "notes.md").stdout
    run("forget", PORT)
    again = run("import", "notes.md").stdout
    assert all(said in again for said in ("Nothing new", "Already remembered: 1", "erased them before: 1"))


def test_a_partial_import_keeps_the_rest_and_fails():
    Path("some.jsonl").write_text(json.dumps({"text": PORT}) + "\n{broken\n")
    imported = document("import", "absent.md", "some.jsonl", code=1)
    assert (len(imported["results"]), len(imported["problems"])) == (1, 2)
    assert texts("list") == [PORT]


def test_a_fault_that_every_claim_shares_is_said_once():
    Path("some.jsonl").write_text("".join(json.dumps({"text": f"Job {number} ran"}) + "\n" for number in range(30)))
    [said] = run("import", "some.jsonl", "--kind", "rumour", code=1).stderr.splitlines()
    assert "Unknown kind 'rumour'" in said


@pytest.mark.holds_store
def test_index(model, memory):
    memory.remember_many([{"text": PORT}], embed=False)
    assert document("index") == {"embedded": 1}
    assert "Nothing was waiting" in run("index").stdout


def test_without_the_model_it_warns_once_and_works(write_settings, tmp_path):
    write_settings(f"[encoder]\nmodel = '{tmp_path / 'absent'}'")
    assert "keywords only" in run("remember", PORT, "--json").stderr
    found = run("recall", "staging port")
    assert (PORT in found.stdout, found.stderr) == (True, "")
    Path("notes.md").write_text("Deploys go out on Tuesdays after the review meeting\n")
    assert "Imported 1 memory" in run("import", "notes.md").stdout
    assert "encoder.model" in run("index", code=1).stderr


def test_settings_start_as_the_defaults_and_are_never_overwritten():
    defaults = document("settings")
    run("settings", "init")
    assert document("settings") == defaults
    file = Path(run("settings", "path").stdout.strip())
    file.write_text("[store]\nbusy_seconds = 2")
    assert document("settings", "init")["created"] is False
    assert tomllib.loads(run("settings").stdout)["store"] == {"busy_seconds": 2}


def test_the_demo_is_real_and_leaves_your_store_alone(model, store_file):
    told = run("demo").stdout
    assert "k9Xv2mQ7pLw4" not in told.partition("$ engram boot")[2]
    said = {step["command"]: step["output"] for step in document("demo", "--store", store_file)}
    assert "Never mock the database" in said["engram boot"]
    assert "5433" in said['engram recall "which port is stagng on?" --limit 1']
    assert said['engram recall "when does the office close?"'] == ""
    assert not store_file.exists()


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [
        (["remember", " "], 1, "empty"),
        (["remember", "-"], 1, "empty"),
        (["remember", "caf\udce9 opens"], 1, "encoding"),
        (["remember", PORT, "--kind", "rumour"], 1, "preference"),
        (["remember", PORT, "--data", "{"], 1, "not JSON"),
        (["remember", PORT, "--store", ""], 1, "--store is empty"),
        (["remember", PORT, "--knd", "fact"], 2, "Did you mean --kind?"),
        (["remember", PORT, "--tags", "ops"], 2, "No such option --tags"),
        (["remember", PORT, "--key"], 2, "needs a value"),
        (["recall", "port", "--limt", "2"], 2, "Did you mean --limit?"),
        (["recall", "port", "--since", "whenever"], 1, "ISO 8601"),
        (["recall", "port", "--log", "--kind", "fact"], 2, "--kind"),
        (["recal", "port"], 2, "Did you mean recall?"),
        (["log", "--role", "tool"], 2, "text"),
        (["show", "absent"], 1, "absent"),
        (["import", "absent.md"], 1, "does not exist"),
        (["list", "--store", "."], 1, ""),
    ],
)
def test_bad_input_gets_one_line_and_stores_nothing(arguments, code, named):
    result = run(*arguments, code=code)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert named in result.stderr
    assert texts("list") == []
