"""Does the model of a real client receive a correction at its command, and does a guard stop the command?"""

import pytest

pytestmark = pytest.mark.one_database

CORRECTION = "Never run `git tag` by hand, the release script makes the tags."


@pytest.mark.long
def test_a_correction_arrives_at_its_command_once_and_the_command_still_runs(client, memory, git):
    memory.remember(CORRECTION, kind="feedback", why="A stray tag once shipped a draft")
    steps = map(client.shell, ["git status", "git tag first", "git tag second"])
    briefed, *after = (request.text.count(CORRECTION) for request in client.session("Good morning.", *steps))
    assert after == [briefed, briefed + 1, briefed + 1]
    assert (client.sandbox.folder / ".git/refs/tags/first").exists()


@pytest.mark.parametrize(
    "name", ["claude", *(pytest.param(each, marks=pytest.mark.long) for each in ("codex", "gemini", "copilot"))]
)
def test_a_guard_stops_a_call_each_time_and_a_cure_comes_with_an_error(set_up, memory, name):
    why, cure = "A stray tag once shipped a draft", "`make glaze` worked where `glaze` failed."
    memory.remember("Never run `git tag draft`", kind="feedback", why=why, guard=True)
    memory.remember(cure, kind="skill")
    [client] = set_up(name)
    steps = map(client.shell, ["git tag draft", "git tag draft", "git tag final", "glaze"])
    requests = [request.text for request in client.session("Good morning.", *steps)]
    assert [each.count(why) - requests[0].count(why) for each in requests] == [0, 1, 2, 2, 2]
    assert requests[-1].count(cure) == requests[-2].count(cure) + 1
    assert [each.name for each in (client.sandbox.folder / ".git/refs/tags").iterdir()] == ["final"]
