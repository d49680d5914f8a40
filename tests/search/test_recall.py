"""What `recall` finds, in which order, and when it finds nothing."""

import os
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks import coding
from engram import InvalidInput
from engram.search import candidates
from engram.search import index as search_index

BACKGROUND = [
    "Stripe amounts are integers in the smallest currency unit.",
    "Commit messages follow Conventional Commits.",
    "The payments service times out after 30 seconds.",
    "Authentication goes through Keycloak with short-lived tokens.",
    "Thumbnails are rendered by a worker that listens on port 7040.",
    "Database backups run nightly and are kept for a month.",
    "The design system lives in the packages/ui workspace.",
    "Feature flags should be removed once they are on for everyone.",
]


@pytest.fixture
def stocked(memory):
    memory.remember_many({"text": text} for text in BACKGROUND)
    return memory


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.parametrize(
    ("query", "literal", "lookalike"),
    [
        ("pre-push", "The pre-push hook runs the linter.", "Push the pre-release tag by hand."),
        ("env:prod", "Filter the dashboard by env:prod.", "The prod env has three nodes."),
        ("won't", "The old importer won't read zip files.", "We won the tender."),
        ('"half', "Half of the tests need a network.", "The tests take an hour."),
        ("C++", "The renderer is written in C++.", "The driver is written in C."),
        ("C", "The driver is written in C.", "The renderer is written in C++."),
        ("src/a.py", "The entry point is src/a.py.", "The entry point of the worker is src/b.py."),
        ("NOT", "The column is NOT NULL.", "The column is indexed."),
        ("*", "The CORS header is * on staging.", "The CORS header names one host."),
        ("--fast-sync", "Pass --fast-sync to skip the checksums.", "The sync is fast on a wired link."),
    ],
)
def test_a_literal_match_comes_first(stocked, query, literal, lookalike):
    """Field case 12."""
    stocked.remember_many([{"text": literal}, {"text": lookalike}], reconcile=False)
    assert stocked.recall(query)[0].text == literal


@pytest.mark.parametrize("asked", ["{}", "`{}`", "may I use {}?", "the {} operator"])
def test_an_operator_is_found(stocked, asked):
    """Field case S3."""
    notes = {
        "?.": "The ?. operator is banned in templates.",
        "??": "Defaults are given with ?? in the router.",
        "!==": "Compare with a!==b in scripts.",
        "->": "Annotate every function with ->.",
    }
    stocked.remember_many(({"text": text} for text in notes.values()), reconcile=False)
    assert {mark: stocked.recall(asked.format(mark))[0].text for mark in notes} == notes


@pytest.mark.parametrize("asked", ["may I use `{}`?", "is the {} keyword allowed?", "when do I need '{}'?"])
def test_a_keyword_that_is_a_stop_word_is_found(stocked, asked):
    notes = {"any": "No `any` types unless there is no other way.", "with": "Open files in a `with` block."}
    prose = "Any of us may help with this."
    stocked.remember_many(({"text": text} for text in (*notes.values(), prose)), reconcile=False)
    assert {word: stocked.recall(asked.format(word))[0].text for word in notes} == notes
    assert texts(stocked.recall("can I use any?")) == [notes["any"]]
    assert stocked.recall("are there any penguins with hats?") == []


def test_a_name_that_is_spelt_like_a_stop_word_is_found(stocked):
    answers = {
        "what does Will own?": "Will owns the billing service",
        "where is IT?": "The IT desk is on floor 3, extension 4400",
        "what does WHO say": "WHO guidelines are the source for the dosage tables",
        "CAN speed": "The CAN bus runs at 500 kbit/s",
    }
    others = ["It is CRITICAL that we will own it", "Who can say?"]
    stocked.remember_many(({"text": text} for text in (*answers.values(), *others)), reconcile=False)
    assert {asked: texts(stocked.recall(asked)) for asked in answers} == {it: [answers[it]] for it in answers}
    assert stocked.recall("Will penguins wear hats?") == stocked.recall("CAN PENGUINS WEAR HATS") == []


def test_a_sort_of_tool_finds_the_note_that_names_one(memory, model):
    answers = {
        "which package manager?": "We use pnpm, never npm",
        "what message queue do we have?": "Jobs go through RabbitMQ",
        "What's our CSS framework?": "Tailwind only, no inline style props",
        "which type checker does the backend use?": "Run pyright before a commit",
        "issue tracker": "Everything is filed in Jira",
    }
    others = ["The frontend is SvelteKit", "Redis is flushed nightly"]
    memory.remember_many(({"text": text} for text in (*answers.values(), *others)), reconcile=False)
    assert {asked: texts(memory.recall(asked)) for asked in answers} == {it: [answers[it]] for it in answers}
    assert memory.recall("which payment provider?") == memory.recall("how do I warm the browser cache?") == []
    assert memory.recall("which package manager?", kind="event") == []


