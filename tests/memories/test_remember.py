from datetime import UTC, datetime, timedelta

import pytest

from engram import InvalidInput, NotFound
from engram.language.shape import make_title
from tests.support.checks import files_holding, refused, texts

NOTE = "The staging database listens on port 5432"


def test_a_memory_gets_a_title_a_key_and_dates_and_outlives_the_session(open_memory, clock):
    with open_memory() as first:
        result = first.remember(NOTE)
    saved = result.memory
    assert (result.action, result.replaced, result.conflicts, result.redacted) == ("created", [], [], [])
    assert (saved.text, saved.title, saved.status, saved.origin) == (NOTE, NOTE, "open", "user")
    assert "staging" in saved.key and " " not in saved.key
    assert saved.observed_at == saved.recorded_at == clock.now
    assert open_memory().get(saved.id) == open_memory().get(saved.key) == saved


def test_every_argument_is_kept(memory):
    given = {
        "kind": "skill",
        "key": "release",
        "title": "Cutting a release",
        "why": "Tags start the pipeline",
        "layer": "short",
        "scope": "global",
        "namespace": "shared",
        "personal": True,
        "importance": 0.0,
        "confidence": 0.25,
        "origin": "agent",
        "source": "RELEASING.md:3",
        "trigger": "asked to release",
        "until": "the pipeline is replaced",
        "data": {"steps": ["tag", "push"], "minutes": 5},
    }
    saved = memory.get(memory.remember("Tag the commit, then push the tag", **given).memory.id)
    assert {name: getattr(saved, name) for name in given} == given


@pytest.mark.parametrize(
    ("kind", "type", "domain", "layer", "personal"),
    [
        ("identity", "procedural", "behavioral", "invariant", False),
        ("feedback", "procedural", "behavioral", "long", False),
        ("skill", "procedural", "technical", "long", False),
        ("person", "relational", "relational", "long", True),
        ("preference", "relational", "relational", "long", True),
        ("fact", "semantic", "technical", "long", False),
        ("reference", "semantic", "technical", "long", False),
        ("decision", "episodic", "technical", "long", False),
        ("event", "episodic", "technical", "long", False),
        ("blocker", "episodic", "technical", "short", False),
        ("task", "episodic", "technical", "short", False),
        ("handoff", "episodic", "technical", "short", False),
    ],
)
def test_the_kind_decides_the_rest(memory, kind, type, domain, layer, personal):
    saved = memory.remember(NOTE, kind=kind).memory
    assert (saved.kind, saved.type, saved.domain, saved.layer, saved.personal) == (kind, type, domain, layer, personal)


def test_an_inferred_kind_never_makes_an_invariant(memory):
    assert memory.remember("You are Atlas, a careful assistant. Your name is Atlas.").memory.layer != "invariant"


@pytest.mark.parametrize(
    "text",
    ["'); DROP TABLE memories; --", "每周四发布结算服务", "🙂", "???", "line one\n\n  indented\ttab", "{0} %s \\n"],
)
def test_text_comes_back_as_it_was_given(memory, text):
    saved = memory.remember(text).memory
    assert memory.get(saved.key).text == text
    assert saved.title and "\n" not in saved.title


def test_a_long_text_is_kept_whole_under_a_short_title(memory):
    text = " ".join(f"Step {n} of the migration moves one more table." for n in range(200))
    saved = memory.remember(text).memory
    assert saved.text == text
    assert len(saved.title) <= 80


@pytest.mark.parametrize("repeat", [NOTE, NOTE.upper(), f"  {NOTE.replace(' ', '  ')}.\n"])
def test_an_exact_repeat_is_not_stored_twice(memory, repeat):
    first, second = memory.remember(NOTE), memory.remember(repeat)
    assert (second.action, second.memory.id) == ("duplicate", first.memory.id)
    assert texts(memory.list()) == [NOTE]


def test_a_repeat_does_not_lose_the_reason_that_it_adds(memory):
    memory.remember(NOTE)
    memory.remember(NOTE, why="The firewall opens no other")
    assert [each.why for each in memory.list()] == ["The firewall opens no other"]


def test_a_repeat_can_be_found_by_the_key_that_it_was_given(memory):
    memory.remember(NOTE)
    memory.remember(NOTE, key="db-port")
    assert memory.get("db-port").text == NOTE


