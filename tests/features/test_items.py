"""Items beside memories, and the adapters' extras."""

from dataclasses import replace

import pytest

from engram import InvalidInput, ItemChanged, NotAllowed, Origin, backup, migrate
from engram.adapters.langgraph import EngramStore
from tests.support.checks import files_holding

PASSWORD = "gl4ssOtter77"


def put(memory, **texts):
    memory.put_items("c", [{"path": [name], "data": {"text": text}} for name, text in texts.items()])


def stored(memory, **options):
    return {each.path[0]: each.data["text"] for each in memory.items("c", **options)}


def test_items_are_never_reconciled_decayed_or_asked_about(memory, clock):
    texts = {
        "a": "Staging listens on port 5432",
        "b": "Staging listens on port 5433",
        "c": "Staging listens on port 5432",
    }
    put(memory, **texts)
    before = memory.items("c", query="staging port")
    own = memory.remember("Staging now listens on port 6000")
    assert (own.action, own.conflicts, memory.review()) == ("created", [], [])
    clock.advance(days=800)
    memory.curate()
    assert all(asked.id == own.memory.id for question in memory.review() for asked in question.memories)
    assert (stored(memory), memory.items("c", query="staging port")) == (texts, before)
    assert [hit.id for hit in memory.recall("staging port")] == [own.memory.id]
    assert "5432" not in memory.boot(task="staging port").text


def test_items_are_one_agents_in_one_collection_and_every_project(open_memory):
    put(open_memory("atlas", project="kiln"), a="Fires on Mondays")
    assert stored(open_memory("atlas")) == {"a": "Fires on Mondays"}
    other = open_memory("birch")
    other.put_items("c", [{"path": ["a"], "data": None}])
    assert (other.items("c", query="Mondays"), other.item("c", ["a"]), other.item_folders("c")) == ([], None, [])
    assert (open_memory("atlas").items("d"), len(open_memory("atlas").items("c"))) == ([], 1)


def test_a_stale_revision_stops_the_whole_write(memory):
    put(memory, a="first")
    seen = memory.item("c", ["a"])
    put(memory, a="second")
    with pytest.raises(ItemChanged, match="Nothing was stored"):
        memory.put_items(
            "c", [{"path": ["b"], "data": {}}, {"path": ["a"], "data": None, "if_revision": seen.revision}]
        )
    assert stored(memory) == {"a": "second"}


@pytest.mark.one_database
def test_an_untrusted_caller_cannot_change_items(memory):
    with pytest.raises(NotAllowed):
        put(memory.acting_as(replace(memory.caller, trust=Origin.UNTRUSTED)), a="x")


def test_secrets_reach_no_file(memory, store, engram_home):
    is_on_disk = not store.startswith("postgres")
    store, value = EngramStore(memory), {"password": PASSWORD, "note": "Open <private>zeppelin</private>now"}
    store.put(("n",), "a", value, index=["password", "note"])
    with pytest.raises(InvalidInput, match="secret"):
        store.put(("n",), f"password={PASSWORD}", {})
    assert [each.value for each in store.search(())] == [{"password": "[REDACTED]", "note": "Open now"}]
    assert not is_on_disk or not files_holding(engram_home, [PASSWORD, PASSWORD.lower(), "zeppelin"])


def test_forgetting_blanks_the_same_sentence_in_items_and_backups(memory, store_file):
    memory.remember("Mira flies a zeppelin.", key="k")
    put(memory, a="# Mira\n- Mira flies a zeppelin\n- She likes tea\n", b="Mira flies a kite.")
    EngramStore(memory).put(("n",), "a", {"facts": ["Mira flies a zeppelin."]}, index=["facts"])
    backup()
    memory.forget("k")
    assert stored(memory) == {"a": "# Mira\n[forgotten].\n- She likes tea\n", "b": "Mira flies a kite."}
    assert list(stored(memory, query="tea", limit=1)) == ["a"]
    assert files_holding(store_file.parent, ["zeppelin"]) == []


@pytest.mark.one_database
def test_items_stored_without_a_model_are_found_by_keyword_and_later_by_meaning(open_memory, write_settings, model):
    write_settings('[encoder]\nmodel = "none"')
    put(bare := open_memory(), car="She drives an old Volvo", meal="She loves pizza and pasta")
    assert list(stored(bare, query="pizzas")) == ["meal", "car"]
    write_settings("")
    assert list(stored(open_memory(), query="favourite food")) == ["meal", "car"]


@pytest.mark.holds_store
def test_items_survive_a_move_and_an_export(memory, open_memory, store, tmp_path):
    memory.put_items("c", [{"path": ["z"], "data": {"text": "Volvo", "a": 1.0}, "searched": []}])
    put(memory, car="She drives a bus", meal="She loves pizza")
    migrate(store, tmp_path / "moved.db")
    memory.export(tmp_path / "all.jsonl")
    (imported := open_memory(store=tmp_path / "imported.db")).import_archive(tmp_path / "all.jsonl")
    for copy in (open_memory(store=tmp_path / "moved.db"), imported):
        found = [[replace(each, revision=0) for each in one.items("c", query="pizza")] for one in (copy, memory)]
        assert repr(found[0]) == repr(found[1])


@pytest.mark.one_database
@pytest.mark.parametrize("extra", ["langgraph", "anthropic"])
def test_a_missing_extra_is_named(python, extra):
    done = python("-c", f"import sys; sys.modules[{extra!r}] = None; import engram.adapters.{extra}")
    assert "MissingExtra" in done.stderr and f" '{extra}<" in done.stderr.splitlines()[-1]
