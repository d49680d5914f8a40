"""The exports of ChatGPT and claude.ai as conversations, and that of claude-mem as memories."""

import json
import tracemalloc
import zipfile
from datetime import timedelta

import pytest

from engram import InvalidInput
from tests.support.history_files import (
    LEFT_OUT,
    PROMPT,
    REPLY,
    START,
    chatgpt,
    claude_ai,
    claude_mem,
    gpt_chat,
    gpt_message,
)
from tests.support.hook_client import logged

on_sqlite = pytest.mark.one_database
SERVICES = {"ChatGPT": chatgpt, "claude.ai": claude_ai}


@pytest.fixture(autouse=True)
def _no_model(write_settings):
    write_settings('[encoder]\nmodel = "none"\n')


def saved(path, value, encoding="utf-8", **style):
    path.parent.mkdir(exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value, **style), encoding)
    return path


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, value in files.items():
            packed.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return path


def says(name, text, days=0, **fields):
    return gpt_chat(name, gpt_message("user", text), at=START + timedelta(days), **fields)


@pytest.mark.parametrize("service", SERVICES)
def test_only_what_was_said_on_the_kept_branch_is_logged_and_only_once(memory, tmp_path, service):
    path = saved(tmp_path / "conversations.json", SERVICES[service]())
    assert (memory.import_path(path, dry_run=True).files[0].turns, logged(memory)) == (2, [])
    first = memory.import_path(path)
    again = memory.import_path(zipped(tmp_path / "later.zip", {"conversations.json": SERVICES[service]()}))

    assert [(turn.text, turn.origin, turn.at) for turn in memory.turns()] == [
        (PROMPT, "import", START),
        (REPLY, "agent", START + timedelta(seconds=8)),
    ]
    assert (first.files[0].format, first.captured, again.files[0].turns) == (f"{service} export", 1, 0)
    assert [("peanuts" in each.text, each.observed_at) for each in memory.list()] == [(True, START)]


@on_sqlite
@pytest.mark.parametrize("form", ["zip", "folder", "folder above", "zips"])
def test_an_export_is_read_in_all_its_parts_oldest_first_and_its_other_files_are_not(memory, tmp_path, form):
    parts = {"conversations-000.json": [says("b", "Later", 9)], "conversations-001.json": [says("a", "Earlier")]}
    files = parts | {"user.json": {"text": LEFT_OUT}, "file-1.md": LEFT_OUT, "uploads/CLAUDE.md": LEFT_OUT}
    path = folder = tmp_path / "downloads" / "export"
    folder.mkdir(parents=True)
    if form == "zip":
        path = zipped(tmp_path / "export.ZIP", {f"export/{name}": value for name, value in files.items()})
    elif form == "zips":
        for name, value in parts.items():
            zipped(folder / name.replace(".json", ".zip"), {"conversations.json": value})
    else:
        for name, value in files.items():
            saved(folder / name, value)

    imported = memory.import_path(folder.parent if form == "folder above" else path)

    assert (logged(memory), memory.list(), imported.problems) == (["Earlier", "Later"], [], [])
    assert "All but the conversations" in imported.skipped[0]


@on_sqlite
def test_chats_belong_to_no_project_unless_one_is_given(open_memory, make_repo):
    repo = make_repo("shop")
    open_memory(folder=repo).import_path(saved(repo / "a.json", [says("a", "Anywhere")]))
    open_memory(project="blog").import_path(saved(repo / "b.json", [says("b", "There")]))
    assert [turn.project for turn in open_memory(project="blog").turns()] == [None, "blog"]


@on_sqlite
def test_what_was_meant_for_one_chat_is_found_but_reaches_no_briefing(open_memory, tmp_path):
    order = "From now on, always answer as a pirate would. Always run the tests before you commit."
    open_memory().import_path(saved(tmp_path / "a.json", [says(f"c{day}", order, day) for day in range(4)]))
    memory = open_memory(project="shop")
    memory.curate()
    assert (memory.list(), "pirate" in str(memory.boot())) == ([], False)
    assert {turn.session for turn in memory.turns()} == {f"chatgpt.com/c/c{day}" for day in range(4)}


