"""`engram setup`, on the files of a scratch home."""

import codecs
import json
import os
import shlex
import stat
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engram.clients import client_named
from engram.clients.common.documents import JsonDocument
from engram.clients.common.jsonc import Dialect
from tests.support.checks import put
from tests.support.commands import run
from tests.support.platforms import VS_CODE

pytestmark = pytest.mark.one_database

THEIRS = {
    ".claude/settings.json": '{\n\t"z": 1.50,\n\t"hooks": {"Stop": [{"hooks": [{"command": "say hi"}]}]}\n}',
    ".claude.json": '{"userID":"caf\\u00e9","mcpServers":{}}',
    ".claude/CLAUDE.md": "# Mine\n\nUse tabs.",
    ".codex/config.toml": '# top\nmodel = "x"\n\n[mcp_servers.a]\ncommand = "a"  # why\n\n# about b\n[b]\nc = 1\n',
    ".gemini/settings.json": '// top\n{\n  "url": "http://x/*y*/", /* a */\n  "ui": {} // last\n}\n',
    ".cursor/mcp.json": "",
    ".cursor/hooks.json": '{"hooks": {"sessionEnd": [{"command": "say hi"}]}}',
    f"{VS_CODE}/mcp.json": '{\n\t"servers": {}, // mine\n\t"inputs": []\n}',
    ".config/opencode/opencode.jsonc": '{\n  "instructions": ["mine.md",],\n}\n',
    ".copilot/mcp-config.json": "{ }",
    ".openclaw/openclaw.json": "{\n  agents: { name: 'a \"b\"', n: 0x1F, },  // mine\n}\n",
}


def snapshot(home):
    paths = [path for path in home.rglob("*") if path.relative_to(home).parts[0] != "engram"]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def read(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text("utf-8"))


def start_hook(path):
    return read(path)["hooks"]["SessionStart"][0]["hooks"][0]["command"]


def test_it_sets_up_only_the_clients_that_it_finds_and_runs_none(home, tmp_path, monkeypatch):
    (home / ".claude").mkdir()
    put(tmp_path, {"codex": f"#!/bin/sh\n: > {tmp_path}/ran", "codex.cmd": f'@cd > "{tmp_path}/ran"'})
    (tmp_path / "codex").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "/hooks" in run("setup").stdout
    assert list(read(home / ".claude/settings.json")) == ["hooks"]
    assert list(read(home / ".codex/hooks.json")["hooks"]) == [hook.event for hook in client_named("codex").hooks]
    assert read(home / ".claude.json")["mcpServers"]["engram"]["args"] == ["mcp"]
    assert list(read(home / ".codex/config.toml")) == ["mcp_optional_startup_grace_ms", "mcp_servers"]
    assert not (home / ".gemini").exists()
    assert not (tmp_path / "ran").exists()


def test_no_client_and_an_unknown_one():
    assert "--instructions FILE" in run("setup", code=1).stderr
    assert "claude, codex" in run("setup", "emacs", code=1).stderr


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n", 1).encode(),
        lambda text: text.encode("utf-16"),
    ],
    ids=["plain", "windows", "mixed", "utf-16"],
)
def test_it_is_idempotent_and_remove_gives_back_every_byte(home, saved):
    put(home, {name: saved(text) for name, text in THEIRS.items()})
    before = snapshot(home)
    run("setup", "--allow-tools", "--own-memory-off")
    installed = snapshot(home)
    assert all(installed[home / name] != before[home / name] for name in THEIRS)
    assert "Nothing was changed" in run("setup").stdout
    assert snapshot(home) == installed
    run("setup", "--remove")
    assert snapshot(home) == before


def test_comments_order_and_line_ends_are_kept(home, engram_home):
    put(home, {name: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode() for name, text in THEIRS.items()})
    original = (home / ".gemini/settings.json").read_bytes()
    run("setup")
    gemini = (home / ".gemini/settings.json").read_bytes()
    assert gemini.startswith(original.partition(b" // last")[0] + b', // last\r\n  "hooks"')
    assert gemini.count(b"\n") == gemini.count(b"\r\n")
    config = (home / ".codex/config.toml").read_text("utf-8-sig")
    assert config.replace("mcp_optional_startup_grace_ms = 7437\n", "").startswith(THEIRS[".codex/config.toml"])
    assert original in [path.read_bytes() for path in (engram_home / "backups/setup").iterdir()]


