"""What Windows does differently. These pass everywhere, and scripts/try_windows.py runs them where they can fail."""

import json
import os
import socket
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from engram.core import plain_files
from engram.core.checkouts import aliases_at
from engram.core.folder import Folder
from engram.db.sqlite import uri_of
from engram.language import tool_calls
from engram.remote.resident_link import WELCOME, Absent, Link, receive, send


def call_of(name, **given):
    return tool_calls.read_call({"tool_name": name, "tool_input": given})


def test_a_file_is_named_as_git_names_it(make_repo):
    top = make_repo(files={"db/migrations/1.sql": ""})
    # VS Code writes the drive's letter in lower case.
    call = call_of("Edit", file_path=top.drive.lower() + str(top / "db/migrations/1.sql").removeprefix(top.drive))
    assert tool_calls.reached(call, str(top / "db")) == ("", ["db/migrations/1.sql"])
    assert tool_calls.summary(call, str(top)) == "Edit: db/migrations/1.sql"


def test_a_command_that_names_a_folder_with_a_space_is_not_logged(home):
    file = home / "My clients" / "deal.txt"
    named = [file, Path("$HOME", "My clients", "deal.txt")]
    if os.name == "nt":
        named += [f"/{file.as_posix().replace(':', '')}", r"$env:USERPROFILE\My clients\deal.txt"]
    for each in named:
        assert tool_calls.is_never_logged(call_of("Bash", command=f'cat "{each}"'), str(Path.cwd()), ["~/My clients"])
    assert not tool_calls.is_never_logged(call_of("Bash", command=f'cat "{file}"'), str(Path.cwd()), ["~/My clients 2"])


def test_a_remote_is_read_past_crlf_and_a_legacy_code_page(make_repo):
    config = '[user]\r\n\tname = Zoë\r\n[remote "origin"]\r\n\turl = https://example.invalid/pots/kiln.git\r\n'
    ((top := make_repo()) / ".git" / "config").write_bytes(config.encode("cp1252"))
    assert "remote:example.invalid/pots/kiln" in aliases_at(top)


def test_a_program_in_the_working_folder_is_not_taken_for_an_installed_one(monkeypatch):
    for name in ("git", "git.exe", "git.cmd"):
        Path(name).touch(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([".", "", str(Path(sys.executable).parent)]))
    assert plain_files.program("git") is None
    assert Path(plain_files.program("python")).samefile(sys.executable)


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda path: plain_files.write_private(str(path), b"new"), [b"new"]),
        (lambda path: plain_files.remove(str(path)), []),
        (lambda path: Folder(path.parent).write(path.name, "new"), [b"new"]),
        (lambda path: Folder(path.parent).remove(path.name), []),
    ],
)
def test_a_change_waits_for_a_reader(tmp_path, change, left):
    (path := tmp_path / "note.md").write_bytes(b"old")
    with path.open("rb") as reader:
        threading.Timer(0.02, reader.close).start()
        change(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == left


def test_whoever_takes_the_port_of_a_dead_resident_gets_no_request(store_file):
    link = Link(str(store_file))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        card = {"address": listener.getsockname(), "key": "key", "welcome": "known to the owner alone"}
        plain_files.write_private(link.card, json.dumps(card).encode())
        asking = pool.submit(link.ask, "hook", b"A private prompt", 60, 60)
        with listener.accept()[0] as connection:
            receive(connection)
            send(connection, WELCOME.encode())
            assert connection.recv(100) == b""
        assert isinstance(asking.exception(), Absent)


def test_sqlite_opens_any_name(tmp_path):
    path = tmp_path / "Zoë's 100% #1.db"
    # Two slashes start the name of a share. This one leads to the same disk.
    for name in (path, Path(f"//./{path}" if os.name == "nt" else f"/{path}")):
        with closing(sqlite3.connect(uri_of(name), uri=True)) as db:
            db.execute("CREATE TABLE t (x)")
        path.unlink()
