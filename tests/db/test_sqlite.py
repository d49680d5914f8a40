"""The SQLite file: many writers, crashes, permissions, and disks and files that are not what they should be."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from engram import Engram, InvalidInput, StoreError, StoreUnavailable
from tests.support.checks import refused, texts

NOTE = "Backups run at night"
KEYWORDS_ONLY = '[encoder]\nmodel = "none"\n'
posix_only = pytest.mark.posix("POSIX permissions and limits")

WRITER = """
import sys
from engram import Engram
store, name, count = sys.argv[1:]
print("ready", flush=True)
sys.stdin.readline()
with Engram(store=store, project=None) as memory:
    for n in range(int(count)):
        print(memory.remember(f"Note {n} of writer {name}", key=f"{name}-{n}", kind="fact").memory.id, flush=True)
"""

# Root may write anywhere, so this gives that up, once it has loaded all of Python that it needs.
UNPRIVILEGED = """
import os, sys
from engram import Engram, EngramError
with Engram(project=None) as warm_up:
    warm_up.remember("Warm up"), warm_up.recall("warm"), warm_up.health()
os.environ["ENGRAM_HOME"] = os.path.dirname(sys.argv[1])
if os.geteuid() == 0:
    os.setgid(65534), os.setuid(65534)
try:
    with Engram(store=sys.argv[1], project=None) as memory:
        print(memory.recall("backups")[0].text)
        assert "read-only" in memory.health().write_fault
        memory.remember("This cannot be written")
except EngramError as error:
    print(error)
