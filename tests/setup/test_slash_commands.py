"""The slash commands' files. tests/real_clients types them into the real clients."""

import json

import pytest

pytestmark = pytest.mark.one_database

CLIENTS = ("claude", "codex", "gemini")


def test_commands_are_planned_kept_current_and_removed_but_never_the_users_own(engram, home):
    own = [home / ".gemini/commands/engram/forget.toml", home / ".codex/skills/engram-forget/SKILL.md"]
    for path in own:
        path.parent.mkdir(parents=True)
        path.write_text("Mine")
    ours = home / ".claude/commands/engram/remember.md"

    said = engram("setup", *CLIENTS, "--yes").stdout
    assert "~/.claude/commands/engram/remember.md: slash command" in said
    assert all(f"{path} is your own" in said for path in own)

    written = ours.read_text()
    ours.write_text(f"{written}An older wording")
    (finding,) = [each for each in json.loads(engram("doctor", "--json").stdout) if each["check"] == "claude"]
    assert (finding["level"], finding["fix"]) == ("warning", "Run `engram setup claude`.")
    engram("setup", "claude", "--yes")
    assert ours.read_text() == written

    engram("setup", "--remove", "--yes")
    left = {path: path.read_text() for name in CLIENTS for path in (home / f".{name}").rglob("*") if path.is_file()}
    assert left == dict.fromkeys(own, "Mine")
    assert not ours.parent.exists()