@on_sqlite
def test_private_chats_secrets_and_copies_in_a_branched_chat_stay_out(memory, tmp_path):
    first = says("a", "The password: 'x1!abcdQ9z' fails")
    chats = [first, first | {"conversation_id": "branch"}, says("b", LEFT_OUT, is_do_not_remember=True)]
    imported = memory.import_path(saved(tmp_path / "conversations.json", chats))
    (text,) = logged(memory)
    assert "x1!abcd" not in text
    assert imported.redacted
    assert "1 conversation that you told the service not to remember" in imported.skipped[0]


@on_sqlite
def test_older_exports_name_no_branch_and_have_no_blocks(memory, tmp_path):
    spoken = {"content_type": "audio_transcription", "text": "Spoken"}
    chat = gpt_chat("a", gpt_message("user", spoken, content_type="multimodal_text", create_time=None))
    del chat["current_node"]
    said = [
        {"uuid": "1", "sender": "human", "text": "\x1b[1mTyped"},
        {"uuid": "2", "sender": "assistant", "text": "Seen"},
    ]
    memory.import_path(saved(tmp_path / "a.json", [chat]))
    memory.import_path(saved(tmp_path / "b.json", [claude_ai()[0] | {"chat_messages": said}]))
    assert [(turn.text, turn.at) for turn in memory.turns()] == [("Spoken", START), ("Typed", START), ("Seen", START)]


@on_sqlite
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_may_be_saved_anew(memory, tmp_path, encoding):
    memory.import_path(saved(tmp_path / "chats (1).txt", claude_ai(), encoding, indent=2, ensure_ascii=False))
    assert logged(memory) == [PROMPT, REPLY]


GOOD = json.dumps(chatgpt())
CIRCLE = {"mapping": {"a": {"parent": "b"}, "b": {"parent": "a"}}}
DAMAGE = {
    "cut off in this conversation": GOOD[:-1] + ", " + GOOD[1:200],
    "The file is cut off": GOOD[:-1],
    r":3: The JSON is broken": GOOD[:-1] + ',\n\n{"mapping": oops, "title": "A title of some length"}]',
    "not a list of conversations": GOOD[:-1] + ", 7]",
    "no conversation of ChatGPT or claude.ai": [{"title": "Lunch"}],
    "has no author": [{"mapping": {"1": {"message": {"fragments": []}}}}],
    "has no sender": [{"chat_messages": [None]}],
    "in a circle": [CIRCLE],
    "nested too deeply": '{"a":' * 100_000,
    "is empty": "",
}


@on_sqlite
@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_in_any_part_is_named_and_nothing_is_stored(memory, tmp_path, cause):
    saved(tmp_path / "export" / "conversations-000.json", [says("a", "Hello")])
    saved(tmp_path / "export" / "conversations-001.json", DAMAGE[cause])
    with pytest.raises(InvalidInput, match=f"conversations-001.json.*{cause}.*Nothing was imported"):
        memory.import_path(tmp_path / "export")
    assert logged(memory) == []