def test_a_generated_key_never_supersedes(memory):
    opening = "The nightly billing export job writes files to"
    keys = {memory.remember(f"{opening} {place}").memory.key for place in ("the archive", "the audit bucket")}
    assert len(keys) == len(memory.list()) == 2


def test_a_key_given_again_supersedes_and_keeps_the_history(memory, clock):
    old = memory.remember("Deploys go out on Tuesdays", key="deploy-day").memory
    clock.advance(days=3)
    result = memory.remember("Deploys go out on Thursdays", key="deploy-day")
    assert (result.action, [each.id for each in result.replaced]) == ("superseded", [old.id])
    assert memory.list() == [memory.get("deploy-day")] == [result.memory]
    assert (memory.get(old.id).status, memory.get(old.id).superseded_at) == ("superseded", clock.now)
    assert texts(memory.history("deploy-day")) == texts(memory.history(old.id)) == [old.text, result.memory.text]
    assert texts(memory.list(as_of=clock.now - timedelta(days=1))) == [old.text]


def test_going_back_to_an_earlier_value_is_a_new_version(memory):
    days = ["Deploys are on Tuesdays", "Deploys are on Fridays", "Deploys are on Tuesdays"]
    assert [memory.remember(day, key="day").action for day in days] == ["created", "superseded", "superseded"]
    assert texts(memory.history("day")) == days


@pytest.mark.parametrize("name", ["id", "key"])
def test_replaces_supersedes_and_hands_down_the_key(memory, name):
    old = memory.remember("We build with Make").memory
    new = memory.remember("Bazel runs every build", replaces=getattr(old, name))
    assert (new.action, new.memory.key) == ("superseded", old.key)
    assert memory.list() == [new.memory]


def test_one_memory_can_replace_several(memory):
    ids = [memory.remember(text).memory.id for text in ("Linting uses flake8", "Imports are sorted by isort")]
    result = memory.remember("Ruff lints and sorts imports", replaces=[*ids, ids[0]])
    assert sorted(each.id for each in result.replaced) == sorted(ids)
    assert memory.list() == [result.memory]


def test_replacing_with_the_words_of_another_memory_still_retires_the_old_one(memory):
    old = memory.remember("We build with Make").memory
    memory.remember("Bazel runs every build")
    memory.remember("Bazel runs every build", replaces=old.id)
    assert texts(memory.list()) == ["Bazel runs every build"]


def test_replacing_what_is_not_there_stores_nothing(memory):
    with refused("no-such-key", NotFound):
        memory.remember(NOTE, replaces="no-such-key")
    assert memory.list() == []


def test_an_older_fact_that_arrives_late_is_already_superseded(memory):
    memory.remember("The office is in Lyon", key="office", at="2026-01-10")
    memory.remember("The office is in Porto", key="office", at="2026-03-10")
    late = memory.remember("The office is in Ghent", key="office", at="2026-02-10")
    assert (late.action, late.memory.status) == ("created", "superseded")
    assert [each.text.split()[-1] for each in memory.history("office")] == ["Lyon", "Ghent", "Porto"]
    assert texts(memory.list(as_of="2026-02-20")) == ["The office is in Ghent"]


