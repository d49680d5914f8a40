"""What upkeep puts away, and what it leaves alone."""

import sqlite3
from contextlib import closing

import pytest

KEYWORDS_ONLY = '[encoder]\nmodel = "none"\n'
CAPTURED = {"data": {"captured": "stated"}, "source": "turn:first"}


@pytest.fixture(autouse=True)
def _keywords_only(write_settings):
    write_settings(KEYWORDS_ONLY)


def statuses(memory, *notes):
    return [memory.get(each.id).status for each in notes]


def test_only_captured_memories_that_nobody_uses_are_archived(memory, clock):
    idle, recalled, repeated = (
        memory.remember(text, kind="fact", **CAPTURED).memory
        for text in (
            "The glaze shelf is in the cellar",
            "Clay comes from Fernwick",
            "The kiln takes nine hours to cool",
        )
    )
    stated = memory.remember("The wheel needs a new belt", kind="fact").memory
    rule = memory.remember("Never stack wet pots", kind="feedback", **CAPTURED).memory
    clock.advance(days=60)
    assert memory.recall("Fernwick clay")
    memory.remember(repeated.text, kind="fact", **CAPTURED | {"source": "turn:later"})
    clock.advance(days=31)
    assert memory.curate().counts("archive") == {"archived": 1}
    assert statuses(memory, idle, recalled, repeated, stated, rule) == ["archived", "open", "open", "open", "open"]
    assert memory.recall("glaze shelf") == []
    assert [hit.id for hit in memory.recall("glaze shelf", status="archived")] == [idle.id]
    clock.advance(days=60)
    memory.curate()
    assert statuses(memory, recalled, repeated, stated, rule) == ["archived", "archived", "open", "open"]


@pytest.mark.parametrize(
    "show", [lambda memory: memory.boot(), lambda memory: memory.remind("where is the glaze shelf?")]
)
def test_being_shown_counts_as_use(memory, clock, show):
    note = memory.remember("The glaze shelf is in the cellar", kind="fact", trigger="glaze shelf", **CAPTURED).memory
    clock.advance(days=60)
    assert note.id in show(memory).shown
    clock.advance(days=60)
    memory.curate()
    assert statuses(memory, note) == ["open"]


def test_an_archiving_that_was_undone_is_not_repeated(memory, clock):
    note = memory.remember("The glaze shelf is in the cellar", kind="fact", **CAPTURED).memory
    clock.advance(days=91)
    memory.curate(only="archive")
    assert memory.undo().actor == "upkeep"
    memory.recall("glaze shelf")
    for _ in range(2):
        clock.advance(days=400)
        memory.curate()
    assert statuses(memory, note) == ["open"]


def test_what_has_lapsed_is_retired_in_every_project(open_memory, clock):
    kiln = open_memory(project="kiln")
    note = kiln.remember("Deploys are frozen", until="2026-03-20").memory
    assert open_memory().curate().counts("retire") == {}
    clock.advance(days=4)
    assert open_memory().curate().counts("retire") == {"retired": 1}
    kiln.undo(kiln.activity(note.id)[0])
    kiln.curate()
    assert statuses(kiln, note) == ["open"]


def test_memories_that_name_the_same_things_are_linked(memory):
    first, second, _ = (
        memory.remember(text, reconcile=False).memory
        for text in (
            "jobs/retry.py reads its limits from config/queue.toml",
            "After editing config/queue.toml, rerun the doctests in jobs/retry.py",
            "config/queue.toml is generated",
        )
    )
    assert memory.curate().counts("link") == {"links made": 1}
    assert memory.neighbours(second.id, link="relates_to")[0].memory.id == first.id
    memory.undo(next(each for each in memory.activity(second.id) if each.action == "linked by names"))
    memory.update(second.id, importance=0.9)
    assert memory.curate().counts("link") == {}


def test_tool_events_go_after_90_days_but_not_before_the_gate_has_read_them(memory, open_memory, clock):
    memory.log("pytest printed zeppelin warnings", session="s", role="tool")
    memory.log("why the zeppelin warnings?", session="s")
    reader = open_memory()
    assert len(reader.search_log("zeppelin warnings")) == 2
    clock.advance(days=91)
    assert memory.curate(only="retention").counts("retention") == {}
    assert memory.curate(only=["capture", "retention"]).counts("retention") == {"tool events deleted": 1}
    assert [hit.role for hit in reader.search_log("pytest printed zeppelin warnings")] == ["user"]
    memory.log("more zeppelin warnings", session="s")
    assert len(reader.search_log("zeppelin warnings")) == 2


def test_a_retention_takes_old_turns_and_their_words_and_keeps_caches(store_file, open_memory, write_settings, clock):
    write_settings(f"{KEYWORDS_ONLY}[upkeep]\nsaid_days = 30")
    memory = open_memory()
    memory.log("how heavy is the zeppelin?", session="old")
    clock.advance(days=31)
    memory.log("how heavy is the kiln?", session="new")
    with closing(sqlite3.connect(store_file)) as db:
        epoch = db.execute("SELECT epoch FROM namespaces").fetchall()
        assert memory.curate(only=["capture", "retention"]).counts("retention") == {"turns deleted": 1}
        assert db.execute("SELECT word FROM turns_words WHERE word IN ('zeppelin', 'heavy')").fetchall() == [("heavy",)]
        assert db.execute("SELECT epoch FROM namespaces").fetchall() == epoch
    assert [each.session for each in memory.turns()] == ["new"]


@pytest.mark.holds_store
def test_old_changes_and_routine_activity_go_and_the_feed_counts_on(memory, clock):
    memory.remember("Deploys are frozen", until="2026-03-01")
    memory.remember("The staging port is 5432", key="port")
    memory.remember("The staging port is 5433", key="port")
    memory.curate()
    cursor = memory.changes().cursor
    clock.advance(days=366)
    assert memory.curate().counts("tidy")["old journal entries dropped"] == 1
    assert len(memory.changes().changes) == 1
    assert "superseded" in {each.action for each in memory.activity()}
    new = memory.remember("The kiln fires on Thursdays").memory
    assert [each.id for each in memory.changes(after=cursor).changes] == [new.id]


def test_a_doubtful_capture_that_nobody_answers_leaves_the_inbox(open_memory, write_settings, clock):
    write_settings(KEYWORDS_ONLY)
    memory = open_memory()
    for day in range(3):
        memory.log("The kiln is cold again", session=f"s{day}")
        memory.log("The root cause was a stale setting in the kiln's timer.", session=f"s{day}", role="assistant")
        memory.mark_session(f"s{day}", "ended")
        memory.curate()
        clock.advance(days=1)
    (item,) = memory.review()
    clock.advance(days=31)
    memory.curate()
    assert (memory.review(), statuses(memory, *item.memories)) == ([], ["archived"])
    memory.undo(memory.activity(item.memories[0].id)[0])
    memory.curate(only="inbox")
    assert [each.id for each in memory.review()] == [item.id]
