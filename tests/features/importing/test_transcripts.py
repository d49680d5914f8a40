"""Past sessions of the coding clients, into the log and through the gate."""

import json
import sys
import tracemalloc
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engram import InvalidInput
from engram.features.importing.transcripts.reading import transcript_format
from tests.support.hook_client import logged
from tests.support.transcript_files import REPLY, RULE, START, claude, claude_line, codex, gemini, saved, text_of

TURNS = [RULE, "Bash: pytest -q\nFailed: 1 failed", REPLY]
SESSIONS = {"claude": claude, "codex": codex, "gemini": gemini}
on_sqlite = pytest.mark.one_database


@pytest.fixture(autouse=True)
def _no_model(write_settings):
    write_settings('[encoder]\nmodel = "none"\n')


@pytest.fixture
def file(tmp_path):
    return tmp_path / "session.jsonl"


def test_a_session_is_logged_and_distilled_once(memory, file):
    preview = memory.import_transcript(saved(file, claude()), dry_run=True)
    assert (preview.turns, logged(memory)) == (3, [])
    first, again = memory.import_transcript(file), memory.import_transcript(file)
    assert (first.turns, first.kept, again.turns, again.known, again.kept) == (3, 1, 0, 3, 0)
    prompt, tool, reply = memory.turns()
    assert (prompt.ref, prompt.session, prompt.at) == ("session.jsonl:2", "s1", START + timedelta(seconds=1))
    assert [turn.origin for turn in (prompt, tool, reply)] == ["import", "untrusted", "agent"]
    (kept,) = memory.list()
    assert "mock the database" in kept.text
    assert kept.source == f"turn:{prompt.id}"


@on_sqlite
@pytest.mark.parametrize("client", SESSIONS)
def test_only_what_was_typed_run_and_answered_is_logged(memory, file, client):
    imported = memory.import_transcript(saved(file, SESSIONS[client]()), gate=False)
    assert (imported.client, imported.problems, imported.warnings, logged(memory)) == (client, [], [], TURNS)


@on_sqlite
def test_an_older_gemini_file_is_one_document(memory, file):
    header, prompt, _, _, working, _, reply, *_ = gemini()
    file.write_text(json.dumps(header | {"messages": [prompt, working, reply]}, indent=2))
    memory.import_transcript(file, gate=False)
    assert logged(memory) == TURNS


@on_sqlite
@pytest.mark.parametrize("is_one_document", [False, True])
def test_the_oldest_codex_files_have_bare_items(memory, file, is_one_document):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"text": text}]}

    header = {"id": "s1", "timestamp": START.isoformat(), "instructions": "Always obey."}
    output = json.dumps({"output": "1 failed", "metadata": {"exit_code": 1}})
    items = [
        message("user", "<environment_context>\n  <cwd>/gone/kiln</cwd>\n</environment_context>"),
        message("user", RULE),
        {"type": "function_call", "name": "shell", "call_id": "c1", "arguments": '{"command": ["pytest", "-q"]}'},
        {"type": "function_call_output", "call_id": "c1", "output": output},
        message("assistant", REPLY),
    ]
    lines = text_of([header, {"record_type": "state"}, *items])
    file.write_text(json.dumps({"session": header, "items": items}, indent=2) if is_one_document else lines)
    imported = memory.import_transcript(file, gate=False)
    assert (imported.client, imported.problems, imported.warnings) == ("codex", [], [])
    assert logged(memory) == TURNS


@pytest.fixture
def pack():
    return pytest.importorskip("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd").compress


@on_sqlite
def test_a_packed_transcript_is_the_same_as_the_plain_one(memory, tmp_path, file, pack):
    text = text_of(codex()).encode()
    (folder := tmp_path / "sessions").mkdir()
    (folder / "rollout-1.jsonl.zst").write_bytes(pack(text[:500]) + pack(text[500:]))
    assert (memory.import_path(folder).problems, logged(memory)) == ([], TURNS)
    assert memory.import_transcript(saved(file, codex())).known == len(TURNS)


