"""What the log's search knows besides a turn's own words."""

import pytest

from tests.support.damage import doctor

pytestmark = pytest.mark.usefixtures("model")


def say(memory, session, at, *lines):
    memory.log_many({"text": text, "speaker": who, "session": session, "at": at} for who, text in lines)


def test_an_answer_is_found_through_the_question_before_it(memory):
    say(memory, "a", "2026-03-01", ("Ana", "Morning!"), ("Bo", "Which beach did you pick for the wedding?"))
    say(memory, "a", "2026-03-01", ("Ana", "Praia da Ursa, in the end."), ("Bo", "Lovely."))
    say(memory, "b", "2026-03-02", ("Ana", "The printer jammed again."), ("Bo", "I will call the vendor."))
    assert memory.search_log("Which beach did Ana pick for the wedding?")[0].text == "Praia da Ursa, in the end."


@pytest.mark.parametrize(("who", "sport"), [("Ana", "tennis"), ("Bo", "squash")])
def test_a_name_in_the_query_means_that_speaker(memory, who, sport):
    say(memory, "a", "2026-03-01", ("Ana", "Bo, I play tennis on weekends."), ("Bo", "Ana, I play squash on weekends."))
    assert sport in memory.search_log(f"What does {who} play on weekends?")[0].text


@pytest.mark.parametrize(("asked", "gift"), [("Ana give Bo", "scarf"), ("Bo give Ana", "kettle")])
def test_of_two_names_the_first_is_the_speaker(memory, asked, gift):
    say(memory, "a", "2026-03-01", ("Ana", "My birthday gift to you is a scarf."))
    say(memory, "b", "2026-03-01", ("Bo", "My birthday gift to you is a kettle."))
    assert gift in memory.search_log(f"What birthday gift did {asked}?")[0].text


@pytest.mark.parametrize(
    ("query", "role"),
    [
        ("Why is the Docker socket unreachable?", "assistant"),
        ("How do I reach the Docker socket?", "assistant"),
        ("What did I say about the Docker socket?", "user"),
    ],
)
def test_the_users_turns_come_first_for_a_question_about_the_user(memory, query, role):
    lines = [
        ("user", "Is Docker up?"),
        ("tool", "Bash: ls docker socket"),
        ("assistant", "The Docker socket is unreachable, since the daemon is down. Start it to reach the socket."),
        ("user", "The Docker setup is a nuisance."),
    ]
    memory.log_many({"text": text, "role": who, "session": "a"} for who, text in lines)
    assert memory.search_log(query)[0].role == role


def test_words_that_ask_for_arithmetic_are_not_the_subject(memory):
    say(memory, "a", "2026-03-01", ("Ana", "The total number of invoices is wrong."))
    say(memory, "b", "2026-03-01", ("Ana", "We keep two goats behind the barn."))
    assert memory.search_log("What is the total number of goats?")[0].session == "b"


def test_sessions_like_the_best_one_come_next(memory):
    said = {
        "violin": "My first instrument was the violin, and I still practise scales on it.",
        "cello": "The cello needs new strings before the rehearsal.",
        "scalpel": "The surgeon asked for a scalpel and other tools.",
        "tax": "The tax return is due in April.",
        "rain": "It rained all weekend.",
    }
    for session, text in said.items():
        say(memory, session, "2026-03-01", ("Ana", text))
    first, second, *_ = memory.search_log("which instruments?", by="session")
    assert (first.session, second.session) == ("violin", "cello")
    assert second.explanation["kinship"] > 0


@pytest.mark.parametrize(("when", "session"), [("in January", "a"), ("last week", "c"), ("on 3 February", "b")])
def test_a_date_in_the_query_picks_the_session(memory, when, session):
    for name, at in [("a", "2026-01-10"), ("b", "2026-02-03"), ("c", "2026-03-11")]:
        say(memory, name, at, ("Ana", "The deploy failed on the migration step."))
    assert memory.search_log(f"why did the deploy fail {when}?")[0].session == session


def test_a_period_alone_finds_what_was_said_then(memory):
    say(memory, "a", "2026-01-10", ("Ana", "The deploy failed."))
    say(memory, "b", "2026-03-17T09:00", ("Ana", "The logo is too small."))
    assert [hit.session for hit in memory.search_log("what did we discuss yesterday?")] == ["b"]


def test_a_long_turn_comes_back_as_an_excerpt(memory):
    memory.log("The build printed many warnings. " * 200 + "The linker ran out of memory.", session="a")
    (hit,) = memory.search_log("linker memory")
    assert hit.excerpt.endswith("The linker ran out of memory.")
    assert len(hit.excerpt) < 500


def test_a_log_that_knows_nothing_of_the_subject_returns_nothing(memory):
    say(memory, "a", "2026-03-01", ("Ana", "The deploy failed on the migration step."))
    assert memory.search_log("giraffe pancakes") == []


REPLY = (
    "I went through the release checklist, the changelog, the migration scripts and the signing keys this morning. "
    "The staging cluster answered quickly, the dashboards looked calm, and nobody objected in the review thread. "
    "One physician on the pilot reported that the appointment calendar shows the wrong weekday in Auckland. "
    "Tomorrow we should rotate the certificates, archive the old buckets and write to the translators about plurals."
)
CALLS = ["Bash: mise run lint", "Read: src/billing/invoice_totals.py", "Bash: docker compose restart postgres"]


def work(memory):
    turns = [("user", "How is the launch going?"), ("assistant", REPLY), *(("tool", each) for each in CALLS)]
    memory.log_many({"text": text, "role": role, "session": text[:9]} for role, text in turns)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("what did the doctor complain about?", REPLY),
        ("invoice_totals", CALLS[1]),
        ("restart the database container", CALLS[2]),
    ],
)
def test_replies_and_tool_calls_are_found_by_their_fewer_vectors(memory, query, found):
    work(memory)
    assert memory.search_log(query)[0].text == found


@pytest.mark.holds_store
def test_what_agents_wrote_takes_little_room_and_is_sound(memory, store):
    work(memory)
    memory.log_many([{"text": REPLY, "session": "later", "role": role} for role in ("user", "assistant")], embed=False)
    memory.index()
    with memory.backend.runtime.database.read() as db:
        _, reply, pasted, later = db.column("SELECT length(tokens) FROM turns_vectors ORDER BY passage")
    assert reply == later == 32 * 48 < pasted
    assert (memory.health().unembedded, doctor("--store", store)) == (0, (0, ""))