@given(query=st.text() | st.text("\"'*()-:^{}+\\\0\ud800 NOTandOR"))
@settings(max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_string_is_a_query(stocked, query):
    assert set(texts(stocked.recall(query))) <= set(BACKGROUND)


def test_a_query_that_names_only_an_empty_period_is_searched_for_as_words(stocked):
    plan = stocked.remember("The audit was planned in March 2019.").memory
    assert stocked.recall("March 2019")[0].id == plan.id


@pytest.mark.parametrize("query", ["retry", "max attempts", "jobs", "maxAttempts", "cafe", "CAFÉ"])
def test_identifiers_are_found_by_their_parts_and_accents_are_folded(stocked, query):
    stored = stocked.remember("Café orders: jobs/retry_policy.py reads maxAttempts.").memory
    assert stocked.recall(query)[0].id == stored.id


@pytest.mark.parametrize(
    ("text", "query"),
    [
        *(("每周四用Ansible发布结算服务", query) for query in ("发布", "结算服务", "ansible", "什么时候发布结算服务")),
        ("毎週木曜日に決済サービスをデプロイする", "決済サービス"),
        ("매주 목요일에 결제 서비스를 배포합니다", "결제 서비스"),
    ],
)
def test_text_without_spaces_is_found(stocked, text, query):
    """Field case 13."""
    stocked.remember_many([{"text": text}, {"text": "数据库在东京机房"}])
    assert texts(stocked.recall(query)) == [text]


@pytest.mark.parametrize(("query", "index"), [("stirpe amonts", 0), ("conventinal comits", 1)])
def test_misspelt_words_are_found(stocked, query, index):
    """Field case 14."""
    hits = stocked.recall(query)
    assert (hits[0].text, hits[0].missing) == (BACKGROUND[index], ())


def test_last_week_is_the_users_last_week(write_settings, open_memory):
    """Field case 15. In Auckland, last week ran from 11:00 UTC on 8 March to the same on the 15th."""
    write_settings('user.timezone = "Pacific/Auckland"')
    memory = open_memory()
    for text, kind, at in [
        ("Sessions move to Redis.", "decision", "2026-03-08T11:30Z"),
        ("Invoices get sequential numbers.", "decision", "2026-03-15T10:30Z"),
        ("We decided to drop the mobile app.", "decision", "2026-03-15T11:30Z"),
        ("We decided to hire a designer.", "decision", "2026-03-08T10:30Z"),
        ("The office has a new printer.", "fact", "2026-03-11T09:00Z"),
    ]:
        memory.remember(text, kind=kind, at=at)
    assert texts(memory.recall("what did we decide last week")) == [
        "Invoices get sequential numbers.",
        "Sessions move to Redis.",
    ]
    assert memory.recall("what did we decide yesterday") == []


@pytest.mark.parametrize(("when", "cause"), [("in January", "disk"), ("three days ago", "certificate")])
def test_a_date_picks_among_memories_on_one_subject(stocked, when, cause):
    for at, reason in [("2026-01-12", "a full disk"), ("2026-02-10", "a bad deploy"), ("2026-03-15", "a certificate")]:
        stocked.remember(f"The outage was caused by {reason}.", kind="event", at=at)
    assert cause in stocked.recall(f"what caused the outage {when}?")[0].text


def test_a_near_miss_says_what_it_does_not_mention(stocked):
    """Field case 16."""
    hits = stocked.recall("after how many seconds does the email service time out?")
    assert (hits[0].text, hits[0].missing) == (BACKGROUND[2], ("email",))


def test_meaning_beats_shared_stop_words(stocked, model):
    """Field case 17."""
    stocked.remember("The user prefers terse answers.")
    assert stocked.recall("how verbose should my responses be?")[0].text == "The user prefers terse answers."


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("what do I do when writing to several tables at once?", 0),
        ("how do we log users in?", 1),
        ("how much do we log in production?", 2),
    ],
)
def test_a_question_in_other_words_finds_its_answer(stocked, model, query, answer):
    """Field cases S1 and S2."""
    notes = [
        "When a change updates multiple related tables, wrap it in a transaction.",
        "Users authenticate with a magic link that is sent by email; there are no passwords.",
        "Log levels: debug in development, warning in production.",
    ]
    stocked.remember_many({"text": text} for text in notes)
    assert stocked.recall(query)[0].text == notes[answer]


STAGING = [
    "The staging database listens on port 5433.",
    "The staging database is restored from a snapshot every Monday.",
    "Only the platform team may write to the staging database.",
]


