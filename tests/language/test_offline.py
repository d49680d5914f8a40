"""With no model and no network, everything works on keywords and is embedded later."""

import socket

import pytest

from tests.support.checks import texts

pytestmark = pytest.mark.one_database

NOTE = "The physician prescribed antibiotics"
SESSION = f"""
from engram import Engram
with Engram(project=None) as memory:
    memory.remember({NOTE!r})
    memory.log("The kiln cracked", session="s1")
    memory.forget(memory.remember("A passing thought").memory.id)
    print(memory.recall("antibiotics")[0].text)
    print(memory.search_log("kiln")[0].text)
    print("antibiotics" in memory.boot().text)
"""


@pytest.fixture
def no_network(tmp_path):
    """An empty cache, and a hub on a loopback port that is ours but does not listen."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield {"HF_ENDPOINT": hub, "HF_HOME": tmp_path / "cache", "HF_HUB_CACHE": None, "HF_HUB_OFFLINE": None}


def test_everything_works_on_keywords_and_says_so_once(python, no_network):
    first, second = (python("-c", SESSION, env=no_network) for _ in range(2))
    assert first.stdout.splitlines() == second.stdout.splitlines() == [NOTE, "The kiln cracked", "True"], first.stderr
    (notice,) = first.stderr.splitlines()
    assert "keywords" in notice
    assert second.stderr == ""


def test_what_was_stored_offline_is_embedded_later(python, no_network, open_memory, model):
    assert python("-c", SESSION, env=no_network).returncode == 0
    memory = open_memory()
    assert (memory.index(), memory.index()) == (2, 0)
    assert texts(memory.recall("Which medicine did the doctor give?")) == [NOTE]


def test_a_cached_model_is_used_without_asking_the_hub(python, no_network, model):
    done = python("-c", SESSION, env={"HF_ENDPOINT": no_network["HF_ENDPOINT"], "HF_HUB_OFFLINE": None})
    assert (done.returncode, done.stderr) == (0, "")