"""

FILLER = """
import resource, signal, sys
from engram import Engram, EngramError
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
with Engram(store=sys.argv[1], project=None) as memory:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, resource.RLIM_INFINITY))
    try:
        for n in range(1000):
            print(memory.remember(f"Note {n}. " + "Some padding. " * 500, key=f"n{n}").memory.id)
    except EngramError as error:
        print(error, file=sys.stderr)
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    print(memory.remember("There is room again").memory.id)
"""


@pytest.fixture(autouse=True)
def keywords_only(write_settings):
    write_settings(KEYWORDS_ONLY)


@pytest.fixture
def start_writers(store):
    """Starts processes that all open the store at the same moment, and print the id of each write."""
    with ExitStack() as running:

        def start(processes, writes):
            writers = []
            for name in range(processes):
                command = [sys.executable, "-c", WRITER, store, f"w{name}", str(writes)]
                writer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
                writers.append(running.enter_context(writer))
                running.callback(writer.kill)
            assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * processes
            for writer in writers:
                writer.stdin.close()
            return writers

        yield start


@pytest.fixture
def public_folder():
    """Unlike tmp_path, one that another user can reach."""
    with tempfile.TemporaryDirectory() as name:
        Path(name, "settings.toml").write_text(KEYWORDS_ONLY)
        Path(name, "settings.toml").chmod(0o644)
        Path(name).chmod(0o755)
        yield Path(name)


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


@pytest.mark.holds_store
@pytest.mark.long("postgres")
def test_ten_processes_open_a_missing_store_at_once(start_writers, open_memory):
    """Field case 1."""
    assert [writer.wait() for writer in start_writers(10, 1)] == [0] * 10
    assert len(open_memory().list()) == 10


@pytest.mark.long
def test_every_acknowledged_write_survives_a_killed_writer(start_writers, open_memory, store_file):
    """Field case 2."""
    victim, *others = writers = start_writers(12, 100)
    acknowledged = [victim.stdout.readline().strip() for _ in range(10)]
    victim.kill()
    acknowledged += [line for writer in writers for line in writer.stdout.read().split()]
    assert [writer.wait() for writer in others] == [0] * 11
    assert len(acknowledged) >= 1110
    assert set(acknowledged) <= {each.id for each in open_memory().list()}
    assert sql(store_file, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.one_database
def test_the_log_stays_short_and_no_checkpoint_can_overlap_a_commit(open_memory, store_file, monkeypatch):
    """Before 3.51.3, SQLite can lose transactions if one does."""
    connect, refusals, sizes = sqlite3.connect, [], []

    def try_to_write_meanwhile(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(store_file, timeout=0)) as other:
                try:
                    refusals.append(not other.execute("BEGIN IMMEDIATE"))
                except sqlite3.OperationalError:
                    refusals.append(True)

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(try_to_write_meanwhile)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    memory = open_memory(store=store_file)
    for number in range(250):
        before = store_file.stat().st_mtime_ns, len(refusals)
        memory.log(f"Turn {number}. " + "Some padding. " * 500, session="s")
        assert store_file.stat().st_mtime_ns == before[0] or len(refusals) > before[1], "SQLite did it by itself"
        sizes.append(Path(f"{store_file}-wal").stat().st_size)
    assert 2 < len(refusals) < 50
    assert all(refusals)
    assert max(sizes) < 2 * 2**20


def test_threads_share_one_engram(memory):
    def work(n):
        memory.remember(f"The winner is thread {n}", key="winner")
        memory.forget(memory.remember(f"Scratch{n}").memory.id)
        assert memory.recall("winner")
        return memory.remember(NOTE).action

    with ThreadPoolExecutor(8) as pool:
        actions = list(pool.map(work, range(24)))
    assert actions.count("created") == 1
    assert (len(memory.list()), len(memory.history("winner"))) == (2, 24)


@posix_only
def test_the_store_is_in_wal_mode_and_for_its_owner_alone(open_memory, tmp_path):
    path = tmp_path / "new é #?%20" / "engram.db"
    open_memory(store=path).remember(NOTE)
    modes = {each.name: each.stat().st_mode & 0o777 for each in path.parent.iterdir()}
    assert modes == {"engram.db": 0o600, "engram.db-wal": 0o600, "engram.db-shm": 0o600}
    assert path.parent.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("content", [b"x", b"# My notes\n" * 500, "another program's database"])
def test_a_file_that_is_not_a_store_is_left_untouched(open_memory, tmp_path, content):
    path = tmp_path / "precious"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        sql(path, "CREATE TABLE invoices (total)")
    before = path.read_bytes(), path.stat().st_mode
    with refused("not an Engram store.*choose another", StoreError):
        open_memory(store=path)
    assert (path.read_bytes(), path.stat().st_mode) == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_store_from_a_newer_version_is_left_untouched(open_memory, store_file):
    open_memory().close()
    sql(store_file, "PRAGMA user_version = 999")
    before = store_file.read_bytes()
    with refused("newer.*upgrade", StoreError):
        open_memory()
    assert store_file.read_bytes() == before


def test_a_store_that_a_newer_version_upgrades_meanwhile_takes_no_more_writes(memory, store_file):
    sql(store_file, "PRAGMA user_version = 999")
    with refused("newer.*upgrade", StoreError):
        memory.remember(NOTE)


def test_a_truncated_store_is_reported_as_damaged(open_memory, store_file):
    with open_memory() as memory:
        memory.remember(NOTE)
    os.truncate(store_file, 10_000)
    with refused("damaged.*doctor --fix", StoreError):
        open_memory().list()


@pytest.mark.parametrize("place", [".", "file/engram.db", "x" * 300])
def test_a_path_that_cannot_be_a_store_is_refused(open_memory, tmp_path, place):
    (tmp_path / "file").touch()
    with refused("cannot", StoreError):
        open_memory(store=tmp_path / place)


@pytest.mark.parametrize(
    "location", [":memory:", "ftp://localhost/x", "a\0b", "~no-such-user/x.db", "\ud800"], ids=ascii
)
def test_a_location_that_is_no_file_is_refused(open_memory, location):
    with refused("store"):
        open_memory(store=location)


@posix_only
@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_a_read_only_store_can_be_read_and_refuses_writes(python, public_folder, folder_mode):
    path = public_folder / "engram.db"
    with Engram(store=path, project=None) as memory:
        memory.remember(NOTE)
    path.chmod(0o444)
    public_folder.chmod(folder_mode)
    before = path.read_bytes()
    done = python("-c", UNPRIVILEGED, path)
    assert done.stderr == ""
    found, error = done.stdout.splitlines()
    assert found == NOTE
    assert "read-only" in error and "writable" in error
    assert path.read_bytes() == before


@posix_only
def test_a_store_cannot_be_made_on_a_read_only_disk(python, public_folder):
    public_folder.chmod(0o555)
    done = python("-c", UNPRIVILEGED, public_folder / "engram.db")
    (error,) = done.stdout.splitlines()
    assert "Cannot create" in error and "writable" in error


@posix_only
def test_a_full_disk_fails_the_write_loses_nothing_and_recovers(python, open_memory, store_file):
    done = python("-c", FILLER, store_file)
    (error,) = done.stderr.splitlines()
    assert "disk is full" in error
    assert len(done.stdout.split()) > 1
    assert [each.id for each in open_memory().list()] == done.stdout.split()
    assert sql(store_file, "PRAGMA integrity_check") == [("ok",)]


def test_a_locked_store_can_be_read_and_says_that_it_is_locked(open_memory, write_settings, store_file):
    write_settings(f"{KEYWORDS_ONLY}[store]\nbusy_seconds = 0.05")
    memory = open_memory()
    memory.remember(NOTE)
    with closing(sqlite3.connect(store_file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert texts(open_memory().recall("backups")) == [NOTE]
        with refused("locked.*try again", StoreUnavailable):
            memory.remember("The lock is gone")
    assert memory.remember("The lock is gone").action == "created"


@pytest.mark.posix("a way to delete an open file")
def test_a_write_to_a_store_that_was_deleted_meanwhile_is_not_called_a_success(memory, store_file):
    memory.remember(NOTE)
    for path in store_file.parent.glob("engram.db*"):
        path.unlink()
    with refused("deleted", StoreError):
        memory.remember("This would vanish")


def test_a_closed_engram_says_so(memory):
    memory.close()
    memory.close()
    with refused("closed", StoreError):
        memory.list()


def test_a_clock_without_a_zone_is_refused(open_memory, clock):
    with refused("time zone", InvalidInput):
        open_memory(clock=lambda: clock.now.replace(tzinfo=None)).remember(NOTE)
