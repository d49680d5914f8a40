"""The back end of Anthropic's memory tool, beside the SDK's own and under its tool runner."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from anthropic import Anthropic, AsyncAnthropic
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engram.adapters.anthropic import AsyncEngramMemoryTool, EngramMemoryTool
from tests.support.scripted_claude import MODEL

NOTE = "/memories/kiln/notes.md"


def create(path, text="x"):
    return {"command": "create", "path": path, "file_text": text}


def view(path, **more):
    return {"command": "view", "path": path, **more}


def replace(old, new, path=NOTE):
    return {"command": "str_replace", "path": path, "old_str": old, "new_str": new}


def insert(line, text, path=NOTE):
    return {"command": "insert", "path": path, "insert_line": line, "insert_text": text}


def rename(old, new):
    return {"command": "rename", "old_path": old, "new_path": new}


def delete(path):
    return {"command": "delete", "path": path}


def files(memory):
    return {"/" + "/".join(each.path): each.data["text"] for each in memory.items("memory-tool")}


def outcome(tool, command):
    try:
        said = tool.call(command)
    except ToolError:
        return "refused"
    # The size of a directory on disk is the file system's affair.
    return sorted(line.split("\t")[-1] for line in said.split("\n")) if said.startswith("Here're") else said


def test_each_command_does_what_the_sdks_own_back_end_does(memory, tmp_path):
    commands = [
        *(view("/memories"), create(NOTE, "one\r\ntwo two\nthree\n\nfive\nsix"), create(NOTE), create(f"{NOTE}/below")),
        *(create("/memories/kiln"), create("/memories/.hidden"), create("/memories/a/b/c/d.md", "")),
        *(create("/memories/kilns"), view("/memories"), view("/memories/a"), view("/memories/none"), view(NOTE)),
        *(view(NOTE, view_range=[2, 3]), view(NOTE, view_range=[3, -1]), view(NOTE, view_range=[0, 99])),
        *(replace("two", "2"), replace("absent", ""), replace("", "x"), replace("three", "3\n3½"), replace("six", "")),
        *(insert(0, "first\n"), insert(2, "a\nb"), insert(99, "x"), insert(-1, "x"), insert(9, "last"), view(NOTE)),
        *(insert(0, "x", "/memories/a/b/c/d.md"), insert(0, "x", "/memories/a"), replace("x", "y", "/memories/none")),
        *(
            rename(NOTE, "/memories/kilns"),
            rename("/memories/none", "/memories/new"),
            rename("/memories/a", "/memories/a/z"),
        ),
        *(rename("/memories/kiln", "/memories/oven"), view(NOTE), delete("/memories/a/b"), delete("/memories/none")),
        delete("/memories"),
    ]
    ours, theirs = EngramMemoryTool(memory), BetaLocalFilesystemMemoryTool(str(tmp_path))
    for command in commands:
        assert outcome(ours, command) == outcome(theirs, command), command
    on_disk = (each for each in tmp_path.rglob("*") if each.is_file())
    assert files(memory) == {
        f"/{each.relative_to(tmp_path).as_posix()}": each.read_bytes().decode() for each in on_disk
    }
    assert (ours.clear_all_memory(), files(memory)) == ("All memory cleared", {})


@pytest.mark.one_database
@pytest.mark.parametrize("is_async", [False, True])
def test_a_model_keeps_notes_through_the_sdks_runner(memory, claude, is_async):
    moved = "/memories/kiln.md"
    claude.script = [
        *(
            create(NOTE, "Fires on Mondays\npassword=gl4ssOtter77\n"),
            replace("Mondays", "Fridays"),
            insert(0, "# Kiln"),
        ),
        *(rename(NOTE, moved), delete(NOTE), view(moved), "Noted."),
    ]
    request = {"model": MODEL, "max_tokens": 9, "messages": [{"role": "user", "content": "Take notes"}]}

    async def run():
        async with AsyncAnthropic() as client:
            return await client.beta.messages.tool_runner(tools=[AsyncEngramMemoryTool(memory)], **request).until_done()

    with Anthropic() as client:
        runner = client.beta.messages.tool_runner(tools=[EngramMemoryTool(memory)], **request)
        last = asyncio.run(run()) if is_async else runner.until_done()
    results = claude.tool_results
    assert (last.content[0].text, claude.requests[0]["tools"][0]["type"]) == ("Noted.", "memory_20250818")
    assert [each.get("is_error", False) for each in results] == [False, False, False, False, True, False]
    assert "Removed before storing" in str(results[0]) and "Fires on Fridays" in str(results[-1])
    assert files(memory) == {moved: "# Kiln\nFires on Fridays\npassword=[REDACTED]\n"}


@pytest.mark.one_database
@pytest.mark.parametrize(
    "command",
    [
        *map(
            create, ["/memories/../notes", "/memoriesx/a", "memories/a", "/", "/memories/a\nb", "/memories/a\0", None]
        ),
        *(create("/memories/a", None), insert("top", "x"), view(NOTE, view_range=[1]), view(NOTE, view_range=[5, 9])),
        *(replace("x", None), rename(NOTE, "/elsewhere"), {"command": "create", "path": "/memories/a"}),
    ],
)
def test_a_bad_command_is_refused_and_changes_nothing(memory, command):
    tool = EngramMemoryTool(memory)
    tool.call(create(NOTE))
    assert (outcome(tool, command), files(memory)) == ("refused", {NOTE: "x"})


@pytest.mark.one_database
@settings(max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.sampled_from(" \t\r\n\x0b\x85\u2028\ufeff\\\"'#-aé\u0301語🔥")))
def test_any_text_comes_back_exactly(memory, text):
    tool = EngramMemoryTool(memory)
    tool.clear_all_memory()
    tool.call(create(NOTE, text))
    assert "\n".join(line.partition("\t")[2] for line in tool.call(view(NOTE)).split("\n")[1:]) == text


@pytest.mark.one_database
def test_an_unclosed_private_tag_costs_none_of_the_file(memory):
    tool = EngramMemoryTool(memory)
    tool.call(create(NOTE, "kept\n"))
    assert "private text" in tool.call(insert(0, "new<private>hidden"))
    assert files(memory) == {NOTE: "new\nkept\n"}


def test_edits_made_at_once_are_all_kept(memory):
    tool, lines = EngramMemoryTool(memory), [f"line {number}" for number in range(8)]
    tool.call(create(NOTE, ""))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tool.call, [insert(0, line) for line in lines]))
    assert sorted(files(memory)[NOTE].splitlines()) == lines


@pytest.mark.one_database
def test_a_replacement_without_new_text_deletes(memory):
    tool = EngramMemoryTool(memory)
    tool.call(create(NOTE, "kept, gone"))
    tool.call({"command": "str_replace", "path": NOTE, "old_str": ", gone"})
    assert files(memory) == {NOTE: "kept"}
