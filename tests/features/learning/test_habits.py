"""Habits: what recurs across sessions, the user's word on it, and the agent's wording of it."""

import json
from dataclasses import replace

import pytest

from engram import Origin
from engram.remote import resident
from tests.support.checks import refused, texts
from tests.support.hook_client import Client, eventually
from tests.support.mcp_client import connections
from tests.support.transcript_files import claude_line, saved

pytestmark = pytest.mark.usefixtures("model")

TESTS = [
    "The export drops the last row. Fix it, and add a test for it",
    "nice. can you also add some tests?",
    "make the sidebar collapsible, and please add tests as well",
]
CHANGELOG = ["commit and update the changelog", "please update the changelog as well", "did you update the changelog?"]


@pytest.fixture
def memory(open_memory):
    return open_memory(project="shop")


@pytest.fixture
def ask(memory, clock):
    """Each prompt in a session and on a day of its own."""

    def ask(*prompts):
        for prompt in prompts:
            clock.advance(days=1)
            memory.log(prompt, session=clock().isoformat())
            assert not memory.curate(only=["capture"]).failed

    return ask


def test_a_request_is_a_candidate_until_its_third_session(memory, open_memory, ask):
    ask(*TESTS[:2])
    assert [(each.sessions, each.memory) for each in memory.habits()] == [(2, None)]
    assert memory.list() == memory.recall("add tests") == []
    assert not memory.boot().shown + memory.remind("add a test").shown
    ask(TESTS[2])
    (habit,) = memory.habits()
    assert (habit.sessions, [habit.memory]) == (3, memory.list())
    assert "can you also add some tests?" in habit.quotes
    assert not any(word in habit.text for word in ("export", "sidebar"))
    briefing = memory.boot()
    assert briefing.shown == (habit.id,)
    assert "Asked for in 3 sessions" in briefing.text
    assert not open_memory(project="blog").boot().shown


@pytest.mark.one_database
def test_one_session_a_topic_and_a_risky_order_make_no_habit(memory, ask):
    memory.log_many({"text": prompt, "session": "one"} for prompt in TESTS)
    risky = ["merge the PR when CI is green", "please push to main", "deploy it to production", "delete the old branch"]
    ask(*["yes, please do", "commit this", "the checkout page is slow", *risky] * 3)
    assert memory.list() == memory.habits() == []


@pytest.mark.one_database
def test_habits_are_found_without_the_encoder_and_regrouped_with_it(write_settings, open_memory):
    for number, prompt in enumerate([*CHANGELOG, CHANGELOG[1]]):
        write_settings('[encoder]\nmodel = "none"' * (number < 3))
        memory = open_memory(project="shop")
        memory.log(prompt, session=f"s{number}")
        memory.curate()
        assert len(memory.list()) == (number >= 2)
    assert memory.habits()[0].sessions == 4


def test_the_user_keeps_rewords_or_drops_a_habit(memory, ask):
    ask(*TESTS, *CHANGELOG, "run the linter before you finish", "please run the linter")
    found = {word: next(it for it in memory.habits() if word in it.text) for word in ("test", "changelog", "linter")}
    agent = memory.acting_as(replace(memory.caller, trust=Origin.AGENT))
    with refused("Only the user"):
        agent.keep_habit(found["linter"])
    memory.keep_habit(found["linter"], "Run the linter before finishing")
    kept = memory.keep_habit(found["test"])
    memory.drop_habit(found["changelog"])
    ask(*CHANGELOG, "can you add tests too?")
    assert set(texts(memory.list())) == {kept.text, "Run the linter before finishing"}
    assert [each.sessions for each in memory.habits()] == [4, 2]
    with refused("review inbox"):
        agent.archive(kept.id)
    with refused("no habit"):
        memory.drop_habit("nothing")


@pytest.mark.one_database
def test_a_habit_that_was_undone_stays_away(memory, ask):
    ask(*CHANGELOG)
    memory.undo()
    ask(*CHANGELOG)
    assert memory.list() == []


@pytest.mark.one_database
def test_a_reversal_ends_a_habit(memory, ask):
    ask(*CHANGELOG, "Don't update the changelog anymore, it is generated now.", CHANGELOG[0])
    assert texts(memory.list()) == ["Don't update the changelog anymore, it is generated now."]


@pytest.mark.one_database
def test_a_habit_that_stops_recurring_leaves_and_can_come_back(memory, ask, clock):
    ask(*CHANGELOG)
    clock.advance(days=100)
    ask(TESTS[1])
    assert memory.list() == []
    ask(CHANGELOG[1])
    assert memory.habits()[0].memory == memory.list()[0]


def test_forgetting_reaches_a_habit_and_its_evidence(memory, ask):
    ask(*CHANGELOG, *TESTS)
    tests, changelog = sorted(memory.habits(), key=lambda each: "changelog" in each.text)
    memory.forget(changelog.id)
    memory.forget(memory.remember(tests.quotes[0], kind="task").memory.id)
    memory.curate()
    left = f"{memory.reflect()} {memory.habits()} {memory.list()} {memory.turns()}"
    assert changelog.quotes[0] not in left
    assert tests.quotes[0] not in left
    assert not any("changelog" in each.text for each in memory.habits())


