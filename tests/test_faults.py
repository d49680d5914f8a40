"""A full disk, a damaged model, and other programs that hang: a clear error or a fallback, and nothing lost."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from engram import Engram, StoreUnavailable
from engram.core.settings import EncoderSettings
from engram.core.settings_file import load_settings
from engram.language.source import find_model
from engram.remote import resident
from tests.support.checks import refused, texts
from tests.support.damage import doctor, overwrite, sql
from tests.support.hook_client import Client, eventually, logged
from tests.support.isolation import IS_FULL
from tests.support.mock_llm import MockLlm

pytestmark = pytest.mark.one_database
posix_only = pytest.mark.posix("SIGSTOP")
KEYWORDS_ONLY = '[encoder]\nmodel = "none"\n'
KILN, DECISION = "The kiln fires on Thursdays", "We decided to use stoneware for all mugs."
FREE_KILOBYTES = (0, 4, 8, 16, 36, 48, 80, 128, 200, 300, 450, 600, 900, 1300, 4000)


@contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def test_a_full_disk_loses_nothing_and_each_command_works_once_there_is_room(tmp_path):
    unshare, shell, mount = (shutil.which(name, path=os.defpath) for name in ("unshare", "sh", "mount"))
    script = f'{mount} -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'
    mounted = [unshare, "--map-root-user", "--mount", shell, "-c", script]
    if not (unshare and mount) or subprocess.run([*mounted, tmp_path, shell, "-c", ":"]).returncode:
        pytest.skip("a small disk cannot be mounted here")
    rooms = FREE_KILOBYTES if IS_FULL else (0, 48, 4000)
    trial = [sys.executable, "-m", "tests.support.full_disk", tmp_path, *map(str, rooms)]
    variables = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{Path(__file__).parents[1]}"}
    done = subprocess.run([*mounted, tmp_path, *trial], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert {(worked[0], worked[-1]) for worked in json.loads(done.stdout).values()} == {(False, True)}


MODEL_DAMAGE = {
    "cut short": lambda files: os.truncate(files["model_quantized.onnx"], 1_000_000),
    "wrong weights": lambda files: overwrite(files["model_quantized.onnx"], 15_000_000, b"\x7f" * 100_000),
    "tokenizer": lambda files: overwrite(files["tokenizer.json"], 0, bytes(4096)),
}


@pytest.mark.parametrize("damage", list(MODEL_DAMAGE)[: None if IS_FULL else 2])
def test_a_damaged_model_stops_no_write_and_is_fetched_again(engram, hub, tmp_path, store, damage):
    hub.needs_login, repository = False, find_model(EncoderSettings()).tokenizer.parents[2]
    copy = shutil.copytree(repository, tmp_path / repository.name, symlinks=True)
    files = {path.name: path for path in copy.glob("snapshots/**/*.*")}
    assert all(path.resolve().is_relative_to(tmp_path.resolve()) for path in files.values())
    MODEL_DAMAGE[damage](files)
    offline = {"HF_HUB_CACHE": tmp_path, "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
    saved = engram("remember", KILN, env=offline)
    assert saved.returncode == 0 and (damage == "wrong weights" or "doctor --fix" in saved.stderr)
    assert "is damaged" in engram("doctor", "--fix", env=offline).stdout
    assert engram("doctor", "--fix", env=offline | {"HF_HUB_OFFLINE": None}).returncode == 0
    with Engram(store=tmp_path / "sound.db", project=None) as memory:
        memory.remember(KILN)
    assert sql(store, "SELECT * FROM memories_vectors") == sql(tmp_path / "sound.db", "SELECT * FROM memories_vectors")


def test_an_llm_that_hangs_is_given_up_and_a_statement_is_kept_without_it(open_memory, write_settings, clock):
    released = threading.Event()
    with closing(MockLlm()) as llm:
        llm.otherwise = lambda _: released.wait(90) or {}
        write_settings(f'{KEYWORDS_ONLY}[llm]\nprovider = "openai"\nmodel = "m"\nurl = "{llm.url}"\nseconds = 0.2')
        memory = open_memory()
        memory.log(DECISION, session="s", role="user")
        memory.log("No, not like that - use the helper in utils", session="s", role="user")
        memory.curate(only="capture")
        clock.advance(days=1)
        memory.curate(only="reflect")
        assert "llm.seconds" in memory.spend().problem
        released.set()
    assert any("stoneware" in text for text in texts(memory.list()))


def test_a_server_that_hangs_is_given_up_and_hooks_keep_their_events(engram, write_settings, open_memory, engram_home):
    write_settings(f"{KEYWORDS_ONLY}[client]\nanswer_seconds = 0.2\nretry_seconds = 0\n[hooks]\ndeadline_seconds = 60")
    token = open_memory().create_token("default").secret
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Engram(store=url, token=token, project=None) as memory, refused("may or may not", StoreUnavailable):
            memory.remember(KILN)
        assert Client(engram, env={"ENGRAM_STORE": url, "ENGRAM_TOKEN": token}).prompt(KILN) == ""
    assert any(KILN in path.read_text() for path in engram_home.glob("run/*/spool/*.json"))


@posix_only
def test_a_postgresql_that_hangs_is_given_up_and_a_slow_one_is_not(own_postgres, open_memory, write_settings):
    write_settings(f"{KEYWORDS_ONLY}[store]\nreconnect_seconds = 0")
    memory = open_memory(store=f"{own_postgres.url}?connect_timeout=2")
    memory.remember(KILN)
    with memory.backend.runtime.database.read() as db:
        ((backend, _),) = db.rows("SELECT pg_backend_pid(), pg_sleep(1.3)::text")
    postmaster = int((own_postgres.folder / "data" / "postmaster.pid").read_text().split()[0])
    with frozen(postmaster, backend), refused("try again", StoreUnavailable):
        memory.remember(DECISION)
    assert texts(memory.list()) == [KILN]


@posix_only
@pytest.mark.long
def test_a_resident_that_hangs_is_done_without_and_named(engram, memory, store, write_settings, monkeypatch):
    monkeypatch.delenv("ENGRAM_RESIDENT")
    write_settings(f"{KEYWORDS_ONLY}[hooks]\ndeadline_seconds = 10")
    try:
        with Engram(store=store, project=None, backend=resident.ResidentBackend(store, load_settings())) as remote:
            remote.list()
            pid = eventually(lambda: resident.status(store)).pid
            with frozen(pid):
                Client(engram).prompt("Where is the cobalt kept?")
                remote.remember(KILN)
                assert f"kill -9 {pid}" in doctor()[1]
        assert eventually(lambda: logged(memory)) == ["Where is the cobalt kept?"]
        assert texts(memory.list(kind="fact")) == [KILN]
    finally:
        resident.stop(store)
