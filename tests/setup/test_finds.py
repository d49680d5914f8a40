"""What `engram setup` finds and imports, and what each client is then given."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.checks import put
from tests.support.commands import run
from tests.support.hook_client import Client, logged
from tests.support.transcript_files import RULE, claude, codex, gemini, text_of

pytestmark = pytest.mark.one_database

GLOBAL, INCLUDED, LOCAL = "Never use emoji in commit messages.", "Never force-push.", "Always run the linter first."
NOTE = "The user is a potter who lives in Leeds."


@pytest.fixture
def repo(home, make_repo, monkeypatch, write_settings):
    write_settings('[encoder]\nmodel = "none"\n')
    repo = make_repo(files={"AGENTS.md": f"- {LOCAL}\n"})
    project = f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(repo))}"
    files = {
        ".claude/CLAUDE.md": f"- {GLOBAL}\n\n@more.md\n",
        ".claude/more.md": f"- {INCLUDED}\n",
        f"{project}/memory/MEMORY.md": "- [Who](who.md) — the user\n",
        f"{project}/memory/who.md": f"---\nname: who\ndescription: Who the user is\ntype: user\n---\n{NOTE}\n",
        f"{project}/s1.jsonl": text_of(claude(folder=repo)),
        ".codex/sessions/2026/03/18/rollout-1.jsonl": text_of(codex(repo)).replace('"s1"', '"s2"'),
        ".gemini/tmp/kiln/chats/session-1.jsonl": text_of(gemini()).replace('"s1"', '"s3"'),
        ".gemini/tmp/kiln/.project_root": str(repo),
    }
    put(home, files)
    monkeypatch.chdir(repo)
    return repo


def test_nothing_is_imported_without_the_users_word(repo, open_memory):
    assert "3 past sessions" in run("setup", "--dry-run", "--import").stdout
    shown = run("setup", "--yes").stdout
    assert all(part in shown for part in ("~/.claude/CLAUDE.md", "memory", "AGENTS.md", "engram setup --import"))
    assert "GEMINI.md\n" not in shown.partition("Found")[2]  # it holds only Engram's block
    assert "Found" not in run("setup").stdout
    memory = open_memory(folder=repo)
    assert (logged(memory), {each.source for each in memory.list()}) == ([], {"shipped with Engram"})


def test_the_first_briefing_knows_the_user_but_repeats_no_clients_own_files(repo, engram, open_memory):
    assert "Logged 9 turns" in run("setup", "--import").stdout
    assert "Nothing new to import." in run("setup", "--import").stdout
    said = {"global": GLOBAL, "included": INCLUDED, "local": LOCAL, "note": NOTE, "rule": RULE.partition("never")[2]}
    given = {}
    for name in ("claude", "codex", "gemini"):
        client = Client(engram, name, session=f"new-{name}", cwd=repo)
        text = client.start() + client.prompt("Should I use emoji in commit messages?")
        given[name] = {label for label, words in said.items() if words in text}
    assert given == {"claude": {"local", "note", "rule"}, "codex": set(said) - {"local"}, "gemini": set(said)}
    elsewhere = open_memory(project="other").boot().text
    assert GLOBAL in elsewhere
    assert LOCAL not in elsewhere


def test_an_identity_that_the_reader_has_loaded_still_counts(repo, home, memory):
    file = (home / ".claude/more.md").resolve()
    memory.install_skills()
    memory.import_path(file, kind="identity")
    briefing = memory.boot(loaded=[str(file)]).text
    assert INCLUDED not in briefing
    assert "No name or personality" not in briefing


def test_a_block_does_not_repeat_the_file_that_it_is_in(repo, home):
    run("setup", "--no-import")
    run("import", home / ".claude/CLAUDE.md", "--layer", "invariant", "--no-project")
    assert [(home / name).read_text().count(GLOBAL) for name in (".claude/CLAUDE.md", ".codex/AGENTS.md")] == [1, 1]


def test_a_bad_file_is_named_and_the_rest_is_imported(repo, home, open_memory):
    put(home, {".codex/AGENTS.md": "- Always use uv.\n", ".claude/projects/x/bad.jsonl": "oops\n"})
    jobs = json.loads(run("--json", "setup", "--import", code=1).stdout)
    (problem,) = jobs[0]["imported"]["problems"]
    assert "bad.jsonl" in problem
    assert len(jobs[0]["found"]["transcripts"]) == 2
    assert len(logged(open_memory(folder=repo))) == 9


def test_a_terminal_is_asked(repo, open_memory):
    ours, theirs = os.openpty()
    os.write(ours, b"y\ny\n")
    command = [sys.executable, "-m", "engram", "setup", "codex"]
    subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=120, check=True)
    asked = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert b"Import them?" in asked
    assert RULE in logged(open_memory(folder=repo))


def test_a_rule_in_two_clients_files_is_repeated_to_neither_until_one_drops_it(memory, tmp_path):
    first, second = (tmp_path.resolve() / name for name in ("CLAUDE.md", "AGENTS.md"))
    for file in (first, second):
        file.write_text(f"- {GLOBAL}\n- {LOCAL}\n")
        memory.import_path(file)
    assert memory.boot().text.count(GLOBAL) == 1
    assert not any(GLOBAL in memory.boot(loaded=[str(file)]).text for file in (first, second))
    second.write_text(f"- {LOCAL}\n")
    memory.import_path(second)
    assert [GLOBAL in memory.boot(loaded=[str(file)]).text for file in (first, second)] == [False, True]
