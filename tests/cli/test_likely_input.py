"""What people type without reading the help."""

import json
from datetime import datetime, timedelta

import pytest

from tests.support.commands import document, run

PORT = "The staging database listens on port 5432"
NEW_PORT = "The staging database listens on port 5433"

pytestmark = pytest.mark.one_database


@pytest.fixture(autouse=True)
def by_keywords(write_settings):
    write_settings('[encoder]\nmodel = "none"\n')


@pytest.mark.parametrize("command", ["list", "recall port", "history port", "boot", "handoff", "review", "forget port"])
def test_reading_a_mistyped_store_says_so_and_makes_none(command, tmp_path):
    typo = tmp_path / "new" / "typo.db"
    result = run(*command.split(), "--store", typo, code=int(command == "history port"))
    assert f"There is no store at {typo}" in result.stderr
    assert not typo.parent.exists()


def test_a_mistyped_store_is_not_exported_but_can_be_written(tmp_path):
    store = ("--store", tmp_path / "new.db")
    assert "no store" in run("export", tmp_path / "all.jsonl", *store, code=1).stderr
    assert not list(tmp_path.iterdir())
    run("remember", PORT, *store)
    listed = run("list", "--json", *store)
    assert ([each["text"] for each in json.loads(listed.stdout)], listed.stderr) == ([PORT], "")


def test_a_mistyped_project_is_pointed_out():
    assert run("remember", PORT, "--project", "checkout").stderr == ""
    assert "Did you mean checkout?" in run("recall", "port", "--project", "chekout").stderr
    assert "Did you mean" not in run("recall", "port", "--project", "billing").stderr
    assert "Did you mean checkout?" in run("remember", PORT, "--project", "chekout").stderr


def test_check_takes_a_plan_or_files_but_no_mistyped_name(tmp_path):
    run("remember", "Never force-push to main", "--concerns", "git push -f")
    (plan := tmp_path / "the plan.md").write_text("Rebase, then git push -f")
    for given in (["Rebase, then git push -f"], [plan], [plan, plan]):
        assert [each["memory"]["text"] for each in document("check", *given)] == ["Never force-push to main"]
    assert "does not exist" in run("check", "paln.md", code=1).stderr


def test_undo_can_be_tried_first():
    for text in (PORT, NEW_PORT):
        run("remember", text, "--key", "port")
    assert "Would undo" in run("undo", "--dry-run").stdout
    assert document("show", "port")["text"] == NEW_PORT
    assert "Undid" in run("undo", "--yes").stdout
    assert document("show", "port")["text"] == PORT


@pytest.mark.parametrize("when", ["yesterday", "last week", "3 days ago", "Monday"])
def test_times_in_words(when):
    run("remember", "The old kiln was sold", "--at", (datetime.now().astimezone() - timedelta(days=30)).isoformat())
    run("remember", PORT)
    assert [each["text"] for each in document("list", "--since", when)] == [PORT]
    assert [each["text"] for each in document("list", "--before", when)] == ["The old kiln was sold"]
    assert "Cannot read" in run("list", "--since", f"not {when}", code=1).stderr


def test_a_rule_without_a_reason_names_the_command_that_adds_one():
    told = run("remember", "Never force-push", "--kind", "feedback", "--key", "push").stderr
    assert "`engram update push --why TEXT`" in told
