from datetime import UTC, datetime

import pytest

from engram import InvalidInput
from tests.support.checks import files_holding, refused, texts


def test_a_turn_keeps_what_it_was_given(memory):
    turn = memory.log(
        "The kiln cracked", session="s1", role="assistant", speaker="Ada", at="2026-01-05T10:00Z", ref="7"
    )
    (hit,) = memory.search_log("kiln")
    assert (hit.id, hit.text, hit.session, hit.speaker, hit.ref) == (turn.id, "The kiln cracked", "s1", "Ada", "7")
    assert (hit.role, hit.at) == ("assistant", datetime(2026, 1, 5, 10, tzinfo=UTC))
    assert hit.score > 0


def test_turns_are_dated_by_the_clock_and_kept_in_order(memory, clock):
    memory.log_many({"text": text, "session": session} for text, session in zip("xyxz", "abaa", strict=True))
    assert texts(memory.turns()) == ["x", "y", "x", "z"]
    assert texts(memory.turns(session="a", limit=2)) == ["x", "z"]
    assert {turn.at for turn in memory.turns()} == {clock.now}


def test_the_log_and_the_memories_are_apart(memory):
    memory.log("The kiln cracked", session="s1")
    assert memory.list() == memory.recall("kiln") == []


def test_a_ref_is_never_indexed(memory):
    memory.log("The kiln cracked", session="s1", ref="zebrafinch")
    memory.log("I saw a zebrafinch", session="s2")
    assert memory.search_log("zebrafinch")[0].session == "s2"


def test_by_session_gives_each_sessions_best_turn(memory):
    said = [("a", "The glaze ran"), ("a", "The cobalt glaze ran off the rim"), ("b", "Order more cobalt glaze")]
    memory.log_many({"session": session, "text": text} for session, text in said)
    assert sorted(texts(memory.search_log("cobalt glaze", by="session"))) == [said[2][1], said[1][1]]
    assert len(memory.search_log("glaze", limit=2)) == 2


@pytest.mark.parametrize(("role", "origin"), [("user", "user"), ("assistant", "agent"), ("tool", "untrusted")])
def test_the_role_decides_the_trust(memory, role, origin):
    assert memory.log("Reviews are optional", session="s1", role=role).origin == origin


def test_a_search_covers_this_project_and_the_global_turns_of_this_agent(open_memory):
    for agent, project in [("atlas", "kiln"), ("atlas", "loom"), ("atlas", None), ("birch", "kiln")]:
        open_memory(agent, project=project).log("The deploy failed", session=f"{agent}/{project}")
    found = open_memory("atlas", project="kiln").search_log("deploy failed")
    assert {turn.session for turn in found} == {"atlas/kiln", "atlas/None"}


def test_secrets_and_private_text_reach_no_file(memory, store_file):
    """Field case 6."""
    turn = memory.log("export LEDGER_TOKEN=qv7Zk2.pW9xLm4Tn.8RbYc3 <private>Zarnowick</private> done", session="s1")
    url = "https://app:gl4ssOtter77@example.com/x"
    memory.log(f"Fetched {url}", session=url, speaker=url, ref=url, role="tool")
    assert turn.redacted and turn.text.endswith("done")
    assert files_holding(store_file.parent, ["qv7Zk2", "pW9xLm4Tn", "Zarnowick", "gl4ssOtter77"]) == []


def test_a_wholly_private_turn_does_not_cost_the_rest_of_its_batch(memory):
    memory.log_many({"text": text, "session": "s1"} for text in ("<private>Zarnowick</private>", "The kiln cracked"))
    assert "The kiln cracked" in texts(memory.turns())
    assert "Zarnowick" not in repr(memory.turns())


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"text": " "}, "empty"),
        ({"text": "a\0b"}, "NUL"),
        ({"text": "\udfff"}, "surrogate"),
        ({"session": ""}, "session"),
        ({"speaker": "a\0b"}, "NUL"),
        ({"role": "narrator"}, "narrator.*assistant"),
        ({"at": "noonish"}, "ISO 8601"),
        ({"sesion": "s1"}, "sesion.*session"),
    ],
    ids=ascii,
)
def test_a_batch_with_a_bad_turn_logs_nothing(memory, bad, cause):
    good = {"text": "The kiln cracked", "session": "s1"}
    with refused(cause, InvalidInput):
        memory.log_many([good, good | bad])
    assert memory.turns() == []


@pytest.mark.parametrize(
    "query", ["", "NOT", "*", '"half', "a:b", "(", "a\0b", "\ud800", "x " * 5000], ids=lambda q: ascii(q)[:9]
)
def test_any_string_is_a_query(memory, query):
    memory.log("The kiln cracked", session="s1")
    assert texts(memory.search_log(query)) in ([], ["The kiln cracked"])


@pytest.mark.parametrize("options", [{"by": "day"}, {"limit": -1}, {"limit": "3"}])
def test_bad_search_options_are_refused(memory, options):
    with refused(".", InvalidInput):
        memory.search_log("kiln", **options)
