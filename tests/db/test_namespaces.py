import pytest

from engram import InvalidInput, NotAllowed, NotFound
from tests.support.checks import refused, texts

NOTE = "The payroll export runs on the first Monday"


@pytest.fixture
def atlas(open_memory):
    return open_memory("atlas")


@pytest.fixture
def birch(open_memory):
    return open_memory("birch")


def test_an_agents_own_memories_are_out_of_anothers_reach(atlas, birch):
    saved = atlas.remember(NOTE).memory
    assert saved.namespace == "atlas"
    assert birch.list() == birch.recall("payroll export") == []
    assert "payroll" not in birch.boot().text
    for name in (saved.id, saved.key):
        for attempt in (birch.get, birch.history, lambda name: birch.remember("It never runs", replaces=name)):
            with pytest.raises(NotFound):
                attempt(name)
    assert [birch.forget(what) for what in (saved.id, saved.key, NOTE, "payroll export")] == [[]] * 4
    assert atlas.list() == [saved]


def test_two_agents_may_hold_the_same_key_and_text(atlas, birch):
    assert [each.remember(NOTE, key="payroll").action for each in (atlas, birch)] == ["created", "created"]
    birch.log(NOTE, session="s1")
    atlas.forget("payroll")
    assert texts(birch.list()) == texts(birch.turns()) == [NOTE]
    assert texts(birch.recall("payrol exprot")) == [NOTE]


@pytest.mark.parametrize("namespace", ["shared", "shared/finance"])
def test_every_agent_reads_a_shared_namespace(atlas, birch, namespace):
    assert birch.recall("payroll export") == []
    atlas.remember(NOTE, namespace=namespace)
    (hit,) = birch.recall("payroll export")
    assert (hit.text, hit.namespace, hit.author) == (NOTE, namespace, "atlas")


def test_an_own_key_comes_before_a_shared_one_and_does_not_supersede_it(atlas, birch):
    atlas.remember(NOTE, key="payroll", namespace="shared")
    assert birch.remember("Payroll is exported on Fridays", key="payroll").action == "created"
    assert (birch.get("payroll").namespace, atlas.get("payroll").text) == ("birch", NOTE)


def test_a_private_memory_cannot_retire_a_shared_one(atlas, birch):
    shared = atlas.remember(NOTE, namespace="shared").memory
    with refused("."):
        birch.remember("Payroll is exported on Fridays", replaces=shared.id, namespace="birch")
    assert atlas.list() == [shared]


@pytest.mark.parametrize("namespace", ["birch", "shared/", "shared/a/b", "sharedx", ""])
def test_an_agent_writes_only_to_its_own_and_shared_namespaces(atlas, birch, namespace):
    with refused("shared/NAME", NotAllowed):
        atlas.remember(NOTE, namespace=namespace)
    assert atlas.list() == birch.list() == []


def test_an_agent_whose_name_starts_like_shared_is_private(open_memory, birch):
    open_memory("shared-drive").remember(NOTE)
    assert birch.list() == []


@pytest.mark.parametrize("agent", ["", "shared", "shared/finance", "a\0b", 7], ids=ascii)
def test_bad_agent_names_are_refused(open_memory, agent):
    with refused("agent", InvalidInput):
        open_memory(agent)


def test_the_agent_is_the_argument_else_the_variable_else_default(open_memory, monkeypatch):
    assert open_memory().remember(NOTE).memory.namespace == "default"
    monkeypatch.setenv("ENGRAM_AGENT", "cedar")
    assert [open_memory(agent).remember(NOTE).memory.namespace for agent in (None, "atlas")] == ["cedar", "atlas"]


@pytest.mark.parametrize("shared_first", [True, False])
def test_what_joins_a_private_memory_to_a_shared_one_stays_private(open_memory, shared_first):
    atlas, birch = open_memory("atlas"), open_memory("birch")
    drafts = [
        {"text": "Priya Raman runs the Friday deploy", "namespace": "shared"},
        {"text": "Zeppelin pays Priya Raman"},
    ]
    stored = [atlas.remember(**each).memory for each in (drafts if shared_first else drafts[::-1])]
    shared, own = stored if shared_first else stored[::-1]
    atlas.alias("Zeppelin boss", "Priya Raman")
    atlas.handoff("Zeppelin talks with Priya Raman are half done")
    atlas.link(own.id, shared.id, "contradicts")

    def assert_hidden():
        about = (birch.get, birch.history, birch.neighbours, birch.activity)
        whole = (birch.activity, birch.review, birch.handoffs, birch.entities, birch.changes, birch.boot)
        seen = repr([[ask(shared.id) for ask in about], [ask() for ask in whole], birch.entity("Priya Raman")])
        assert "Friday" in seen
        assert "Zeppelin" not in seen
        assert own.id not in seen

    assert_hidden()
    atlas.settle(own.id, "both")
    assert atlas.neighbours(own.id, link="contradicts") == []
    assert_hidden()
    settled = atlas.activity(own.id)[0]
    with pytest.raises(NotFound):
        birch.undo(settled.id)
    atlas.undo(settled.id)
    assert [each.memory.id for each in atlas.neighbours(own.id, link="contradicts")] == [shared.id]
    assert_hidden()
