"""The resident process, and hooks and operations through it."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

from engram import Engram, NotFound, StoreUnavailable
from engram.core.errors import InvalidInput
from engram.core.settings import StoreSettings
from engram.core.settings_file import load_settings
from engram.db.database import WHOLE_STORE
from engram.db.opening import open_database
from engram.hooks.events import Spool
from engram.remote import resident
from engram.remote.resident_link import Absent, Link
from tests.support.damage import sql
from tests.support.hook_client import Client, eventually, logged
from tests.support.mcp_client import connections

pytestmark = pytest.mark.long("postgres")
PATIENT = "hooks.deadline_seconds = 120\n"


@pytest.fixture(autouse=True)
def allowed(monkeypatch, store, write_settings):
    monkeypatch.delenv("ENGRAM_RESIDENT")
    write_settings(PATIENT)
    yield
    resident.stop(store)


@pytest.fixture
def remote(store):
    with Engram(store=store, project=None, backend=resident.ResidentBackend(store, load_settings())) as memory:
        yield memory


@pytest.fixture
def warm(model, remote, store):
    remote.list()
    return eventually(lambda: (found := resident.status(store)) and found.model and found)


def wait_for_exit(store):
    with FileLock(Link(store).lock, timeout=90):
        assert resident.status(store) is None


@pytest.mark.holds_store
def test_operations_and_their_errors_cross_over(remote, memory, store):
    assert resident.status(store) is None
    saved = remote.remember("Deploys go out on Thursdays 🚀").memory
    assert resident.status(store).pid != os.getpid()
    assert memory.get(saved.id) == saved
    assert remote.recall("When do deploys go out?")[0].id == saved.id
    with pytest.raises(NotFound):
        remote.get("nothing")


@pytest.mark.one_database
def test_it_can_be_turned_off(remote, store, monkeypatch):
    monkeypatch.setenv("ENGRAM_RESIDENT", "0")
    assert remote.remember("Deploys go out on Thursdays").action == "created"
    assert resident.status(store) is None


def test_ten_clients_at_once_start_one_resident(engram, memory, store):
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda n: Client(engram, session=f"s{n}").prompt(f"Task {n}"), range(10)))
    eventually(lambda: resident.status(store))
    eventually(lambda: not Spool(store).waiting())
    assert sorted(logged(memory)) == [f"Task {n}" for n in range(10)]
    assert "Stopped" in engram("stop").stdout
    assert "No resident" in engram("stop").stdout


def test_hooks_search_by_meaning_and_import_almost_nothing(warm, engram, python, memory):
    memory.remember("The user's physician is Dr Okafor", kind="fact")
    assert "Okafor" in Client(engram).prompt("Who is the user's doctor?")
    payload = json.dumps(Client(engram).payload("SessionStart"))
    done = python("-X", "importtime", "-m", "engram", "hook", "claude", input=payload)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Okafor" in done.stdout
    assert not imported & {"dataclasses", "typing", "pathlib", "click", "numpy", "socket", "sqlite3"}
    eventually(lambda: logged(memory))


def test_each_request_brings_its_own_agent_project_and_zone(warm, engram, open_memory, make_repo):
    kiln = make_repo()
    atlas = open_memory("atlas", folder=kiln)
    atlas.remember("Kiln builds with Bazel", at="2026-03-01T23:00Z")
    briefing = Client(engram, env={"ENGRAM_AGENT": "atlas", "TZ": "Asia/Tokyo"}).start(cwd=str(kiln))
    assert "Bazel" in briefing
    assert "2026-03-02" in briefing
    assert "Bazel" not in Client(engram).start(cwd=str(kiln))
    assert "Bazel" not in Client(engram, env={"ENGRAM_AGENT": "atlas"}).start(cwd=str(make_repo("other")))


@pytest.mark.one_database
def test_each_request_brings_its_own_profile_of_the_client(model, engram, memory, store, home):
    memory.remember("Never push to main without asking", kind="identity")
    with_block, without = ({"CODEX_HOME": home / folder} for folder in ("work", "play"))
    assert engram("setup", "codex", "--yes", env=with_block).returncode == 0
    Client(engram, "codex", env=with_block).start()
    eventually(lambda: (found := resident.status(store)) and found.model)
    assert "Never push" in Client(engram, "codex", env=without).start()
    assert "Never push" not in Client(engram, "codex", env=with_block).start()


@pytest.mark.one_database
@pytest.mark.long
def test_a_day_in_thirty_folders_leaves_the_repository_alone(warm, engram, make_repo, git, open_memory):
    kiln = make_repo(files={f"part{n}/a.py": "" for n in range(30)})
    for n in range(30):
        client = Client(engram, session=f"s{n}", cwd=kiln / f"part{n}")
        client.start()
        client.prompt(f"Tidy part {n}")
        client.send("SessionEnd")
    eventually(lambda: len(open_memory(folder=kiln).turns(limit=99)) == 30)
    assert git(kiln, "status", "--porcelain", "--ignored") == ""


@contextmanager
def locked(store):
    with closing(open_database(store, StoreSettings())) as database, database.write([WHOLE_STORE]):
        yield


def test_it_stores_the_spool_once_the_store_is_free(warm, engram, memory, store):
    with locked(store):
        Client(engram).prompt("Fix the build")
        assert len(Spool(store).waiting()) == 1
    eventually(lambda: logged(memory) == ["Fix the build"])


@pytest.mark.one_database
def test_only_its_owner_gets_in(warm, store):
    link = Link(store)
    card = json.loads(original := Path(link.card).read_text())
    if os.name == "nt":
        assert card["address"][0] == "127.0.0.1"
        assert len(card["welcome"]) == len(card["key"])
    else:
        assert {Path(path).stat().st_mode & 0o077 for path in (link.folder, link.card, card["address"])} == {0}
    other = Link(f"{store}-other")
    Path(other.folder).mkdir()
    Path(other.card).write_text(original.replace(card["key"], "wrong"))
    with pytest.raises(Absent):
        other.ask("stop", b"", 60)


@pytest.mark.one_database
def test_a_long_accented_home_gets_a_socket_too(engram, tmp_path):
    env = {"ENGRAM_HOME": tmp_path / ("José Núñez " * 12).strip(), "ENGRAM_STORE": None}
    Client(engram, env=env).start()
    assert "Stopped" in engram("stop", env=env).stdout


def test_a_store_that_it_has_open_can_be_repaired(remote, engram, store_file):
    remote.remember("Deploys go out on Thursdays")
    sql(store_file, "DROP TABLE memories_terms_data")
    assert "damaged file is kept" in engram("doctor", "--fix").stdout
    assert [each.text for each in remote.list()] == ["Deploys go out on Thursdays"]


@pytest.mark.one_database
def test_it_exits_when_idle(remote, store, write_settings):
    write_settings("resident.idle_seconds = 1")
    remote.list()
    assert Path(Link(store).lock).exists()
    wait_for_exit(store)


@pytest.mark.one_database
def test_changed_settings_replace_it(warm, remote, store, write_settings):
    write_settings("store.max_text = 10")
    with pytest.raises(InvalidInput, match="10"):
        remote.remember("Kiln builds with Bazel")
    assert resident.status(store).pid != warm.pid


@pytest.mark.one_database
def test_a_newer_client_replaces_it(warm, python, store):
    upgraded = "import engram; engram.__version__ = '999.0'; from engram.__main__ import main; main()"
    python("-c", upgraded, "hook", "claude", input='{"hook_event_name": "SessionStart"}')
    eventually(lambda: (found := resident.status(store)) and found.pid != warm.pid)


@pytest.mark.holds_store
def test_a_write_in_doubt_is_not_run_again(warm, remote, memory, store):
    with locked(store), ThreadPoolExecutor(1) as pool:
        writing = pool.submit(remote.log, "Only once", session="s")
        with pytest.raises(TimeoutError):
            writing.result(timeout=3)
        os.kill(warm.pid, getattr(signal, "SIGKILL", signal.SIGTERM))  # on Windows, any signal kills
        with pytest.raises(StoreUnavailable, match="may or may not"):
            writing.result()
    assert logged(remote) == []
    assert resident.status(store).pid != warm.pid


@pytest.mark.one_database
def test_it_verifies_the_checkout_that_hooks_come_from(warm, engram, open_memory, make_repo, git):
    repo = make_repo(files={"jobs/sweep.py": "HOURS = 6"})
    memory = open_memory(folder=repo)
    saved = memory.remember("The nightly sweep is scheduled in jobs/sweep.py").memory
    git(repo, "rm", "jobs/sweep.py")
    git(repo, "commit", "--message", "Stop sweeping")
    Client(engram, cwd=repo).start(cwd=str(repo))
    eventually(lambda: memory.get(saved.id).status == "stale")
    assert "jobs/sweep.py is gone" in Client(engram, session="s2", cwd=repo).start(cwd=str(repo))


@pytest.mark.one_database
def test_a_session_through_mcp_alone_is_verified_too(store, open_memory, make_repo, git):
    repo = make_repo(files={"jobs/sweep.py": "HOURS = 6"})
    memory = open_memory(folder=repo)
    saved = memory.remember("The nightly sweep is scheduled in jobs/sweep.py").memory
    git(repo, "rm", "jobs/sweep.py")
    git(repo, "commit", "--message", "Stop sweeping")
    with connections(str(store)) as connect:
        session = connect(cwd=repo, env={"ENGRAM_RESIDENT": "0"})
        session.call("recall", query="nightly sweep")
        eventually(lambda: memory.get(saved.id).status == "stale")
        assert "jobs/sweep.py is gone" in session.call("recall", query="nightly sweep")


@pytest.mark.one_database
def test_it_catches_up_on_due_jobs_when_it_starts(memory, remote):
    note = memory.remember("Deploys are frozen", until="2026-03-01").memory
    remote.list()
    eventually(lambda: "retired" in [each.action for each in memory.activity(note.id)])
