"""The sandbox keeps its promises, since the real clients rely on it."""

import json
import os
import sys

import pytest
from filelock import FileLock, Timeout


def test_has_a_network_of_its_own_in_which_only_loopback_is_up(sandbox):
    look = """
import fcntl, os, socket, struct
SIOCGIFFLAGS, IFF_UP = 0x8913, 1
with socket.socket() as probe:
    for _, name in socket.if_nameindex():
        if struct.unpack("16xH22x", fcntl.ioctl(probe, SIOCGIFFLAGS, struct.pack("40s", name.encode())))[0] & IFF_UP:
            print(name)
print(os.stat("/proc/self/ns/net").st_ino)
"""
    *up, namespace = sandbox.run(sys.executable, "-c", look).split()
    assert up == ["lo"]
    assert int(namespace) != os.stat("/proc/self/ns/net").st_ino  # noqa: PTH116


@pytest.fixture
def credentials(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the developer's")
    monkeypatch.setenv("HTTPS_PROXY", "the developer's")


def test_has_a_scratch_home_and_none_of_the_developers_variables(credentials, sandbox, home):
    seen = json.loads(sandbox.run(sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"))
    assert seen["HOME"] == str(home)
    assert "the developer's" not in seen.values()


@pytest.mark.parametrize("place", ["{name}", "{folder}/{name}"])
def test_refuses_a_program_that_was_not_installed_for_the_tests(sandbox, tmp_path, place):
    with pytest.raises(PermissionError, match="not installed for the tests"):
        sandbox.command(place.format(folder=tmp_path, name="some-client"))


def test_closing_ends_a_process_that_detached_itself(sandbox, tmp_path):
    detach = """
import fcntl, os, sys, time
fcntl.flock(os.open(sys.argv[1], os.O_CREAT), fcntl.LOCK_EX)
if not os.fork():
    os.setsid()
    time.sleep(600)
"""
    lock = FileLock(tmp_path / "held", timeout=0)
    sandbox.run(sys.executable, "-c", detach, lock.lock_file)
    with pytest.raises(Timeout):
        lock.acquire()
    sandbox.close()
    with lock:
        assert lock.is_locked