@pytest.mark.one_database
def test_a_rule_that_is_stored_gets_the_count_and_no_habit_beside_it(memory, ask):
    rule = memory.remember("Update the changelog with each commit", kind="feedback").memory
    ask(*CHANGELOG)
    assert [(each.memory.id, each.sessions) for each in memory.habits()] == [(rule.id, 3)]
    assert texts(memory.list()) == [rule.text]
    assert [(week.monday, week.repeats) for week in memory.stats(days=10).weeks] == [
        ("2026-03-09", 0),
        ("2026-03-16", 3),
    ]


@pytest.mark.one_database
def test_the_users_rules_and_habits_come_before_imported_ones_and_a_subagent_gets_little(memory, ask, tmp_path):
    ask("Never mock the payment gateway.", *CHANGELOG)
    rules = (f"- Always prefix the {number}th widget's name with its owner's team.\n" for number in range(80))
    (tmp_path / "CLAUDE.md").write_text("".join(rules))
    memory.import_file(tmp_path / "CLAUDE.md", embed=False)
    memory.handoff("Half of the tables are moved")
    memory.install_skills()
    text, small = memory.boot().text, memory.boot(subagent=True, budget=400).text
    assert text.index("payment gateway") < text.index("changelog") < text.index("widget") < text.index("tables")
    assert not any(word in text for word in ("turn:", "first conversation", "consolidating"))
    assert ("payment gateway" in small, "tables" in small) == (True, False)


@pytest.mark.one_database
def test_an_automatic_handoff_does_not_come_at_a_prompt(memory):
    memory.log("Please move the invoice queue to Redis", session="s")
    memory.log("I am blocked on access to the Redis cluster.", session="s", role="assistant")
    memory.mark_session("s", "ended")
    memory.curate()
    assert memory.handoffs()
    assert memory.remind("move the invoice queue to Redis").shown == ()


@pytest.mark.one_database
def test_the_agent_reflects_and_its_wording_takes_the_habits_place(memory, ask, store):
    ask(*TESTS, "no, not like that - use the helper in utils", "Never mock the payment gateway.")
    habit, rule = memory.habits()[0], memory.list()[-1]
    with connections(store) as connect:
        server = connect(["--project", "shop"])
        for material in (server.prompt("reflect"), server.call("review", reflect=True)):
            assert all(part in material for part in (f"[{habit.id}]", "helper in utils", TESTS[0]))
        server.call(
            "remember", text="Add a test with every change", kind="feedback", why="Asked often", replaces=habit.id
        )
        server.call("remember", text="Mock the gateway", kind="feedback", why="It is slow", replaces=rule.id)
    ask("can you add tests too?")
    assert {(it.text, it.origin) for it in memory.list()} == {
        ("Add a test with every change", "agent"),
        (rule.text, "user"),
    }
    assert memory.habits()[0].sessions == 4


@pytest.mark.one_database
@pytest.mark.parametrize("way", ["remember", "update"])
def test_a_worded_habit_is_briefed_before_newer_rules_that_were_said_once(memory, ask, clock, way):
    ask(*TESTS)
    habit, text = memory.habits()[0], "Add a test with every change"
    memory.update(habit.id, text=text) if way == "update" else memory.remember(text, replaces=habit.id)
    clock.advance(days=1)
    memory.remember("Keep commit subjects short", kind="feedback", scope="project")
    assert texts(map(memory.get, memory.boot().shown)) == [text, "Keep commit subjects short"]


def test_the_agent_gets_a_line_at_most_twice_and_the_user_a_notice(
    engram, make_repo, store, monkeypatch, write_settings
):
    monkeypatch.delenv("ENGRAM_RESIDENT")
    write_settings("hooks.deadline_seconds = 120")
    repo = make_repo()
    first, second = (Client(engram, session=name, cwd=repo) for name in ("s1", "s2"))
    try:
        first.start()
        eventually(lambda: (status := resident.status(store)) and status.model)
        assert first.prompt("why is the export slow?") == first.prompt(CHANGELOG[1]) == ""
        first.prompt("From now on, never run `git push --force`.")
        (notice,) = eventually(lambda: first.send("Stop", last_assistant_message="Noted.") or first.notices)
        assert notice.startswith("Remembered: From now on, never run `git push --force`. (to undo: engram archive ")
        assert "git push --force" in second.start()
        assert f"in an earlier session too: “{CHANGELOG[1]}”" in second.prompt(CHANGELOG[0])
        assert "correcting you: “not like that" in second.prompt("no, not like that - use the helper in utils")
        second.start("compact")
        assert "correcting" not in second.prompt("no, don't add comments to every line")
        second.prompt("I said never run `git push --force`")
        assert second.notices[-1].endswith("--guard")
    finally:
        resident.stop(store)


@pytest.mark.one_database
def test_set_up_ends_with_the_habits_and_one_key_answers_each(engram, home, make_repo):
    repo = make_repo()
    for number, prompt in enumerate([*TESTS, *CHANGELOG]):
        line = claude_line(number, "user", prompt, folder=repo, session=f"s{number}")
        saved(home / ".claude/projects/kiln" / f"s{number}.jsonl", [line])
    shown = engram("setup", "claude", "--yes", "--import").stdout
    assert shown.partition("What you keep asking for in kiln")[2].count("3 sessions, in the briefing") == 2
    assert "Dropped" in engram("habits", "--interactive", input="r\nBe thorough\nd\n", cwd=repo).stdout
    (left,) = json.loads(engram("habits", "--json", cwd=repo).stdout)
    assert (left["text"], left["memory"]["origin"]) == ("Be thorough", "user")
