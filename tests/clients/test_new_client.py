"""Adding a client takes one module and one line. This adds a made-up one, unlike the real ones, to a copy of Engram."""

import ast
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import engram as package
from engram.clients import all_clients
from tests.support.hook_client import logged

pytestmark = pytest.mark.one_database

LINE = '    "kite": ("$KITE_HOME", "~/.kite"),\n'
MODULE = """
import json
import sqlite3
from contextlib import closing

from engram.clients.common.hooks import Hook, Moment
from engram.clients.common.parts import HOOKS, MARK, mcp_server, whole_file
from engram.clients.common.transcripts import Step, Transcripts
from engram.clients.protocol import Client, Headless
from engram.core.kinds import Role

NAMES = {"event": "hook_event_name", "chat": "session_id", "typed": "prompt", "tool": "tool_name", "args": "tool_input"}


class Kite(Client):
    title = "Kite"
    instructions_file = "KITE.md"
    off_switches = {"plugins.enabled": False}
    project_notes = ("KITE.md",)
    # It has no event before a tool call, and takes no context with a prompt.
    hooks = (
        Hook("opened", Moment.START),
        Hook("asked", Moment.PROMPT, adds_context=False),
        Hook("ran", Moment.TOOL),
    )

    def parts(self, install):
        plugin = {hook.event: self.hook_command(install.wiring) for hook in self.hooks}
        return [
            whole_file(HOOKS, self.folder / "plugins" / "engram.json", json.dumps(plugin)),
            mcp_server(self.settings, install.wiring, keys=("servers", "engram")),
        ]

    def command_files(self, command):
        return {self.folder / "prompts" / f"{command.name}.txt": MARK + command.prompt}

    def read_payload(self, payload):
        return {NAMES.get(name, name): value for name, value in payload.items()}

    def output(self, payload, answer):
        return {"say": answer.context} if answer.context else {}

    def transcripts(self):
        return Transcripts(("*.kite",), lambda record, path: path.suffix == ".kite", steps)

    def headless(self):
        return Headless(("--ask",), lambda output: (output, None, None))


CLIENT = Kite


def steps(records, path):
    with closing(sqlite3.connect(path)) as database:
        for line, (session, folder, text) in enumerate(database.execute("SELECT * FROM said")):
            yield Step(role=Role.USER, line=line, time=1_767_600_000, session=session, folder=folder, text=text)
"""
SETTINGS = '{"theme": "dark"} // mine\n'
PORT = "The staging database listens on port 5433"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    clients = shutil.copytree(Path(package.__file__).parent, folder / "engram") / "clients"
    (clients / "kite.py").write_text(MODULE)
    listing = (clients / "__init__.py").read_text("utf-8")
    (clients / "__init__.py").write_text(listing.replace("CLIENTS = {\n", f"CLIENTS = {{\n{LINE}"), "utf-8")
    return folder


@pytest.fixture
def kite(home, source, monkeypatch, write_settings):
    """Its folder. From here on, commands run the copy."""
    write_settings('encoder.model = "none"\nhooks.deadline_seconds = 120')
    monkeypatch.setenv("PYTHONPATH", str(source), prepend=os.pathsep)
    (home / ".kite").mkdir()
    (home / ".kite" / "settings.json").write_text(SETTINGS)
    return home / ".kite"


def send(kite, event, chat="c1", **fields):
    command = json.loads((kite / "plugins" / "engram.json").read_text())[event]
    payload = json.dumps({"event": event, "chat": chat, **fields})
    done = subprocess.run(["sh", "-c", command], input=payload, capture_output=True, text=True, check=True)
    return json.loads(done.stdout or "{}").get("say", "")


def test_set_up_doctor_and_removal(engram, kite):
    def finding():
        (found,) = [each for each in json.loads(engram("doctor", "--json").stdout) if each["check"] == "kite"]
        return f"{found['message']} {found['fix']}"

    assert "kite" in engram("setup", "--help").stdout
    assert "engram setup kite" in finding()
    assert "Set up Kite" in engram("setup", "--yes").stdout
    assert "engram:begin" in (kite / "KITE.md").read_text() and (kite / "prompts" / "remember.txt").exists()
    assert "Kite is set up" in finding()
    settings = (kite / "settings.json").read_text()
    (kite / "settings.json").write_text(settings.replace("{", '{"plugins": {"enabled": false}, ', 1))
    assert "plugins.enabled" in finding()
    (kite / "settings.json").write_text(settings)
    engram("setup", "--remove", "--yes")
    assert {path.name: path.read_text() for path in kite.iterdir()} == {"settings.json": SETTINGS}


@pytest.mark.posix("sh")
def test_its_hooks_brief_log_and_bring_a_rule_after_the_call(engram, kite, memory):
    memory.remember(PORT)
    engram("setup", "--yes")
    event = partial(send, kite)
    assert PORT in event("opened")
    memory.remember("Never run `npm install`; use pnpm", kind="feedback")
    assert event("asked", typed="Shall I run npm install?") == ""
    assert "use pnpm" in event("ran", tool="shell", args={"command": "npm install"})
    assert logged(memory) == ["Shall I run npm install?", "shell: npm install"]


@pytest.mark.posix("sh")
def test_without_ids_a_prompt_said_again_is_logged_again_and_a_notice_keeps(engram, kite, memory):
    said = ["Run the tests", "From now on, never run `git push --force`.", "Run the tests"]
    engram("setup", "--yes")
    for prompt in said:
        send(kite, "asked", typed=prompt)
    assert logged(memory) == said
    memory.curate(only=["capture"])
    send(kite, "opened", chat="c2")
    assert "git push --force" in memory.notices()[0]


@pytest.mark.posix("sh")
def test_its_past_is_imported_except_for_a_session_that_was_off(engram, kite, memory, home, monkeypatch):
    engram("setup", "--yes")
    with monkeypatch.context() as changed:
        changed.setenv("ENGRAM_OFF", "1")
        send(kite, "asked", chat="b", typed="Off the books")
    with closing(sqlite3.connect(kite / "past.kite")) as database, database:
        database.execute("CREATE TABLE said (session, folder, text)")
        rows = [("a", str(home), "Which port does staging use?"), ("b", str(home), "Off the books")]
        database.executemany("INSERT INTO said VALUES (?, ?, ?)", rows)
    engram("setup", "--yes", "--import")
    assert logged(memory) == ["Which port does staging use?"]


@pytest.mark.posix("sh")
def test_it_answers_as_the_llm(engram, kite, write_settings):
    write_settings('llm.provider = "kyte"')
    assert "kite, claude" in engram("llm", "--test").stderr
    assert "kite, claude" in engram("doctor").stdout
    (program := kite / "kite").write_text("""#!/bin/sh\n[ "$1" = --ask ] && echo '{"ready": "yes"}'\n""")
    program.chmod(0o755)
    write_settings(f'[llm]\nprovider = "kite"\nprogram = "{program}"')
    assert engram("llm", "--test").returncode == 0


def test_nothing_else_branches_on_the_name_of_a_client():
    names, root = {client.name for client in all_clients() if client.hooks}, Path(package.__file__).parent
    for path in set(root.rglob("*.py")) - set((root / "clients").glob("*.py")):
        # OpenClaw's workspace is also a format of files, which import and export name.
        nodes = ast.walk(ast.parse(path.read_text("utf-8").replace('OPENCLAW = "openclaw"', "pass")))
        assert not names & {node.value for node in nodes if isinstance(node, ast.Constant)}, path
