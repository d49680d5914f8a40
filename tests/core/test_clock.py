"""A clock that is wrong for a while archives nothing, erases nothing, and leaves the latest statement current."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from engram import backups
from engram.llm import meter
from tests.support.checks import texts
from tests.support.mock_llm import MockLlm

KEYWORDS_ONLY = '[encoder]\nmodel = "none"\n'
LEAPS = [100, 20 * 365, -20 * 365]


@pytest.fixture(autouse=True)
def _keywords_only(write_settings):
    write_settings(f"{KEYWORDS_ONLY}[upkeep]\nsaid_days = 30")


def live(memory, clock, days):
    for _ in range(days):
        memory.curate(due_only=True)
        clock.advance(days=1)


def furnish(memory, clock):
    memory.log("ls printed three files", session="s", role="tool")
    memory.log("We decided to use stoneware for all mugs.", session="s", role="user")
    memory.remember("The kiln is closed for repair", until=str(clock.now.date() + timedelta(days=75)))
    memory.curate()
    return {each.id for each in memory.list() if each.kind != "handoff"}


@pytest.mark.holds_store
@pytest.mark.parametrize("days", LEAPS)
def test_a_clock_that_is_wrong_for_days_ages_nothing(memory, clock, days):
    clock.now = datetime.now(UTC) - timedelta(days=100)  # so that the shortest leap ends at the system's time
    before = furnish(memory, clock)
    clock.advance(days=days)
    live(memory, clock, 3)
    clock.advance(days=-days)
    live(memory, clock, 1)
    assert [memory.get(id_).status for id_ in before] == ["open", "open"]
    assert len(memory.turns()) == 2


@pytest.mark.one_database
def test_a_leap_that_lasts_is_believed(memory, clock):
    clock.now = datetime.now(UTC) - timedelta(days=200)
    before = furnish(memory, clock)
    clock.advance(days=200)
    assert "clock has leapt" in memory.curate(only="retention").jobs[0].notes[0]
    live(memory, clock, 8)
    assert {memory.get(id_).status for id_ in before} == {"archived", "resolved"}
    assert memory.turns() == []


@pytest.mark.one_database
def test_upkeep_that_runs_once_a_month_still_deletes(memory, clock):
    clock.now = datetime.now(UTC) - timedelta(days=62)
    furnish(memory, clock)
    for _ in range(2):
        clock.advance(days=31)
        memory.curate()
    assert memory.turns() == []


@pytest.mark.one_database
def test_a_programs_own_clock_may_skip_months(memory, clock):
    clock.now = datetime(2020, 1, 1, tzinfo=UTC)
    furnish(memory, clock)
    clock.advance(days=200)
    memory.curate()
    assert memory.turns() == []


@pytest.mark.one_database
@pytest.mark.parametrize("days", LEAPS)
@pytest.mark.parametrize("way", ["by key", "by meaning", "in conversation"])
def test_what_was_said_last_is_current(memory, clock, days, way):
    for port, leap in ((5001, days), (5002, -days), (5003, 0), (5004, 0)):
        text = f"The staging database port is {port}."
        if way == "in conversation":
            memory.log(f"Remember that {text}", session=str(port), role="user")
            memory.curate(only="capture")
        else:
            memory.remember(text, key="port" if way == "by key" else None)
        assert texts(memory.list()) == texts(memory.recall("staging port")) == [text]
        clock.advance(days=leap, minutes=1)


@pytest.mark.one_database
def test_of_two_that_both_stay_the_one_said_last_comes_first(memory, clock):
    for port, leap in ((5001, 100), (5002, -100), (5003, 0)):
        memory.remember(text := f"The staging database listens on port {port}.")
        assert memory.recall("staging port")[0].text == text
        clock.advance(days=leap, minutes=1)


@pytest.mark.one_database
def test_a_handoff_from_the_future_does_not_stay_the_newest(memory, clock):
    clock.advance(days=365)
    memory.handoff("Glazing the mugs", name="mugs")
    clock.advance(days=-365)
    memory.handoff("Trimming the bowls", name="bowls")
    assert [each.name for each in memory.handoffs()] == ["bowls", "mugs"]


def test_backups_from_the_future_do_not_push_out_later_ones(store_file, open_memory, write_settings, clock):
    write_settings(f"{KEYWORDS_ONLY}[backup]\nkeep = 2")
    memory = open_memory()
    for number, days in enumerate((3650, -3600, 10)):
        clock.advance(days=days)
        memory.remember(f"Batch {number}", key=f"batch-{number}")
        memory.curate(only="backup")
    assert [each.memories for each in backups()] == [2, 3]


@pytest.mark.one_database
def test_an_llms_pause_does_not_last_until_the_wrong_date(open_memory, write_settings, clock, monkeypatch):
    monkeypatch.setattr(meter, "_RETRIES", 0)
    with closing(MockLlm()) as llm:
        write_settings(f'{KEYWORDS_ONLY}[llm]\nprovider = "openai"\nmodel = "m"\nurl = "{llm.url}"')
        memory = open_memory()
        for days in (365, -365):
            clock.advance(days=days)
            memory.log(f"please also update the changelog for load {days}", session="s", role="user")
            memory.curate(only=["capture", "reflect"])
        assert len(llm.asked_for("lessons")) == 2
