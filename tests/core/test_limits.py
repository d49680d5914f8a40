"""Past a limit comes a refusal that names it, within a cap on memory and CPU time, and the store is as it was."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from operator import attrgetter
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest

from engram import InvalidInput
from engram.core import limits
from engram.core.settings import Settings
from tests.support.checks import refused, texts
from tests.support.servers import bearer

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.one_database

KEPT = "The kiln fires on Tuesdays"
CAPS = "import resource as r; r.setrlimit(r.RLIMIT_DATA, (2**30,) * 2); r.setrlimit(r.RLIMIT_CPU, (60, 60))\n"
COMMAND = "from engram.__main__ import main; main()"
ENDLESS = 2**36
LIBRARY = """
import functools, itertools, engram
memory = engram.Engram(project=None)
doubled = lambda part, times: functools.reduce(lambda inner, _: [inner, inner], range(times), part)
for call in {calls}:
    try:
        print("Accepted", eval(call))
    except engram.InvalidInput as error:
        print(error)
"""
CALLS = {
    "memory.remember('a' * 50_000_000)": "limit is 1,000,000",
    "memory.remember('a', key='k' * 501)": "limit is 500",
    "memory.remember('a', why='w' * 20_001)": "limit is 20,000",
    "memory.remember('a', data={'a': doubled(0, 40)})": "more than 32 deep",
    "memory.remember('a', data={'a': doubled(0, 30)})": "more than 1,000,000 values",
    "memory.remember('a', data={'a': ['b' * 900_000] * 100_000})": "limit of 1,000,000",
    "memory.remember('a', concerns='b,' * 100_000)": "limit of 10,000",
    "memory.remember('a', replaces=['b'] * 100_000)": "limit of 10,000",
    "memory.log_many(itertools.repeat({'text': 'a', 'session': 's'}))": "limit of 200,000",
    "memory.remember_many({'text': 'a' * 900_000} for _ in itertools.count())": "limit of 250,000,000",
    "memory.put_items('c', [{'path': ['p'], 'data': {'a': ['b' * 900_000] * 100_000}}])": "limit of 250,000,000",
    "memory.boot(without=itertools.repeat('b'))": "limit of 10,000",
    "memory.check('a' * 16_000_001)": "limit is 16,000,000",
}


@pytest.fixture
def capped(open_memory, store, write_settings):
    """Runs Python under the caps, on a store that has to come through unchanged."""
    write_settings('encoder.model = "none"')
    memory = open_memory()
    memory.remember(KEPT)

    def run(code, *arguments, **options):
        # The numeric library sets aside memory for a thread on each core.
        variables = {**os.environ, "ENGRAM_STORE": store, "ENGRAM_RESIDENT": "0", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-c", CAPS + code, *map(str, arguments)]
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300, **options)

    yield run
    assert (texts(memory.list()), memory.turns()) == ([KEPT], [])


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def assert_refused(done, cause):
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert cause in line
    assert re.search(r"\. [A-Z].+\.$", line), "no remedy follows the cause"


def test_the_page_has_every_limit_with_its_value():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\|[^|]+\| ([\d,]+)( MB)?[^|]*\| `([\w.]+)` \|", page)
    stated = {name: int(number.replace(",", "")) * (limits.MB if unit else 1) for number, unit, name in rows}
    fixed = {name: value for name, value in vars(limits).items() if name.isupper() and name != "MB"}
    assert stated == fixed | {name: attrgetter(name)(Settings()) for name in stated if "." in name}


def test_the_library_refuses_what_is_huge_deep_or_endless(capped):
    done = capped(LIBRARY.format(calls=list(CALLS)))
    assert (done.returncode, done.stderr) == (0, "")
    for (call, cause), line in zip(CALLS.items(), done.stdout.splitlines(), strict=True):
        assert cause in line, call


@pytest.mark.parametrize("words", ["remember -", "check", "token save --store http://127.0.0.1:1"])
def test_endless_standard_input_is_refused(capped, tmp_path, words):
    with sparse(tmp_path / "input", ENDLESS).open("rb") as endless:
        assert_refused(capped(COMMAND, *words.split(), stdin=endless), "larger than 64 MB")


def test_huge_files_devices_and_idle_pipes_are_refused(capped, tmp_path):
    os.mkfifo(tmp_path / "pipe.md")
    huge = sparse(tmp_path / "huge.md", ENDLESS)
    assert_refused(capped(COMMAND, "import", huge), "larger than 64 MB")
    assert_refused(capped(COMMAND, "skill", "save", "a", "b", "--trigger", "c", "--script", huge), "larger than 64 MB")
    assert_refused(capped(COMMAND, "import", "/dev/zero"), "is a device")
    assert_refused(capped(COMMAND, "check", tmp_path / "pipe.md"), "no program opened within 2 seconds")


def test_a_pipe_is_read_when_a_program_writes_to_it(memory, tmp_path):
    os.mkfifo(pipe := tmp_path / "notes.md")
    holder = os.open(pipe, os.O_RDWR)  # so that the writer is there from the start, however slow its thread

    def write():
        os.write(holder, f"{KEPT}\n".encode() + b" " * limits.MB)  # more than a pipe holds
        os.close(holder)

    threading.Thread(target=write, daemon=True).start()
    memory.import_file(pipe, embed=False)
    assert texts(memory.list()) == [KEPT]


def test_an_endless_line_ends_a_transcript_or_an_export(capped, tmp_path):
    line = {"type": "system", "uuid": "u", "sessionId": "s", "parentUuid": None, "message": {}}
    session = sparse(tmp_path / "session.jsonl", ENDLESS, json.dumps(line).encode() + b"\n" + b" " * 9000)
    export = sparse(tmp_path / "export.jsonl", ENDLESS, b'{"engram_export": 1, "agent": null}\n')
    assert_refused(capped(COMMAND, "import", session), "session.jsonl:2: The line is longer than 128 MB")
    assert_refused(capped(COMMAND, "import", export), "export.jsonl:2: the line is longer than 128 MB")


def test_a_pipe_or_a_device_is_no_transcript(memory, tmp_path):
    os.mkfifo(tmp_path / "session.jsonl")
    for path in (tmp_path / "session.jsonl", "/dev/zero"):
        with refused("not an ordinary file", InvalidInput):
            memory.import_transcript(path)


def test_a_folder_that_is_too_deep_or_too_large_is_refused_whole(capped, tmp_path):
    (deep := tmp_path.joinpath("deep", *"d" * 70)).mkdir(parents=True)
    (deep.parents[69] / "first.md").write_text("- The glaze is mixed on Mondays")
    assert_refused(capped(COMMAND, "import", tmp_path / "deep"), "more than 64 deep")
    (large := tmp_path / "large").mkdir()
    for number in range(100):
        sparse(large / f"{number}.md", 60 * limits.MB)
    assert_refused(capped(COMMAND, "import", large), "more than 256 MB")


@pytest.mark.parametrize("limit", ["IMPORT_FILES", "FOLDER_ENTRIES", "BATCH_ITEMS"])
def test_too_many_files_or_claims_are_refused(memory, tmp_path, monkeypatch, limit):
    """With a lower limit, since making so many files takes long."""
    monkeypatch.setattr(limits, limit, 2)
    for name in ("kiln", "glaze", "clay"):
        (tmp_path / f"{name}.md").write_text("".join(f"- The {name} is checked at {hour}:00\n" for hour in (7, 8, 9)))
    with refused("more (than 2 files|claims in the file than the limit of 2)", InvalidInput):
        memory.import_path(tmp_path / "kiln.md" if limit == "BATCH_ITEMS" else tmp_path)
    assert memory.list() == []


def test_loops_of_links_pipes_and_devices_in_a_folder_are_passed_over(memory, tmp_path):
    (tmp_path / "notes.md").write_text(KEPT)
    os.mkfifo(tmp_path / "pipe.md")
    for name, target in {"loop": ".", "a.md": "b.md", "b.md": "a.md", "zero.md": "/dev/zero"}.items():
        (tmp_path / name).symlink_to(target)
    imported = memory.import_path(tmp_path, embed=False)
    assert texts(memory.list()) == [KEPT]
    assert (len(imported.problems), len(imported.skipped)) == (3, 2)


def test_front_matter_and_json_cannot_be_blown_up(capped, tmp_path):
    aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    (tmp_path / "aliases.md").write_text(f"---\na0: &a0 x\n{aliases}---\n{KEPT}\n")
    (tmp_path / "nested.md").write_text(f"---\na: {'[' * 100_000}\n---\n{KEPT}\n")
    (tmp_path / "memories.json").write_text('[{"text": ' + "[" * 100_000)
    done = capped(COMMAND, "import", "--dry-run", tmp_path)
    assert done.returncode == 1
    assert "memories.json" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_a_huge_or_deep_settings_file_is_refused(capped, write_settings):
    path = write_settings("a = " + "[" * 100_000)
    assert_refused(capped(COMMAND, "list"), "nested too deeply")
    sparse(path, ENDLESS)
    assert_refused(capped(COMMAND, "list"), "larger than 1 MB")


def test_a_huge_file_of_a_client_is_left_alone(capped, home):
    (home / ".claude").mkdir()
    sparse(home / ".claude" / "settings.json", ENDLESS)
    done = capped(COMMAND, "setup", "claude", "--dry-run")
    assert (done.returncode, "larger than 256 MB" in done.stdout + done.stderr) == (1, True)


def test_a_hook_drops_an_endless_payload_and_leaves_a_note(capped, tmp_path, engram_home):
    start = b'{"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "'
    (engram_home / "settings.toml").write_text("hooks.deadline_seconds = 200")
    with sparse(tmp_path / "payload", ENDLESS, start).open("rb") as endless:
        done = capped(COMMAND, "hook", "claude", stdin=endless)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "larger than 32 MB" in (engram_home / "run" / "faults.jsonl").read_text()


def test_mcp_answers_a_huge_message_by_its_id_and_stops_at_an_endless_one(capped, tmp_path):
    call = {"method": "tools/call", "params": {"name": "remember", "arguments": {"text": "a" * 17_000_000, "id": "x"}}}
    messages = [{"jsonrpc": "2.0", "id": 7} | call, call | {"jsonrpc": "2.0", "id": "eight"}]
    start = "".join(json.dumps(each) + "\n" for each in messages).encode()
    with sparse(tmp_path / "messages", ENDLESS, start).open("rb") as endless:
        done = capped(COMMAND, "mcp", stdin=endless)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["id"] for each in answers] == [7, "eight", None]
    assert all("limit of 16,000,000 bytes" in each["error"]["message"] for each in answers)


def test_bad_tokens_are_slowed_down_and_good_ones_from_the_same_address_are_not(start_server, write_settings):
    write_settings("[server]\nrefusals_per_second = 0.001\nburst = 3")
    served = start_server()
    unseen, revoked = served.token("atlas"), served.token("birch")
    answers = [served.post(token, "list_memories") for token in ("a", None, "b", "c", None)]
    assert [each.status_code for each in answers] == [401, 401, 401, 429, 429]
    assert int(answers[-1].headers["Retry-After"]) > 0
    assert served.post(unseen, "list_memories").status_code == 200
    served.held.revoke_token(revoked)
    assert served.post(revoked, "list_memories").status_code in (401, 429)
    assert served.client(served.token("cedar")).list() == []
    logins = [served.http.post("/ui/enter", data={"token": token}).status_code for token in ("d", unseen)]
    assert logins == [429, 303], "the page's login shares the limit"
    assert served.http.get("/healthz").status_code == 200


def exchange(url, *pieces):
    """The answer to a request that is never finished."""
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=120) as connection:
        for piece in pieces:
            connection.sendall(piece)
        return connection.recv(65536).decode()


def test_a_request_that_stalls_is_given_up(start_server, write_settings):
    write_settings("server.upload_seconds = 0.1")
    served = start_server()
    for path in ("/v1/remember", "/ui/enter"):
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {served.token('atlas')}\r\n"
        assert exchange(served.url, f"{head}Content-Length: 10\r\n\r\n{{".encode()).startswith("HTTP/1.1 408")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it caps a process that is already running")
def test_a_server_refuses_huge_requests_and_carries_on(memory, write_settings, request):
    write_settings('encoder.model = "none"')
    server, token = request.getfixturevalue("server_process"), memory.create_token("atlas").secret
    (worker,) = server.workers()
    held = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) * 1024
    resource.prlimit(worker, resource.RLIMIT_DATA, (held + 2**30,) * 2)
    resource.prlimit(worker, resource.RLIMIT_CPU, (60, 60))
    assert exchange(server.url, b"GET / HTTP/1.1\r\nX: " + b"a" * limits.HEADER_BYTES).startswith("HTTP/1.1 400")
    with httpx2.Client(base_url=server.url, headers=bearer(token), trust_env=False, timeout=120) as http:
        for path, body, status, cause in [
            ("/v1/remember", b" " * 16_000_001, 413, "16,000,000 bytes"),
            ("/mcp", b" " * 16_000_001, 413, "16,000,000 bytes"),
            ("/v1/remember", b"[" * 1_000_000, 400, "JSON"),
            ("/ui/enter", b"a" * 2_000_001, 413, "2,000,000 bytes"),
            ("/ui/enter", b"a=&" * 600_000, 413, "5,000 fields"),
        ]:
            answer = http.post(path, content=body)
            assert (answer.status_code, cause in answer.text) == (status, True), answer.text
        assert http.post("/v1/list_memories").json() == []
