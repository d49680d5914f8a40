"""Does the model of a real client receive a correction at the command that it concerns?"""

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
