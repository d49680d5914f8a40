"""`engram doctor` names each fault with its fix."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from engram import Engram
from engram.clients import client_named
from engram.search.index import CATCH_UP
from tests.support.checks import put
from tests.support.commands import run


@pytest.fixture(autouse=True)
def keywords_only(write_settings):
    write_settings('[encoder]\nmodel = "none"')


def troubles(code=0):
    findings = json.loads(run("doctor", "--json", code=code).stdout)
    return {each["check"]: f"{each['message']} {each['fix']}" for each in findings if each["level"] != "ok"}


def test_a_fresh_installation_is_well_and_looking_creates_no_store(store_file):
    run("doctor")
    run("setup", "claude", "--dry-run")
    assert not store_file.exists()
    run("setup", "claude", "gemini", "opencode")
    assert "All is well" in run("doctor").stdout


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (".claude/settings.json", '"Stop"', '"Other"'),
        (".claude.json", '"engram":', '"x":'),
        (".claude/CLAUDE.md", "engram:", "x:"),
    ],
)
def test_broken_wiring_and_its_fix(home, name, old, new):
    (home / ".claude").mkdir()
    assert "engram setup claude" in troubles()["claude"]
    run("setup")
    put(home, {name: (home / name).read_text("utf-8").replace(old, new)})
    assert re.search(f"{Path(name).name}.*engram setup claude", troubles(1)["claude"])
    run("setup", "claude")
    assert troubles() == {}


@pytest.mark.parametrize(("start", "told"), [('{"disableAllHooks": true,', "disableAllHooks"), ("{,", "line 1")])
def test_settings_that_stop_the_hooks(home, start, told):
    run("setup", "claude")
    put(home, {".claude/settings.json": start + (home / ".claude/settings.json").read_text("utf-8")[1:]})
    assert told in troubles(1)["claude"]


def test_an_installation_that_has_moved(home):
    run("setup", "claude")
    for name in (".claude/settings.json", ".claude.json", "engram/setup.json"):
        put(home, {name: (home / name).read_text("utf-8").replace("/bin/", "/gone/").replace("Scripts", "Gone")})
    assert "is gone" in troubles(1)["claude"]
    run("setup")
    assert troubles() == {}


def test_codex_until_its_hooks_are_approved(home):
    run("setup", "codex")
    assert "/hooks" in troubles()["codex"]
    with (home / ".codex/config.toml").open("a", encoding="utf-8") as config:
        for hook in client_named("codex").hooks:
            event = re.sub("(?<=.)([A-Z])", r"_\1", hook.event).lower()
            config.write(f"[hooks.state.'{home / '.codex/hooks.json'}:{event}:0:0']\ntrusted_hash = 'sha256:0'\n")
    assert troubles() == {}


def test_a_damaged_store_is_told_once(store_file):
    run("remember", "Staging is on port 5433")
    run("setup", "claude")
    content = store_file.read_bytes()
    store_file.write_bytes(content[:-8192] + b"\xff" * 8192)
    found = troubles(1)
    assert list(found) == ["store"] and "--fix" in found["store"]


def test_a_locked_store_and_the_events_that_wait_for_it(engram, store_file):
    run("remember", "Staging is on port 5433")
    event = json.dumps({"hook_event_name": "Stop", "session_id": "s", "last_assistant_message": "Done"})
    with closing(sqlite3.connect(store_file)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        engram("hook", "claude", input=event)
        found = troubles()
    assert "locked" in found["store"] and ": 1." in found["spool"]


def test_the_pause_and_a_hooks_fault(engram):
    engram("hook", "emacs", input="{}")
    assert "emacs" in troubles()["hooks"]
    run("pause")
    assert "engram resume" in run("doctor").stdout


def test_bad_settings_and_a_missing_model(write_settings):
    write_settings("[encoder]\nmodle = 1")
    assert list(troubles(1)) == ["settings"]
    write_settings('[encoder]\nmodel = "example/absent"')
    assert "engram index" in troubles()["model"]


def test_passages_that_wait_for_the_model(model, write_settings):
    with Engram(project=None) as memory:
        memory.remember_many({"text": f"Rack {number} holds the switches"} for number in range(2 * CATCH_UP))
    write_settings("")
    assert "engram index" in troubles()["model"]
    run("doctor", "--fix")
    assert troubles() == {}


def test_the_skills_that_set_up_stores_are_no_cause_for_a_warning(model, write_settings):
    write_settings("")
    run("setup", "claude")
    assert troubles() == {}
