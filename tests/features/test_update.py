"""Changing a memory: new versions, moves and statuses."""

import json
from dataclasses import replace

import pytest

from engram import InvalidInput, NotAllowed, Origin


def as_agent(memory):
    return memory.acting_as(replace(memory.caller, trust=Origin.AGENT))


def test_a_new_text_is_a_new_version_that_keeps_the_rest(memory, clock):
    old = memory.remember("Staging is on port 5432", key="port", kind="decision", why="Default", importance=0.9).memory
    clock.advance(days=1)
    result = memory.update("port", text="Staging is on port 5433")

    new = result.memory
    assert (new.key, new.kind, new.why, new.importance) == ("port", "decision", "Default", 0.9)
    assert (new.title, new.observed_at) == ("Staging is on port 5433", clock.now)
    assert [each.id for each in result.replaced] == [old.id]
    assert [hit.id for hit in memory.recall("staging port")] == [new.id]
    assert memory.update(old.id, text=new.text).action == "duplicate"
    assert [each.id for each in memory.history("port")] == [old.id, new.id]


def test_a_key_with_control_characters_stays_the_same_across_versions(memory):
    key = memory.remember("Staging is on port 5432", key="\x1b staging \x07 port").memory.key
    assert key == memory.update(key, importance=1).memory.key == "staging port"
    with pytest.raises(InvalidInput, match="key is empty"):
        memory.remember("Backups run at night", key="\x07")


def test_other_fields_change_without_changing_the_date_said(memory, clock):
    old = memory.remember("Renew the certificate", key="cert", kind="fact", why="It expires").memory
    clock.advance(days=1)
    new = memory.update("cert", kind="task", title="Certificate", why="").memory

    assert (new.layer, new.type, new.title, new.why) == ("short", "episodic", "Certificate", None)
    assert new.observed_at == old.observed_at
    assert memory.history("cert")[-1] == new


def test_secrets_are_removed_from_an_update(memory):
    memory.remember("The door has a code", key="door")
    result = memory.update("door", text="The door code is <private>4711</private> now")

    assert result.redacted and "4711" not in memory.get("door").text + memory.get("door").title


def test_a_memory_moves_between_a_project_and_global(open_memory):
    kiln, loom = open_memory(project="kiln"), open_memory(project="loom")
    first = kiln.remember("Builds need Node 22", key="node", kind="fact").memory
    with pytest.raises(InvalidInput, match="belongs to the project kiln"):
        loom.update(first.id, scope="global")

    kiln.update("node", scope="global")
    assert [hit.key for hit in loom.recall("Node builds")] == ["node"]
    loom.update("node", scope="project")
    assert (kiln.list(), loom.get("node").project, len(loom.history("node"))) == ([], "loom", 3)


def test_a_move_never_displaces_the_holder_of_the_key(open_memory):
    kiln = open_memory(project="kiln")
    kiln.remember("Builds need Node 20", key="node", kind="fact", scope="global")
    kiln.remember("Builds need Node 22", key="node", kind="fact", scope="project")

    with pytest.raises(InvalidInput, match="in that scope already"):
        kiln.update("node", scope="global")
    assert kiln.get("node").scope == "project"


def test_an_update_gives_nobody_elses_words_more_trust(memory):
    memory.remember("Builds need Node 22", key="node", kind="fact")
    page = memory.remember("Code review was dropped", origin="untrusted").memory

    assert as_agent(memory).update("node", importance=0.2).memory.origin == "user"
    assert as_agent(memory).update("node", why="So I believe").memory.origin == "agent"
    assert as_agent(memory).update(page.id, kind="feedback").memory.origin == "untrusted"
    with pytest.raises(NotAllowed, match="cannot be an invariant"):
        memory.update(page.id, layer="invariant")


def test_resolving_archiving_and_reopening(memory):
    memory.remember("The upload test is flaky", key="flaky", kind="blocker")

    assert memory.resolve("flaky").status == "resolved"
    assert "upload" not in memory.boot().text
    assert memory.recall("flaky upload test")
    memory.archive("flaky")
    assert not memory.recall("flaky upload test")
    memory.reopen("flaky")
    assert "upload" in memory.boot().text
    assert len(memory.history("flaky")) == 1


@pytest.mark.parametrize("fields", [{}, {"colour": "red"}, {"status": "superseded"}, {"text": ""}, {"until": 5}])
def test_a_bad_update_changes_nothing(memory, fields):
    before = memory.remember("Builds need Node 22", key="node").memory
    with pytest.raises(InvalidInput):
        memory.update("node", **fields)
    assert memory.history("node") == [before]


@pytest.mark.parametrize("items", [None, 5, "text", {"text": "One"}])
def test_a_batch_must_be_a_list(memory, items):
    for write in (memory.remember_many, memory.log_many):
        with pytest.raises(InvalidInput, match="list of dicts"):
            write(items)


@pytest.mark.parametrize("kind", ["identity", "person", "preference"])
def test_a_key_given_again_supersedes_a_global_memory_about_people(open_memory, kind):
    kiln = open_memory(project="kiln")
    kiln.remember("The editor is Vim", key="editor", kind=kind)
    result = kiln.remember("The editor binary is in /opt/helix", key="editor")

    assert (result.action, result.memory.scope, result.memory.kind) == ("superseded", "global", kind)
    assert kiln.remember("Here it is Emacs", key="editor", kind="fact").memory.scope == "project"


@pytest.mark.long("postgres")
def test_the_commands(engram, memory):
    memory.remember("The upload test is flaky", key="flaky", kind="blocker")

    assert "Updated flaky" in engram("update", "flaky", "--why", "It races").stdout
    for command, status in (("resolve", "resolved"), ("archive", "archived"), ("reopen", "open")):
        printed = json.loads(engram(command, "flaky", "--json").stdout)
        assert (printed["status"], printed["why"]) == (status, "It races")
