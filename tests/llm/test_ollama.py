"""A real Ollama with a model far too small for the work: a test of the guards, not of quality."""

import pytest

from scripts import test_servers, test_tools

pytestmark = pytest.mark.one_database
RULE = "Never force-push to the release branch, because the deploy bot tracks it."


@pytest.fixture
def ollama():
    if not test_tools.find("ollama"):
        pytest.skip("Ollama is not installed: run python3 scripts/test_tools.py ollama")
    with test_servers.running("ollama") as server:
        server.add_model("smol", test_tools.folder_of("ollama") / "weights")
        yield server


def test_whatever_the_model_says_nothing_is_invented(ollama, write_settings, open_memory):
    write_settings(f'[llm]\nprovider = "ollama"\nmodel = "smol"\nurl = "{ollama.url}"\noutput_tokens = 48')
    memory = open_memory()
    memory.try_llm()
    memory.log(f"{RULE}\nplease also update the changelog", session="s")
    assert memory.curate(only=["capture", "reflect"]).counts("capture")["turns read"] == 1
    assert [each.text for each in memory.list() if "changelog" not in each.text] == [RULE]
    usage = {each.purpose: each for each in memory.spend().usage}
    assert (usage["test"].failures, usage["distil"].calls) == (0, 1)
    assert 0 < usage["distil"].output_tokens <= 48
