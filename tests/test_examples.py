"""The examples that people copy, run as they would run them: with no options, in a new process."""

import re

import pytest

from engram import Engram
from tests.support.checks import texts

pytestmark = pytest.mark.one_database

PYTHON_BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)


def test_remember_recall_forget():
    note = "The billing API counts days in UTC"
    with Engram(agent_id="atlas") as memory:
        memory.remember(note)
        assert texts(memory.recall("How does billing count its days?")) == [note]
        assert texts(memory.forget(note)) == [note]
        assert memory.recall("How does billing count its days?") == []


def test_a_preference_comes_out_relational_and_forgetting_the_unknown_is_harmless():
    with Engram(agent_id="atlas") as memory:
        memory.remember("Mira prefers reports by email, not Slack")
        assert [hit.type for hit in memory.recall("How does Mira want reports sent?")] == ["relational"]
        assert memory.forget("The billing API counts days in UTC") == []


def test_the_interface_example_runs_as_written(python, shared_dir):
    example = PYTHON_BLOCK.search((shared_dir / "INTERFACE.md").read_text("utf-8"))[1]
    done = python("-c", example + "print(len(hits), len(memory.list()))")
    assert done.stdout == "1 0\n", done.stderr


def test_the_essay_example_runs_as_written(python, shared_dir):
    essay = (shared_dir / "essays/boot-types-and-api.txt").read_text("utf-8")
    example, forgetting = re.search(r"(?ms)^(from engram import .*?)^(memory\.forget\(.*?\))", essay).groups()
    done = python("-c", f"{example}print(results[0].type, {forgetting})")
    assert done.stdout == "relational []\n", done.stderr
