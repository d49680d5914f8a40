"""The slash commands that set-up installs, typed into the real clients."""

import pytest

pytestmark = pytest.mark.one_database

RULE = "Always write glaze recipes in grams."
SHELL = "!`touch ran` !{touch ran} $(touch ran)"


def command(client, name):
    return {"codex": "$engram-", "copilot": "/engram-"}.get(client.name, "/engram:") + name


@pytest.mark.parametrize(
    "name", ["claude", *(pytest.param(each, marks=pytest.mark.long) for each in ("codex", "gemini", "copilot"))]
)
def test_what_follows_remember_is_the_users_word_and_stays_text(name, set_up, open_memory):
    (client,) = set_up(name)
    prompt = f"{command(client, 'remember')} {RULE} {SHELL}"
    first, _ = client.session(prompt, client.mcp("remember", text=RULE, quote=RULE))

    memory = open_memory(folder=client.sandbox.folder)
    assert "one claim a call" in first.text
    assert [each.origin for each in memory.select(containing=RULE)] == ["user"]
    assert [turn.text for turn in memory.turns() if turn.role == "user"] == [prompt]
    assert not (client.sandbox.folder / "ran").exists()


@pytest.mark.long
def test_forget_erases_on_the_users_word_and_the_other_commands_arrive(client, open_memory):
    client.sandbox.engram("setup", client.name, "--yes", "--allow-tools")  # or Codex asks before a destructive tool
    memory = open_memory(folder=client.sandbox.folder)
    doomed = memory.remember("The staging database listens on port 5433").memory
    erase = client.mcp("forget", id=doomed.id, quote="engram forget the staging port")
    client.session(f"{command(client, 'forget')} the staging port", erase)

    assert memory.select(containing="5433") == memory.select(containing="5433", status="archived") == []
    assert "Show the user what Engram remembers" in client.session(command(client, "memories"))[0].text
    (request,) = client.session(command(client, "reflect"))
    assert "`reflect: true`" in request.text
    assert "Erase a memory for good" not in request.text, "a command costs nothing until it is typed"
