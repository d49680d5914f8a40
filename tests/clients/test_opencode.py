"""OpenCode without OpenCode: its plugin in Node, given the events of 1.x, and its past sessions."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from engram import InvalidInput
from scripts import test_tools
from tests.support.commands import run
from tests.support.hook_client import logged

pytestmark = pytest.mark.one_database

GUARD = "Never run `git tag draft`"
TWO_COPIES = """
const plugin = (await import(process.argv[1])).default;
const client = { session: { get: async () => ({ data: {} }) } };
const session = { sessionID: "s" }, said = { message: { id: "m" }, parts: [{ id: "p", type: "text", text: "Hi" }] };
const system = ["Look for <engram-briefing>."];
let hooks, refusal = "";
for (const _ of [1, 2]) {
  hooks = await plugin.server({ client, directory: process.cwd() });
  await hooks["chat.message"](session, said);
  await hooks["experimental.chat.system.transform"](session, { system });
}
await hooks["tool.execute.before"]({ ...session, tool: "bash" }, { args: { command: "git tag draft" } })
  .catch((error) => (refusal = error.message));
console.log(JSON.stringify([system, refusal]));
"""


@pytest.fixture
def plugin(home, tmp_path, store, monkeypatch, write_settings):
    if not test_tools.find("node"):
        pytest.skip("Node is not installed: run python3 scripts/test_tools.py node")
    write_settings('encoder.model = "none"\nhooks.deadline_seconds = 120')
    run("setup", "opencode")
    return (home / ".config/opencode/plugins/engram.js").rename(tmp_path / "engram.mjs")


def replay(plugin):
    command = [test_tools.find("node"), "--input-type=module", "-e", TWO_COPIES, plugin.as_uri()]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_a_plugin_that_is_loaded_twice_briefs_and_logs_once_and_guards(plugin, memory):
    memory.remember(GUARD, kind="feedback", guard=True)
    [system], refusal = replay(plugin)
    assert (system.count(GUARD), refusal.count(GUARD), logged(memory)) == (1, 1, ["Hi"])


@pytest.mark.parametrize(
    "command",
    [
        ["/uninstalled/engram"],
        pytest.param(["node", "-e", "console.log('{'); process.exit(2)"], marks=pytest.mark.long),
    ],
)
def test_a_missing_or_broken_engram_stops_nothing(plugin, command):
    command = [str(test_tools.find("node")) if word == "node" else word for word in command]
    plugin.write_text(f"{plugin.read_text('utf-8')}\nENGRAM.command = {json.dumps(command)};", "utf-8")
    assert replay(plugin) == [["Look for <engram-briefing>."], ""]


def test_set_up_imports_the_sessions_of_both_lines_each_once(home, memory, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data [1]"))
    (path := home / "data [1]/opencode/opencode.db").parent.mkdir(parents=True)
    failed = {"status": "completed", "input": {"command": "kiln"}, "output": "not found", "metadata": {"exit": 127}}
    parts = [{"type": "text", "text": "Old"}, {"type": "text", "text": "Injected", "synthetic": True}]
    messages = [
        ("old", "user", {"text": "Old"}),
        ("new", "user", {"text": "New"}),
        ("child", "user", {"text": "The agent's words"}),
        ("child", "assistant", {"content": [{"type": "tool", "name": "shell", "state": failed}]}),
    ]
    sessions = [("old", None), ("new", None), ("child", "new")]
    same = f"directory DEFAULT '{home}', seq, time_created DEFAULT 1773835200000"
    with closing(sqlite3.connect(path)) as database, database:
        for table, columns, rows in [
            ("project", "id", []),
            ("session", "id, parent_id", sessions[:1]),
            ("session_v2", "id, parent_id", sessions),
            ("message", "id, session_id, data", [("m", "old", '{"role": "user"}')]),
            ("part", "id, message_id, data", [(f"p{n}", "m", json.dumps(each)) for n, each in enumerate(parts)]),
            (
                "session_message",
                "id, session_id, type, data",
                [(f"m{n}", *each[:2], json.dumps(each[2])) for n, each in enumerate(messages)],
            ),
        ]:
            database.execute(f"CREATE TABLE {table} ({columns}, {same})")
            database.executemany(f"INSERT INTO {table} ({columns}) VALUES (?{',?' * columns.count(',')})", rows)

    run("setup", "opencode", "--import")

    said = {(each.session, each.text) for each in memory.turns()}
    assert said == {("old", "Old"), ("new", "New"), ("new", "shell: kiln\nFailed: not found")}
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)
    with pytest.raises(InvalidInput, match=r"opencode\.db cannot be read"):
        memory.import_transcript(path)