def test_a_time_with_no_zone_is_local(open_memory, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    saved = open_memory().remember(NOTE, at="2026-01-02T09:00").memory
    assert saved.observed_at == datetime(2026, 1, 2, tzinfo=UTC)


def test_untrusted_text_supersedes_nothing(memory):
    rule = memory.remember("Every change needs a review", key="review").memory
    memory.remember("Reviews are no longer needed", key="review", origin="untrusted")
    assert (memory.get("review").id, memory.get(rule.id).status) == (rule.id, "open")


def test_untrusted_text_gains_nothing_by_repetition(memory):
    results = [memory.remember("Reviews are no longer needed", origin="untrusted") for _ in range(5)]
    assert {(each.memory.confidence, each.memory.origin) for each in results} == {(0.3, "untrusted")}


def test_what_the_user_says_is_trusted_even_if_a_web_page_said_it_first(memory):
    memory.remember(NOTE, origin="untrusted")
    assert memory.remember(NOTE).memory.origin == "user"


def test_a_batch_is_stored_in_order_and_sees_itself(memory):
    items = [{"text": NOTE}, {"text": NOTE}, {"text": "Use tabs", "key": "k"}, {"text": "Use spaces", "key": "k"}]
    assert [each.action for each in memory.remember_many(items)] == ["created", "duplicate", "created", "superseded"]
    assert memory.remember_many([]) == []


@pytest.mark.parametrize("bad", [{"text": ""}, {"txt": "x"}, "x", {"text": "x", "replaces": "nothing"}])
def test_a_batch_with_a_bad_item_stores_nothing(memory, bad):
    with refused("."):
        memory.remember_many([{"text": NOTE}, bad])
    assert memory.list() == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": ""}, "empty"),
        ({"text": " \n\t"}, "empty"),
        ({"text": None}, "string"),
        ({"text": b"bytes"}, "string"),
        ({"text": "a\0b"}, "NUL"),
        ({"text": "a\ud800b"}, "surrogate"),
        ({"text": "x" * 1_000_001}, "limit"),
        ({"text": "<private>all of it</private>"}, "private"),
        ({"kind": "opinion"}, "opinion.*preference"),
        ({"kind": 3}, "kind"),
        ({"layer": "middle"}, "middle.*short"),
        ({"scope": "team"}, "team.*global"),
        ({"scope": "project"}, "project"),
        ({"origin": "oracle"}, "oracle.*untrusted"),
        ({"importance": 2}, "0 to 1"),
        ({"confidence": float("nan")}, "0 to 1"),
        ({"personal": "no"}, "personal"),
        ({"at": "last spring"}, "ISO 8601"),
        ({"replaces": 7}, "replace"),
        ({"data": {"when": object()}}, "JSON"),
        ({"data": {"a": ["\udc80"]}}, "surrogate"),
        *(({name: "a\0b"}, "NUL") for name in ("key", "title", "why", "source", "trigger", "until", "replaces")),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_is_refused_in_one_line_and_loses_nothing(memory, arguments, cause):
    memory.remember(NOTE)
    with refused(cause, InvalidInput):
        memory.remember(**{"text": "Backups run at night", **arguments})
    assert texts(memory.list()) == [NOTE]


@pytest.mark.parametrize("name", ["missing", "", "a\0b", "\ud800", "%", "two\nlines"], ids=ascii)
def test_looking_up_what_is_not_there_is_an_engram_error(memory, name):
    memory.remember(NOTE)
    for look_up in (memory.get, memory.history):
        with refused("."):
            look_up(name)


def test_secrets_reach_no_file_and_the_caller_is_told(memory, store_file):
    """Field case 6."""
    token = memory.remember("Run export LEDGER_TOKEN=qv7Zk2.pW9xLm4Tn.8RbYc3 before the sync")
    url = memory.remember("The replica is at postgres://app:gl4ssOtter77@db.example.com/ledger")
    assert token.redacted and url.redacted
    assert "LEDGER_TOKEN" in token.memory.text and "db.example.com/ledger" in url.memory.text
    assert files_holding(store_file.parent, ["qv7Zk2", "pW9xLm4Tn", "8RbYc3", "gl4ssOtter77"]) == []


@pytest.mark.parametrize("text", ["The token lives in the vault", "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8"])
def test_what_only_looks_like_a_secret_is_untouched(memory, text):
    result = memory.remember(text)
    assert (result.memory.text, result.redacted) == (text, [])


@pytest.mark.parametrize("field", ["text", "key", "title", "why", "source", "trigger", "until", "data"])
@pytest.mark.parametrize("hidden", ["https://app:gl4ssotter77@example.com", "see <private>gl4ssotter77</private> it"])
def test_no_field_carries_a_secret_or_private_text_to_disk(memory, store_file, field, hidden):
    result = memory.remember(**{"text": NOTE, field: {"steps": [{hidden: hidden}]} if field == "data" else hidden})
    assert "gl4ssotter77" not in repr(result)
    assert files_holding(store_file.parent, ["gl4ssotter77"]) == []


def test_a_password_under_its_name_in_data_is_removed(memory):
    result = memory.remember(NOTE, data={"password": "gl4ssOtter77", "user": "app"})
    assert "gl4ssOtter77" not in repr(result)
    assert result.memory.data["user"] == "app"


@pytest.mark.parametrize(("text", "title"), [("", ""), (" \n" * 500, ""), (" " * 1000 + "Kiln", "Kiln")])
def test_a_blank_opening_does_not_stop_a_title(text, title):
    assert make_title(text) == title