def test_remove_keeps_what_was_changed_since(home):
    put(home, THEIRS)
    run("setup")
    edits = {
        ".codex/config.toml": lambda text: text + '\n# later\n[projects."/a"]\ntrust_level = "trusted"\n',
        ".gemini/settings.json": lambda text: text.replace('"ui"', '"new": 1, "ui"'),
        ".claude/settings.json": lambda text: text.replace("say hi", "say bye"),
        ".claude/CLAUDE.md": lambda text: text.replace("tabs.", "spaces.\n") + "\nMore.\n",
    }
    put(home, {name: edit((home / name).read_text()) for name, edit in edits.items()})
    run("setup", "--remove")
    for name, edit in edits.items():
        assert (home / name).read_text().split() == edit(THEIRS[name]).split()


@pytest.mark.parametrize(
    "toml",
    [
        'mcp_servers = { a = { command = "a" } }\nmodel = "x"\n',
        'mcp_servers.a.command = "a"\nmodel = "x"\n',
        'model = "x"\n[mcp_servers]\na = { command = "a" }',
        'model = "x"\n[mcp_servers.a]\ncommand = "a"\n[features]\nmemories = true\n[mcp_servers.b]\ncommand = "b"\n',
    ],
)
def test_toml_in_any_style(home, toml):
    put(home, {".codex/config.toml": toml})
    run("setup", "--own-memory-off")
    run("setup", "--agent", "atlas", "--allow-tools")
    config = read(home / ".codex/config.toml")
    assert config["mcp_servers"]["engram"]["env"]["ENGRAM_AGENT"] == "atlas"
    assert (config["model"], config["mcp_servers"]["a"]) == ("x", {"command": "a"})
    run("setup", "--remove")
    assert (home / ".codex/config.toml").read_text() == toml


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        (".claude/settings.json", '{\n"a": 1\n"b": 2}', "line 3"),
        (".claude/settings.json", '{"a": 1,}', "no comma"),
        (".claude/settings.json", '{"hooks": []}', "hooks should be an object"),
        (".claude/settings.json", '{"hooks": {"Stop": {}}}', "hooks.Stop should be a list"),
        (".claude.json", "[]", "JSON object"),
        (".claude.json", '{"a": "cut', "line 1"),
        (".claude.json", '{"mcpServers": {"engram": {"command": "npx"}}}', "another MCP server"),
        (".claude/CLAUDE.md", "<!-- engram:begin -->\nMine\n", "engram:end"),
        (".codex/config.toml", "model = \n", "line 1"),
    ],
)
def test_a_file_that_does_not_parse_leaves_its_client_untouched(home, name, text, reason):
    put(home, {name: text, ".claude/x": "", ".codex/x": "", ".gemini/x": ""})
    (error,) = run("setup", code=1).stderr.splitlines()
    assert str(home / name) in error and reason in error and "untouched" in error
    assert (home / name).read_text() == text
    assert {path.name for path in (home / name.split("/")[0].removesuffix(".json")).iterdir()} <= {
        "x",
        name.split("/")[-1],
    }
    assert "engram" in read(home / ".gemini/settings.json")["mcpServers"]


def test_dry_run_shows_the_lines_without_secrets_and_writes_nothing(home, engram_home):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    put(home, {".claude.json": json.dumps({"token": token})})
    before = snapshot(home)
    shown = run("setup", "claude", "--dry-run").stdout
    assert '"SessionStart"' in shown and token not in shown
    assert snapshot(home) == before
    assert not engram_home.exists()


def test_links_and_permissions_are_kept(home):
    put(home, {"dotfiles/settings.json": "{}", ".claude/x": "", ".gemini/settings.json": "{}"})
    (home / "dotfiles/settings.json").chmod(0o664)
    (home / ".claude/settings.json").symlink_to("../dotfiles/settings.json")
    (home / ".gemini/settings.json").chmod(0o444)
    assert "read-only" in run("setup", code=1).stderr
    assert (home / ".claude/settings.json").is_symlink()
    assert "hooks" in read(home / "dotfiles/settings.json")
    assert stat.S_IMODE((home / "dotfiles/settings.json").stat().st_mode) == 0o664
    assert [path.read_text() for path in (home / ".gemini").iterdir()] == ["{}"]


