"""Is a real client told in the fourth session what it was asked for in three, and does its user see that?"""

import pytest

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("model")]

ASKED = [
    "The export drops the last row. Fix it, and add a test for it",
    "Rename the glaze module. Can you also add some tests?",
    "Make the sidebar collapsible, and please add tests as well",
]


@pytest.mark.parametrize(
    "name", ["claude", *(pytest.param(it, marks=pytest.mark.long) for it in ("codex", "gemini", "copilot"))]
)
def test_what_was_asked_for_in_three_sessions_is_told_in_the_fourth(set_up, name):
    [client] = set_up(name)
    requests = [client.session(prompt)[0].text for prompt in [*ASKED, "Good morning."]]
    assert ["## Habits" in each for each in requests] == [False, False, False, True]
    assert "add some tests?”" in requests[3]
    assert "Asked for in 3 sessions" in requests[3]


@pytest.mark.long
def test_claude_code_shows_the_notice(set_up):
    [client] = set_up("claude")
    for prompt in ("Never reformat untouched lines.", "Good morning."):
        client.session(prompt)
    transcripts = "".join(path.read_text() for path in client.folder.glob("projects/*/*.jsonl"))
    assert '"hook_system_message","content":"Remembered: Never reformat untouched lines.' in transcripts