def test_what_is_only_on_the_same_subject_is_left_out_unless_more_is_asked_for(stocked, model):
    stocked.remember_many({"text": text} for text in STAGING)
    assert texts(stocked.recall("which port does the staging database listen on?")) == STAGING[:1]
    assert texts(stocked.recall("when is the staging database restored?")) == STAGING[1:2]
    assert len(stocked.recall("when is the staging database restored?", limit=20)) > 1
    assert set(texts(stocked.recall("staging database"))) == set(STAGING)


def test_later_news_of_a_change_stays_beside_the_best_match(stocked, model):
    notes = ["The app bundle must stay under 250 KB.", "We raised the JS size budget to 320 KB."]
    stocked.remember_many(({"text": text} for text in notes), reconcile=False)
    assert texts(stocked.recall("what is the bundle size limit?")) == notes


def test_a_long_note_is_found_by_its_end_and_shown_as_an_excerpt(stocked):
    """Field case 18."""
    minutes = " ".join(
        f"Item {number} of the retrospective was discussed at length and parked." for number in range(300)
    )
    stored = stocked.remember(f"{minutes} The spare key to the server room is with the caretaker.").memory
    hit = stocked.recall("who has the spare key to the server room?")[0]
    assert (hit.id, hit.text) == (stored.id, stored.text)
    assert hit.excerpt.startswith("…")
    assert hit.excerpt.endswith("is with the caretaker.")
    assert len(hit.excerpt) < 500


@pytest.mark.parametrize("query", ["the auth thing", "thumb"])
def test_a_vague_query_is_expanded_from_the_vocabulary(stocked, query):
    assert stocked.recall(query)[0].text in BACKGROUND[3:5]


@pytest.mark.parametrize("query", ["how do I prune an apple tree?", "zebra", "who won the marathon?", "", "?!"])
def test_nothing_is_returned_when_nothing_is_known(stocked, query):
    assert stocked.recall(query) == []


def test_the_frame_of_a_question_does_not_make_chance_an_answer(stocked, model):
    for subject in ("patent strategy", "wedding venue", "hiring plan"):
        assert stocked.recall(f"What do I know about our {subject}?") == []


def test_last_years_answer_does_not_outrank_last_weeks(stocked, clock, model):
    old = "The standup meeting is at 9 in the small room."
    new = "These days the standup meeting happens at 11 in the kitchen."
    stocked.remember(new, kind="event", at=clock.now - timedelta(days=7))
    stocked.remember(old, kind="event", at=clock.now - timedelta(days=365))
    assert texts(stocked.recall("when is the standup meeting?"))[:2] == [new, old]


def test_no_boost_lifts_a_weaker_match_over_the_answer(stocked, clock):
    answer = "The Grafana dashboards are defined in the observability repository."
    stocked.remember(answer, importance=0, confidence=0, at=datetime(2019, 1, 1, tzinfo=UTC))
    stocked.remember("The sales dashboards are made by the finance team.", importance=1, confidence=1, reconcile=False)
    for _ in range(20):
        stocked.recall("sales dashboards")
    assert stocked.recall("where are the Grafana dashboards defined?")[0].text == answer


def test_importance_settles_a_close_call(memory):
    for name, importance in [("north", 0.1), ("south", 1.0), ("east", 0.1)]:
        memory.remember("The gate code changes on Mondays.", key=name, importance=importance)
    assert memory.recall("gate code")[0].key == "south"


