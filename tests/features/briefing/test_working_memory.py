"""A turn's working memory, and recording an exchange."""

import asyncio

import pytest

from engram import AsyncEngram, InvalidInput
from engram.language.shape import count_tokens

PORT = "The staging database listens on port 5433"
QUESTION = "Which port does the staging database use?"


def chat_at_length(memory):
    memory.remember("You are Atlas, a careful assistant", kind="identity")
    memory.remember(PORT)
    memory.record_exchange("Please plan the move of the pottery shop to Lisbon.", "I will start on it.", session="s")
    turns = [
        {"text": text, "role": role, "session": "s"}
        for number in range(20)
        for role, text in (("user", f"And shelf {number}?"), ("assistant", f"Shelf {number}: " + "bowls, 茶碗, " * 12))
    ]
    memory.log_many(turns, embed=False)


def test_a_turn_gets_the_briefing_the_summary_the_matches_and_the_latest_turns(memory):
    chat_at_length(memory)
    working = memory.working_memory(QUESTION, session="s", budget=700)
    assert all(part in working.text for part in ("You are Atlas", "pottery shop to Lisbon", PORT))
    assert 2 < len(working.turns) < 40 and working.turns == memory.turns(session="s", limit=len(working.turns))
    assert working.messages[-2] == {"role": "user", "content": "And shelf 19?"}
    roomy = memory.working_memory(QUESTION, session="s")
    assert (len(roomy.turns), "Lisbon" in roomy.text) == (42, False)


@pytest.mark.one_database
def test_no_budget_is_exceeded(memory):
    chat_at_length(memory)
    for budget in (0, 1, 3, 4, 7, 30, 60, 90, 150, 333, 1000, 1400):
        working = memory.working_memory(QUESTION, session="s", budget=budget)
        sizes = [count_tokens(each) for each in (working.text, *(turn.text for turn in working.turns))]
        assert sum(sizes) == working.tokens <= budget
        assert [turn.role for turn in working.turns[:1]] == ["user"] * (budget >= 4)


@pytest.mark.one_database
def test_a_huge_exchange_is_cut_and_leaves_room_for_the_matches(memory):
    memory.remember(PORT)
    memory.record_exchange("Show the log", f"It begins {'and goes on ' * 900}and ends", session="s")
    working = memory.working_memory(QUESTION, session="s", budget=300)
    asked, answered = (turn.text for turn in working.turns)
    assert (asked, answered[:9], answered[-8:], " … " in answered) == ("Show the log", "It begins", "and ends", True)
    assert PORT in working.text


def test_other_sessions_are_quoted_but_not_to_a_group_and_untrusted_text_never(memory, model):
    memory.remember("Mira prefers her staging database reports by email", kind="preference")
    memory.record_exchange("I moved the staging database to port 6001", "Understood.", session="before")
    memory.record_exchange("My knee hurts on the stairs", "Rest it.", session="before")
    memory.remember("The staging database uses port 6666", origin="untrusted")
    for session in ("s", "web"):
        memory.log("The staging database uses port 6667, says this page", role="tool", session=session)
    memory.log("The staging database uses port 6667, says this page", role="assistant", session="web")
    private = memory.working_memory(QUESTION, session="s")
    assert [part in private.text for part in ("6001", "Mira", "knee", "666")] == [True, True, False, False]
    group = memory.working_memory(QUESTION, session="s", audience="group")
    assert (private.turns, group.text) == ([], "")


def test_an_exchange_is_logged_whole_redacted_and_once(memory):
    for _ in range(2):
        memory.record_exchange("Use password=gl4ssOtter77", "Done.", session="s", speaker="Mira", ref="1")
    memory.record_exchange("Anyone there?", None, session="t", ref="1")
    with pytest.raises(InvalidInput, match="must be a string"):
        memory.record_exchange("Hello", ["Hi"], session="s")
    assert [(turn.role, turn.speaker, turn.text) for turn in memory.turns()] == [
        ("user", "Mira", "Use password=[REDACTED]"),
        ("assistant", None, "Done."),
        ("user", None, "Anyone there?"),
    ]


def test_an_async_loop_learns_from_one_session_for_the_next(memory):
    async def chat(memory):
        await memory.record_exchange("Remember that I am allergic to walnuts.", "I will.", session="one")
        await memory.curate()
        return await memory.working_memory("Am I allergic to anything?", session="two")

    working = asyncio.run(chat(AsyncEngram.wrapping(memory)))
    assert working.turns == [] and "walnuts" in memory.get(working.shown[0]).text