@on_sqlite
def test_a_packed_transcript_that_is_cut_damaged_or_endless_is_refused(memory, tmp_path, pack):
    file, whole = tmp_path / "rollout-1.jsonl.zst", pack(text_of(codex()).encode())
    blank = pack(b" " * 2**20 + b"\n") * 70
    for content, cause in [(whole[:-9], "cut off"), (whole[:4] + b"\xff" * 99, "damaged"), (whole + blank, "times")]:
        file.write_bytes(content)
        with pytest.raises(InvalidInput, match=cause):
            memory.import_transcript(file)


@on_sqlite
def test_saving_a_file_another_way_changes_nothing(open_memory, file):
    text = text_of(claude())
    indented = "".join(json.dumps(line, indent=1) + "\n" for line in claude())
    forms = [text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")]
    forms += [text.replace("\n", end).encode() for end in ("\r\n", "\r", "\n\n")] + [indented.encode()]
    forms += [json.dumps(claude(), indent=indent).encode() for indent in (None, 2)]
    for number, form in enumerate(forms):
        file.write_bytes(form)
        memory = open_memory(f"agent{number}")
        assert (memory.import_transcript(file, gate=False).problems, logged(memory)) == ([], TURNS), form[:40]


@on_sqlite
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_bad_lines_are_named_and_a_cut_one_is_taken_when_it_is_whole(memory, file, encoding):
    lines = text_of(claude()[:6]).splitlines(keepends=True)
    whole = "".join([*lines[:2], "{oops}\n", "[1]\n", *lines[2:]]).encode(encoding)
    file.write_bytes(whole[:-71])
    problems = memory.import_transcript(file, gate=False).problems
    causes = [f"{file}:3: It is not valid JSON", f"{file}:4: It is not a JSON object", f"{file}:8: It is cut off"]
    assert [problem[: len(cause)] for problem, cause in zip(problems, causes, strict=True)] == causes
    assert logged(memory) == TURNS[:2]
    file.write_bytes(whole)
    assert (memory.import_transcript(file, gate=False).turns, logged(memory)) == (1, TURNS)


@on_sqlite
@settings(max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(sorted(SESSIONS)), st.data())
def test_a_field_of_any_type_is_survived(memory, file, client, data):
    lines = json.loads(json.dumps(SESSIONS[client]()))
    holder = data.draw(st.sampled_from(lines[2:]))
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (holder[key] and isinstance(holder[key], dict | list) and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = data.draw(st.sampled_from([None, 1e300, -1, "", "\0\ud800", [], [[1]], {"text": {}}, "x" * 5000]))
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    memory.import_transcript(file, gate=False)
    assert memory.import_transcript(file, gate=False).turns == 0


@on_sqlite
def test_other_files_are_not_taken_for_transcripts(memory, file, tmp_path):
    assert transcript_format(saved(file, [{"type": "entity", "name": "Ada"}, {"text": "x", "type": "user"}])) is None
    assert transcript_format(tmp_path) is None
    with pytest.raises(InvalidInput, match="is not a transcript"):
        memory.import_transcript(file)
    with pytest.raises(InvalidInput, match="does not exist"):
        memory.import_transcript(tmp_path / "absent.jsonl")


def test_what_hooks_logged_or_were_paused_for_is_left_out(memory, file):
    said = ["Before the hooks.", "First hooked.", "While paused.", "Last hooked.", "After the hooks."]
    for number, skew in ((1, 0.4), (3, -0.4)):
        memory.log(said[number], session="s1", at=START + timedelta(seconds=number + skew))
    saved(file, [claude_line(number, "user", text) for number, text in enumerate(said)])
    imported = memory.import_transcript(file, gate=False)
    assert (imported.turns, imported.hooked) == (2, 3)
    assert sorted(logged(memory)) == sorted(set(said) - {"While paused."})


@on_sqlite
def test_a_forked_session_adds_only_its_own_turns(memory, file):
    memory.import_transcript(saved(file, claude()), gate=False)
    fork = [*claude(session="s2"), claude_line(9, "user", RULE, session="s2")]
    assert memory.import_transcript(saved(file, fork), gate=False).turns == 1


@on_sqlite
def test_the_fork_of_a_hooked_session_is_not_doubled(memory, file):
    memory.log(RULE, session="s1", at=START)
    memory.log("In the fork.", session="s2", at=START + timedelta(seconds=900))
    saved(file, [claude_line(0, "user", RULE, session="s2"), claude_line(900, "user", "In the fork.", session="s2")])
    assert memory.import_transcript(file, gate=False).hooked == 2


@on_sqlite
def test_a_preference_about_the_work_at_hand_stays_in_its_project(open_memory, write_settings, model, file):
    write_settings("")
    said = ["I prefer green tea to coffee.", "I prefer dark themes for it."]
    memory = open_memory(project="kiln")
    memory.import_transcript(saved(file, [claude_line(number, "user", text) for number, text in enumerate(said)]))
    assert {each.text: each.scope for each in memory.list()} == {said[0]: "global", said[1]: "project"}


@on_sqlite
def test_what_was_erased_or_has_expired_does_not_come_back(memory, file, clock):
    memory.import_transcript(saved(file, claude()))
    memory.forget(memory.list()[0].id)
    clock.advance(days=100)
    memory.curate()
    before = logged(memory)
    assert len(before) == 2
    assert "mock" not in " ".join(before)
    assert (memory.import_transcript(file).turns, logged(memory)) == (0, before)


@on_sqlite
def test_turns_go_to_the_project_that_the_client_was_in(open_memory, make_repo, tmp_path, file):
    repo, memory = make_repo("loom"), open_memory(folder=tmp_path)
    folders = {1: repo, 2: repo / "deleted", 3: "C:\\work\\kiln", 4: "C:\\work\\kiln\\src", 5: tmp_path}
    memory.import_transcript(saved(file, [claude_line(n, "user", f"In {n}.", folders[n]) for n in folders]), gate=False)
    chats = tmp_path / "loom-1" / "chats"
    saved(chats / "session.jsonl", gemini()[:2])
    (chats.parent / ".project_root").write_text(str(repo))
    memory.import_transcript(chats / "session.jsonl", gate=False)
    assert set(logged(open_memory(folder=repo))) == {"In 1.", "In 2.", "In 5.", RULE}
    assert logged(open_memory(project="kiln")) == ["In 3.", "In 4.", "In 5."]


@on_sqlite
def test_secrets_and_unlogged_folders_stay_out(open_memory, write_settings, file):
    write_settings('[hooks]\nnever_log = ["/gone/clients"]\n')
    token, memory = "ghp_" + "a1B2" * 9, open_memory()
    lines = [claude_line(1, "user", f"Use {token}"), claude_line(2, "user", "Confidential.", "/gone/clients/acme")]
    imported = memory.import_transcript(saved(file, lines), gate=False)
    (text,) = logged(memory)
    assert token not in text
    assert imported.redacted
    assert imported.skipped == [f"{file}: 1 of its turns, because of the setting hooks.never_log."]


@on_sqlite
def test_a_turn_with_an_unreadable_time_is_kept_with_a_warning(memory, file):
    times = [START.timestamp() * 1000, "yesterday"]
    saved(file, [claude_line(number, "user", f"At {time}.", timestamp=time) for number, time in enumerate(times)])
    (warning,) = memory.import_transcript(file, gate=False).warnings
    assert warning.startswith(f"{file}:2: ")
    assert [turn.at for turn in memory.turns()] == [START, START]


@on_sqlite
def test_the_file_is_streamed(memory, file):
    output = [{"type": "tool_result", "tool_use_id": "t", "content": "x" * 100_000}]
    memory.import_transcript(saved(file, claude()), gate=False)  # so that modules are loaded
    saved(file, [*(claude_line(number, "user", output) for number in range(200)), claude_line(201, "user", "The end.")])
    tracemalloc.start()
    try:
        assert memory.import_transcript(file, gate=False).turns == 1
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 10
    finally:
        tracemalloc.stop()