def test_near_copies_do_not_crowd_out_the_rest(stocked, model):
    copy = "The staging cluster is rebuilt every Sunday night by the platform pipeline"
    stocked.remember_many({"text": copy, "key": f"copy-{number}"} for number in range(60))
    other = stocked.remember("The staging cluster is rebuilt with three nodes.", reconcile=False).memory
    hits = stocked.recall("when is the staging cluster rebuilt?", limit=3)
    assert other.id in [hit.id for hit in hits[:2]]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_a_budget_is_filled_and_never_exceeded(memory):
    memory.remember_many(
        ({"text": f"Warehouse {name} ships orders by rail."} for name in "ABCDEFGHIJKL"), reconcile=False
    )
    hits = memory.recall("which warehouse ships orders by rail?", budget=75)
    assert sum(-(-len(hit.text) // 4) for hit in hits) == 72
    assert len(memory.recall("warehouse", budget=75, limit=2)) == 2
    assert memory.recall("warehouse", budget=3) == []


def test_the_explanation_adds_up_to_the_score(stocked):
    hit = stocked.recall("when do backups run?")[0]
    assert sum(hit.explanation.values()) == pytest.approx(hit.score, abs=0.001)
    assert {"late", "meaning", "keywords", "recency"} <= set(hit.explanation)


@pytest.mark.parametrize(
    ("filters", "key"),
    [
        ({"kind": "decision"}, "b"),
        ({"type": "relational"}, "c"),
        ({"domain": "behavioral"}, "a"),
        ({"since": "2026-03-01"}, "c"),
        ({"before": "2026-02-01"}, "a"),
        ({"as_of": "2026-01-20"}, "a"),
        ({"audience": "group", "since": "2026-02-01"}, "b"),
    ],
)
def test_filters_narrow_the_hits(memory, filters, key):
    memory.remember("Always squash before merging.", key="a", kind="feedback", at="2026-01-10")
    memory.remember("We squash pull requests.", key="b", kind="decision", at="2026-02-10")
    memory.remember("Ilse likes squash soup.", key="c", kind="preference", at="2026-03-10")
    assert [hit.key for hit in memory.recall("squash", **filters)] == [key]


def test_a_successor_is_found_through_what_it_replaced(stocked):
    old = stocked.remember("We use npm as the package manager.", at="2026-01-01").memory
    new = stocked.remember("Everything is on pnpm.", replaces=old.id).memory
    assert stocked.recall("which package manager do we use?")[0].id == new.id
    assert stocked.recall("which package manager do we use?", as_of="2026-02-01")[0].id == old.id


@pytest.mark.parametrize("options", [{"limit": -1}, {"budget": "many"}, {"kind": "rumour"}, {"since": "soonish"}])
def test_bad_options_are_refused(stocked, options):
    with pytest.raises(InvalidInput):
        stocked.recall("backups", **options)


def test_bulk_writes_are_found_by_keyword_before_they_are_embedded(monkeypatch, open_memory, model):
    monkeypatch.setattr(search_index, "CATCH_UP", 0)
    memory = open_memory()
    memory.remember_many([{"text": text} for text in [*BACKGROUND, "I drive a Subaru Outback."]], embed=False)
    assert texts(memory.recall("subaru")) == ["I drive a Subaru Outback."]
    assert memory.recall("which car?") == []
    assert (memory.index(), memory.index()) == (len(BACKGROUND) + 1, 0)
    assert texts(memory.recall("which car?")) == ["I drive a Subaru Outback."]


def test_a_search_first_embeds_the_few_passages_that_wait(stocked, model):
    stocked.recall("backups")
    stocked.remember_many([{"text": "I drive a Subaru Outback."}], embed=False)
    assert texts(stocked.recall("which car?")) == ["I drive a Subaru Outback."]
    assert stocked.index() == 0


def test_another_process_s_writes_and_erasures_show_in_the_next_query(stocked, engram):
    assert stocked.recall("kiosk firmware") == []
    assert engram("remember", "The kiosk firmware is signed offline.").returncode == 0
    assert texts(stocked.recall("kiosk frimware")) == ["The kiosk firmware is signed offline."]
    assert engram("forget", "--yes", "The kiosk firmware is signed offline.").returncode == 0
    assert stocked.recall("kiosk firmware") == []


def test_reading_goes_on_while_the_store_is_locked(write_settings, store_file, open_memory):
    write_settings("store.busy_seconds = 3600")
    memory = open_memory(store=store_file)
    memory.remember_many([{"text": BACKGROUND[0]}], embed=False)
    writer = sqlite3.connect(store_file, isolation_level=None)
    writer.execute("BEGIN IMMEDIATE")
    assert texts(memory.recall("stripe amounts")) == BACKGROUND[:1]
    memory.close()
    writer.close()


def test_a_store_too_large_to_compare_whole_still_finds_the_answer(monkeypatch, open_memory, model):
    monkeypatch.setattr(candidates, "_NEAREST", 10)
    memory = open_memory()
    memory.remember_many(({"text": f"Rack {n} holds {n % 7} switches."} for n in range(120)), reconcile=False)
    memory.remember("I drive a Subaru Outback.")
    assert memory.recall("what car do I drive?")[0].text == "I drive a Subaru Outback."
    assert memory.recall("rack 93")[0].text.startswith("Rack 93 ")


@pytest.mark.long
def test_real_memories_are_found(shared_dir, memory, model):
    folder = shared_dir / "data/coding-memories"
    coding.fill(memory, coding.memories(folder), ())
    asked = [(each, coding.ranked(memory, each)) for each in coding.questions(folder) if each.group == "retrieval"]
    assert coding.hit_rate(asked, 5) >= 0.95


@pytest.mark.one_database
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_and_one_that_exits_can_still_search(stocked, python):
    program = """
import atexit, os, signal, warnings
from engram import Engram
def search():
    with Engram(project=None) as memory:
        print(memory.recall("payments timeout")[0].text, flush=True)
search()
warnings.simplefilter("ignore", DeprecationWarning)
if not os.fork():
    signal.alarm(60)
    search()
    os._exit(0)
os.wait()
atexit.register(search)
"""
    assert python("-c", program).stdout.splitlines() == [BACKGROUND[2]] * 3