def test_the_clients_own_home_variables(home, tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    run("setup", "claude", "codex", "gemini")
    for name in ("CLAUDE_CONFIG_DIR/.claude.json", "CODEX_HOME/hooks.json", "GEMINI_CLI_HOME/.gemini/GEMINI.md"):
        assert "engram" in (tmp_path / name).read_text()
    assert not snapshot(home)


def test_store_and_agent_are_carried_but_no_secret(home, monkeypatch):
    monkeypatch.setenv("ENGRAM_TOKEN", "s3cret-value")
    run("setup", "codex", "--store", "team.db", "--agent", "atlas")
    carried = read(home / ".codex/config.toml")["mcp_servers"]["engram"]["env"]
    assert (carried["ENGRAM_STORE"], carried["ENGRAM_AGENT"]) == (os.path.realpath("team.db"), "atlas")
    assert {"ENGRAM_AGENT=atlas", "$env:ENGRAM_AGENT=atlas;"} & {*shlex.split(start_hook(home / ".codex/hooks.json"))}
    assert "password" in run("setup", "codex", "--store", "postgresql://me:s3cret-value@localhost/db", code=1).stderr
    assert not any(b"s3cret" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    run("setup", "codex")
    assert "atlas" not in (home / ".codex/config.toml").read_text() + (home / ".codex/hooks.json").read_text()
    assert len(read(home / ".codex/hooks.json")["hooks"]["Stop"]) == 1


def test_case_28_an_awkward_home_and_a_legacy_code_page(engram, tmp_path):
    home = tmp_path / "Zoë O'Neil $HOME 🦉"
    put(home, {".claude/CLAUDE.md": "Café\n".encode("cp1252")})
    legacy = {"ENGRAM_HOME": home / "my memory", "ENGRAM_STORE": None, "PYTHONIOENCODING": "cp1252"}
    legacy |= {"HOME": home, "USERPROFILE": home, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert engram("remember", "Sign as Zoë 🦉", "--kind", "identity", env=legacy).returncode == 0
    assert engram("remember", "The mascot is a 🐙", env=legacy).returncode == 0
    assert engram("setup", env=legacy).returncode == 0
    assert "Nothing was changed" in engram("setup", env=legacy).stdout
    assert "Nothing was changed" in engram("setup", env=legacy | {"LC_ALL": "C.UTF-8"}).stdout
    instructions = (home / ".claude/CLAUDE.md").read_bytes()
    assert instructions.startswith(b"Caf\xe9\n") and "Sign as Zoë 🦉".encode() in instructions
    assert read(home / ".claude.json")["mcpServers"]["engram"]["env"]["ENGRAM_HOME"] == str(home / "my memory")
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(home), "source": "startup"})
    if os.name == "nt":  # the line is PowerShell's, which Wine lacks
        answer = engram("hook", "claude", input=event, env=legacy)
    else:
        command = ["sh", "-c", start_hook(home / ".claude/settings.json")]
        answer = subprocess.run(command, input=event.encode(), capture_output=True, check=True)
    assert "The mascot is a 🐙" in json.loads(answer.stdout)["hookSpecificOutput"]["additionalContext"]


def test_approvals_and_own_memory_need_the_users_word(home):
    run("setup", "claude", "gemini", "--yes")
    assert list(read(home / ".claude/settings.json")) == ["hooks"]
    assert "trust" not in read(home / ".gemini/settings.json")["mcpServers"]["engram"]
    run("setup", "--allow-tools", "--own-memory-off")
    claude = read(home / ".claude/settings.json")
    assert (claude["permissions"], claude["autoMemoryEnabled"]) == ({"allow": ["mcp__engram"]}, False)
    assert read(home / ".gemini/settings.json")["mcpServers"]["engram"]["trust"] is True
    run("setup", "--remove")
    assert not snapshot(home)


@pytest.mark.parametrize("answers", [b"y\ny\n", b"y\nn\n"])
def test_a_terminal_is_shown_the_changes_and_asked(home, answers):
    ours, theirs = os.openpty()
    os.write(ours, answers)
    command = [sys.executable, "-m", "engram", "setup", "claude"]
    shown = subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, timeout=120).stdout
    os.close(ours)
    os.close(theirs)
    assert b"hooks, own memory off" in shown
    assert bool(snapshot(home)) == answers.endswith(b"y\n")


VALUES = st.recursive(
    st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(deadline=None, database=None)
@given(st.dictionaries(st.text(max_size=3), VALUES), VALUES, st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_a_json_edit_changes_one_value_only(theirs, value, indent, commented):
    text = json.dumps(theirs, indent=indent).replace("\n", " // note\n" if commented else "\n")
    document = JsonDocument(text, Dialect.COMMENTS)
    document.append(("added", "list"), value)
    assert document.root == theirs | {"added": {"list": [value]}}
    for key in theirs:
        other = JsonDocument(document.text, Dialect.COMMENTS)
        other.delete((key,))
        assert other.root == {name: each for name, each in document.root.items() if name != key}
    document.delete(("added", "list", 0))
    assert document.text == text
