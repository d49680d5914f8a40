"""What only a real process shows: terminals, pipes, signals and locales."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import COMMAND, on_a_terminal, read_until

pytestmark = pytest.mark.long("postgres")
posix = pytest.mark.posix("POSIX terminals and signals")
TEXT = "The café ships 结算 on Fridays 🚀"


@pytest.fixture(autouse=True)
def on_the_tests_store(store, monkeypatch):
    monkeypatch.setenv("ENGRAM_STORE", store)


def interrupt(process):
    process.send_signal(signal.SIGINT)
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:  # Python misses a signal that lands just before it starts to read
        process.send_signal(signal.SIGINT)
        process.wait(60)


@posix
@pytest.mark.holds_store
@pytest.mark.parametrize("by", ["id", "text"])
def test_forget_shows_what_an_id_of_another_project_or_a_text_means(open_memory, by):
    memory = open_memory(project="shop")
    memory.remember("Deploys go out on Mondays", key="deploys", scope="project")
    latest = memory.remember("Deploys go out on Fridays", key="deploys").memory
    with on_a_terminal("forget", getattr(latest, by), "--project", "blog" if by == "id" else "shop") as (_, terminal):
        assert "Mondays" in read_until(terminal, b"[y/N]")
        terminal.write(b"y\n")
        read_until(terminal)
    assert memory.list() == []


@posix
@pytest.mark.parametrize(("answer", "code", "left"), [(b"y\n", 0, 0), (b"\n", 1, 1), (b"\x04", 1, 1), (None, 130, 1)])
@pytest.mark.holds_store
def test_forget_asks_on_a_terminal(memory, answer, code, left):
    versions = [
        memory.remember(f"Deploys go out on {day}", key="deploys").memory.text for day in ("Mondays", "Fridays")
    ]
    with on_a_terminal("forget", "deploys", "--json") as (process, terminal):
        shown = read_until(terminal, b"[y/N]")
        assert all(text in shown for text in versions)
        if answer:
            terminal.write(answer)
        else:
            interrupt(process)
        assert "Traceback" not in read_until(terminal)
        assert len(json.loads(process.stdout.read() or "[]")) == 2 * (1 - left)
    assert (process.returncode, len(memory.list())) == (code, left)


@posix
@pytest.mark.holds_store
def test_yes_skips_the_question(memory):
    memory.remember("Deploys go out on Tuesdays", key="deploys")
    with on_a_terminal("forget", "deploys", "--yes") as (process, terminal):
        assert "[y/N]" not in read_until(terminal, b"[y/N]")
    assert (process.returncode, memory.list()) == (0, [])


@posix
@pytest.mark.holds_store
def test_index_shows_progress_on_a_terminal(model, memory):
    memory.log_many([{"text": f"Job {number} ran", "session": "s"} for number in range(1100)], embed=False)
    with on_a_terminal("index", "--json") as (process, terminal):
        assert "Embedding" in read_until(terminal)
        assert json.load(process.stdout) == {"embedded": 1100}


@pytest.mark.parametrize(
    "locale", [{"PYTHONIOENCODING": "cp1252"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}]
)
def test_a_legacy_locale_loses_nothing(engram, memory, locale):
    result = engram("remember", TEXT, env=locale)
    assert TEXT in result.stdout, result.stderr
    assert [each.text for each in memory.list()] == [TEXT]


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert subprocess.run([*COMMAND, "settings"], stdout=pipe, stderr=subprocess.PIPE).stderr == b""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_to_a_full_disk_fails_in_one_line():
    with Path("/dev/full").open("wb") as full:
        result = subprocess.run([*COMMAND, "settings", "path"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "No space left" in result.stderr


@posix
@pytest.mark.one_database
@pytest.mark.parametrize(("answer", "code", "port"), [(b"y\n", 0, "5432"), (b"n\n", 1, "5433")])
def test_a_bare_undo_says_what_it_would_take_back(memory, answer, code, port):
    for number in (5432, 5433):
        memory.remember(f"Staging is on port {number}", key="port")
    with on_a_terminal("undo") as (process, terminal):
        assert "port 5433" in read_until(terminal, b"[y/N]")
        terminal.write(answer)
        assert process.wait(60) == code
    assert port in memory.get("port").text
