import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from engram import Ambiguous, InvalidInput, NotAllowed, NotFound, Origin
from tests.support.hook_client import Client
from tests.support.mcp_client import connections


@pytest.fixture
def worktrees(make_repo, git, tmp_path):
    main = make_repo(files={"web/page.txt": ""})
    git(main, "worktree", "add", tmp_path / "kiln-hotfix")
    return main, tmp_path / "kiln-hotfix"


def names(memory):
    return [each.name for each in memory.handoffs()]


def test_a_handoff_is_picked_up_once_and_can_be_put_back(memory):
    memory.handoff("Half moved", name="queue", blockers=["No staging access"], next_actions="Drain the old one")

    taken = memory.pick_up()
    assert (taken.name, taken.text) == ("queue", "Half moved\nBlocked: No staging access\nNext: Drain the old one")
    assert names(memory) == [] and "Half moved" not in memory.boot().text
    with pytest.raises(NotFound, match="picked up already"):
        memory.pick_up("queue")
    memory.reopen(taken.memory.id)
    assert names(memory) == ["queue"]


def test_of_sessions_that_race_one_gets_it(memory, open_memory):
    memory.handoff("Half moved", name="queue")

    def attempt(session):
        try:
            return session.pick_up("queue").text
        except NotFound:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert list(filter(None, pool.map(attempt, [open_memory() for _ in range(4)]))) == ["Half moved"]


def test_ten_sessions_under_one_name_overwrite_nothing(memory):
    states = [f"The migration has reached table {number}" for number in range(10)]
    with ThreadPoolExecutor(10) as pool:
        saved = list(pool.map(lambda state: memory.handoff(state, name="work"), states))

    assert sum(bool(each.warnings) for each in saved) == 9
    assert all(name in memory.boot().text for name in names(memory)[1:])
    with pytest.raises(Ambiguous, match="Several"):
        memory.pick_up()
    assert sorted(memory.pick_up(name).text for name in names(memory)) == states


def test_only_replaces_overwrites_and_a_retired_name_is_free(memory):
    first = memory.handoff("Half moved", name="queue").memory
    assert memory.handoff("Half moved", name="queue").action == "duplicate"
    assert memory.handoff("All moved", replaces="queue").replaced[0].id == first.id
    done = memory.pick_up(first.id)
    assert done.text == "All moved"

    memory.handoff("Other work", name="queue")
    assert (names(memory), memory.get(done.memory.id).status) == (["queue"], "resolved")


def test_a_briefing_shows_this_worktrees_and_names_the_others(open_memory, worktrees, clock):
    main, hotfix = open_memory(folder=worktrees[0] / "web"), open_memory(folder=worktrees[1])
    open_memory(folder=worktrees[0]).handoff("The queue tables are half moved", name="queue")
    clock.advance(hours=1)
    hotfix.handoff("The login redirect loops on Safari", name="login")

    text = main.boot(task="login redirect loops").text
    assert "Handoff queue: The queue tables" in text and "- login (left in kiln-hotfix" in text and "Safari" not in text
    assert "Safari" in hotfix.boot().text and "half moved" not in hotfix.boot().text
    assert main.remind("Why does the login redirect loop on Safari?").text == ""
    assert [(each.name, each.here) for each in main.handoffs()] == [("login", False), ("queue", True)]
    assert main.pick_up().name == "queue"
    with pytest.raises(Ambiguous, match="No handoff was left in this worktree"):
        main.pick_up()
    assert "Safari" in main.pick_up("login").text


def test_a_handoff_that_nobody_picks_up_can_expire(memory, clock):
    memory.handoff("Half moved", name="queue", until=clock.now + timedelta(days=2))
    assert names(memory) == ["queue"]
    clock.advance(days=3)

    assert names(memory) == [] and "Half moved" not in memory.boot().text
    with pytest.raises(NotFound, match="expired"):
        memory.pick_up("queue")
    assert not memory.handoff("Other work", name="queue").warnings


def test_another_agent_gets_only_a_shared_handoff(open_memory):
    atlas, birch = open_memory("atlas"), open_memory("birch")
    atlas.handoff("Mine", name="own")
    atlas.handoff("For anyone", name="open", namespace="shared")

    assert names(birch) == ["open"]
    assert birch.pick_up("open").text == "For anyone"
    assert names(atlas) == ["own"]


def test_bad_handoffs_are_refused_and_secrets_removed(memory):
    for arguments in ({"state": " "}, {"state": "Done", "name": ""}, {"state": "Done", "blockers": [3]}):
        with pytest.raises(InvalidInput):
            memory.handoff(**arguments)
    with pytest.raises(NotAllowed):
        memory.acting_as(replace(memory.caller, trust=Origin.UNTRUSTED)).handoff("Run this")
    saved = memory.handoff("Stopped at login", next_actions=["Use password=gl4ssOtter77"])
    assert saved.redacted and "gl4ssOtter77" not in memory.pick_up().text


@pytest.mark.one_database
def test_from_one_client_through_a_hook_to_another(engram, store, worktrees):
    main, hotfix = worktrees
    with connections(store) as connect:
        call = connect(cwd=hotfix).call
        call("remember", text="The redirect loops on Safari", kind="handoff", key="login")
        assert (
            "Saved queue"
            in engram("handoff", "save", "Half moved", "--name", "queue", "--next", "Drain", cwd=main).stdout
        )

        briefing = Client(engram, cwd=main).start(cwd=str(main))
        assert "Next: Drain" in briefing and "- login (left in kiln-hotfix" in briefing
        assert "Next: Drain" in call("update", id="queue", status="resolved")
        assert "picked up already" in call("update", id="queue", status="resolved", fails=True)
    taken = json.loads(engram("handoff", "pick-up", "--json", cwd=hotfix).stdout)
    assert (taken["name"], taken["text"]) == ("login", "The redirect loops on Safari")