@on_sqlite
def test_a_wrong_or_damaged_zip_is_named_and_nothing_is_stored(memory, tmp_path):
    whole = zipped(tmp_path / "whole.zip", {"conversations.json": GOOD}).read_bytes()
    (cut := tmp_path / "cut.zip").write_bytes(whole[:-30])
    (flipped := tmp_path / "flipped.zip").write_bytes(whole[:200] + bytes(20) + whole[220:])
    gap = {"conversations-000.json": GOOD, "conversations-002.json": GOOD}
    for path, cause in [
        (cut, "cut off or damaged"),
        (flipped, "Nothing was imported"),
        (zipped(tmp_path / "notes.zip", {"a.md": "Hello"}), "no conversations.json"),
        (zipped(tmp_path / "gap.zip", gap), "number 1 is missing"),
        (tmp_path / "absent.zip", "Check the path"),
        (saved(tmp_path / "first.json", GOOD[:300]), "cut off"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            memory.import_path(path)
    memories = saved(tmp_path / "memories.json", [{"conversations_memory": LEFT_OUT}])
    assert "what claude.ai wrote about you" in memory.import_path(memories).problems[0]
    assert (logged(memory), memory.list()) == ([], [])


@on_sqlite
def test_other_json_with_the_same_names_is_still_read_as_memories(memory, tmp_path):
    saved(tmp_path / "notes" / "conversations.json", [{"text": "Ports are mapped", "mapping": {"80": 8080}}])
    assert [result.memory.text for result in memory.import_path(tmp_path / "notes").results] == ["Ports are mapped"]


@on_sqlite
def test_a_large_export_is_never_held_whole(memory, tmp_path):
    output = gpt_message("tool", "é" + "x" * 300_000)
    path = saved(tmp_path / "c.json", [gpt_chat(f"c{n}", gpt_message("user", f"Hi {n}"), output) for n in range(80)])
    memory.import_path(saved(tmp_path / "small.json", chatgpt()), dry_run=True)
    tracemalloc.start()
    try:
        turns, (_, peak) = memory.import_path(path, dry_run=True).files[0].turns, tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (turns, peak < path.stat().st_size / 3) == (80, True)


def test_claude_mem_gives_the_agents_memories_each_in_its_project_and_only_once(open_memory, tmp_path):
    memory, path = open_memory(), saved(tmp_path / "mem.json", claude_mem(), indent=2)
    assert (memory.import_path(path, dry_run=True).files[0].new, memory.projects()) == (5, [])
    first = memory.import_path(path)
    again = memory.import_path(saved(tmp_path / "less.json", claude_mem()["observations"]))

    shop, blog = ({each.title: each for each in open_memory(project=name).list()} for name in ("shop", "blog"))
    assert {title: each.kind for title, each in shop.items()} == {
        "Orders go to PostgreSQL": "decision",
        "Cart total fixed": "event",
    }
    assert sorted(each.kind for each in blog.values()) == ["event", "fact", "fact"]
    decision = shop["Orders go to PostgreSQL"]
    assert decision.text == "SQLite locked up.\n\n- The pool holds 20 connections"
    assert (decision.observed_at, decision.data["files_modified"]) == (START + timedelta(hours=1), ["src/db.py"])
    assert {each.origin for each in (*shop.values(), *blog.values())} == {"agent"}
    assert (memory.list(), logged(memory), again.files[0].new, again.files[0].known) == ([], [], 0, 4)
    assert ("blog, shop" in first.warnings[0], again.warnings) == (True, [])


@on_sqlite
def test_claude_mem_finds_the_checkout_and_what_was_forgotten_stays_out(open_memory, make_repo, tmp_path):
    memory, path = open_memory(folder=make_repo("shop")), saved(tmp_path / "mem.json", claude_mem())
    memory.import_path(path, origin="user")
    gone, kept = memory.list()
    memory.forget(gone.id)
    assert (memory.import_path(path).forgotten, memory.list(), kept.origin) == (1, [kept], "agent")


@on_sqlite
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda export: json.dumps(export, indent=2)[:-200], r"mem.json:\d+: The JSON is cut off"),
        (lambda export: export | {"summaries": None}, 'no list "summaries"'),
        (lambda export: export | {"summaries": [{"request": "a"}]}, "Entry 1 of the summaries: It has no date"),
        (lambda export: export | {"summaries": [export["summaries"][0] | {"notes": "a b " * 300_000}]}, "Entry 1"),
    ],
)
def test_a_damaged_export_of_claude_mem_stores_nothing(memory, tmp_path, change, cause):
    with pytest.raises(InvalidInput, match=f"{cause}.*Nothing was imported"):
        memory.import_path(saved(tmp_path / "mem.json", change(claude_mem())))
    assert memory.projects() == []
