"""Archiving and forgetting by filter."""

import json
from dataclasses import replace

import pytest

from engram import InvalidInput, NotAllowed, NotFound, Origin
from tests.support.commands import on_a_terminal, read_until, run

HERON = ["Project Heron ships in June", "The budget of project heron is tight"]
OTHER = "Invoices are rounded half to even"


def texts(memories):
    return [each.text for each in memories]


@pytest.fixture
def memory(open_memory):
    memory = open_memory()
    memory.remember_many([{"text": text, "kind": "fact"} for text in (*HERON, OTHER)], embed=False, reconcile=False)
    return memory


def test_an_archive_takes_what_was_previewed_and_one_undo_takes_it_back(memory):
    memory.resolve(memory.list()[0].id)
    before, chosen = memory.list(), memory.select(containing="PROJECT  heron", kind="fact")
    late = memory.remember("Project Heron has a new logo", reconcile=False).memory
    entry = memory.archive_many(chosen)
    assert texts(entry.memories) == texts(memory.list(status="archived")) == HERON
    assert memory.archive_many(chosen) is None
    assert memory.undo().id == entry.id
    assert [(each.id, each.status) for each in memory.list()] == [(each.id, each.status) for each in (*before, late)]


def test_a_forget_takes_versions_the_log_and_the_bytes(memory, engram_home):
    memory.log(HERON[1], session="s1")
    memory.update(memory.list()[0].id, text="Project Heron ships in July")
    assert len(memory.forget_many(memory.select(containing="heron"))) == 3
    assert texts(memory.list()) == [OTHER]
    assert "heron" not in memory.turns()[0].text
    assert not any(b"heron" in path.read_bytes().lower() for path in engram_home.glob("engram.db*"))


@pytest.mark.one_database
def test_nothing_changes_if_the_preview_is_out_of_date(memory):
    chosen = memory.select(containing="heron")
    memory.update(chosen[1].id, text="The budget is ample")
    with pytest.raises(InvalidInput, match="later version"):
        memory.archive_many(chosen)
    with pytest.raises(NotFound, match="Nothing was changed"):
        memory.forget_many([*chosen, "absent"])
    assert len(memory.list()) == 3


@pytest.mark.one_database
def test_what_a_filter_chooses(memory, open_memory):
    for empty in ({}, {"kind": None}, {"containing": " "}, {"audience": "private"}, {"captured": False}):
        with pytest.raises(InvalidInput):
            memory.select(**empty)
    captured = memory.remember("Lunch is at noon", source="turn:abc", data={"captured": "plain"}).memory
    assert [each.id for each in memory.select(captured=True)] == [captured.id]
    shared = open_memory("bo").remember("Heron is the team's word for it", namespace="shared").memory
    assert texts(memory.select(containing="heron")) == HERON
    assert texts(memory.select(containing="heron", namespace="shared")) == [shared.text]
    with pytest.raises(InvalidInput, match="namespaces"):
        memory.archive_many([shared, captured])
    with pytest.raises(NotFound):
        open_memory("bo").forget_many([captured])


@pytest.mark.one_database
@pytest.mark.parametrize("trust", [Origin.AGENT, Origin.UNTRUSTED])
def test_only_the_user_may(memory, trust):
    agent = memory.acting_as(replace(memory.caller, trust=trust))
    for change in (agent.archive_many, agent.forget_many):
        with pytest.raises(NotAllowed):
            change(agent.select(kind="fact"))
    assert len(memory.list()) == 3


@pytest.mark.one_database
@pytest.mark.parametrize("command", ["archive", "forget"])
def test_the_commands_list_first_and_need_a_filter_and_a_yes(memory, command):
    assert "give a filter" in run(command, "--yes", code=2).stderr
    assert "do not go with a name" in run(command, memory.list()[0].id, "--dry-run", code=2).stderr
    assert [
        each["text"] for each in json.loads(run(command, "--containing=heron", "--dry-run", "--json").stdout)
    ] == HERON
    unasked = run(command, "--containing", "heron", code=1)
    assert HERON[0] in unasked.stdout
    assert "Add --yes" in unasked.stderr
    assert len(memory.list()) == 3
    assert "2 memories" in run(command, "--containing", "heron", "--yes").stdout
    assert json.loads(run(command, "--containing", "heron", "--json").stdout) == []
    assert texts(memory.list()) == [OTHER]


@pytest.mark.one_database
def test_what_arrives_while_the_user_is_asked_is_spared(memory):
    with on_a_terminal("forget", "--containing", "heron") as (process, terminal):
        assert HERON[0] in read_until(terminal, b"[y/N]")
        late = memory.remember("Project Heron has a new logo", reconcile=False).memory
        terminal.write(b"y\n")
        assert process.wait() == 0
    assert texts(memory.list()) == [OTHER, late.text]
