"""Engram as a user installs it: outside the checkout, by pipx or uv, from a wheel or a git address.

`ENGRAM_TEST_FULL=1 pytest tests/test_install.py -rP` tries each way with the newest dependencies, and prints sizes.
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tarfile
import zipfile
from contextlib import contextmanager
from importlib.util import cache_from_source
from pathlib import Path

import httpx2
import pytest

import engram
from tests.support.hook_client import Client
from tests.support.isolation import IS_FULL

pytestmark = pytest.mark.one_database

ROOT = Path(__file__).parents[1]
WAYS = [("uv", "wheel"), ("uv", "git"), ("pipx", "wheel"), ("pipx", "git")][: None if IS_FULL else 1]
MOST_BYTES = 350_000_000
BYTECODE_TO_SOURCE = 1.2  # 1.09 over the 6,400 modules that were measured
NOTE = "The physician prescribed antibiotics"
MCP_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run_installer(*command, **options):
    """It has to reach the package index, so the guard is left out."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"UV_PYTHON": sys.executable, "PIPX_DEFAULT_BACKEND": "pip"}
    variables["PATH"] += os.pathsep + os.defpath  # git's scripts need the usual tools
    if not IS_FULL:
        variables["UV_CONSTRAINT"] = (ROOT / "constraints.txt").as_uri()
    return run(*command, env=variables, **options)


def wheel_of(source):
    run_installer("uv", "build", "--wheel", "--out-dir", source.parent / "wheels", source)
    return max((source.parent / "wheels").glob("*.whl"), key=os.path.getmtime)


@pytest.fixture
def source(tmp_path):
    """The sdist, unpacked."""
    try:
        run_installer("uv", "pip", "compile", "--no-deps", "-", input="hatchling")
    except AssertionError:
        pytest.skip("the package index cannot be reached")
    run_installer("uv", "build", "--sdist", "--out-dir", tmp_path, ROOT)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        sdist.extractall(tmp_path, filter="data")
    return tmp_path / f"engram_agent-{engram.__version__}"


class Installed:
    """Its commands run with a PATH on which no other Engram is found."""

    def __init__(self, home):
        self.program = home / ".local" / "bin" / "engram"
        self.folder = self.program.resolve().parents[1]
        self.variables = os.environ | {"PATH": os.environ["PATH"].partition(os.pathsep)[2], "ENGRAM_RESIDENT": "1"}

    def __call__(self, *arguments, **options):
        return run(self.program, *arguments, env=self.variables, **options)

    @contextmanager
    def started(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with subprocess.Popen(command, env=self.variables, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()

    def size(self):
        """In whole blocks, as `du` counts."""
        return sum(path.lstat().st_blocks * 512 for path in self.folder.rglob("*"))

    def bytecode_to_come(self):
        """pip compiles every module and uv none. Counting those, the one way that is tried is as large as any."""
        sources = (path for path in self.folder.rglob("*.py") if not Path(cache_from_source(path)).exists())
        return sum(path.lstat().st_blocks * 512 for path in sources) * BYTECODE_TO_SOURCE


def check_the_wheel(wheel):
    package = ROOT / "src"
    files = [path for path in (package / "engram").rglob("*") if path.is_file() and path.suffix != ".pyc"]
    about = f"engram_agent-{engram.__version__}.dist-info"
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if not name.startswith(about)}
        assert packed == {path.relative_to(package).as_posix() for path in files}
        assert archive.read(f"{about}/licenses/LICENSE") == (ROOT / "LICENSE").read_bytes()
        assert "License-Expression: Apache-2.0" in archive.read(f"{about}/METADATA").decode()


def check_the_hooks(installed, home, session):
    settings = json.loads((home / ".claude" / "settings.json").read_bytes())
    command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    client = Client(lambda *_, input: run("sh", "-c", command, input=input, env=installed.variables), session=session)
    assert NOTE in client.start()


def check_the_mcp_server(installed, home):
    server = json.loads((home / ".claude.json").read_bytes())["mcpServers"]["engram"]
    recall = {"name": "recall", "arguments": {"query": "Which medicine did the doctor give?"}}
    with installed.started(server["command"], *server["args"]) as process:
        for message in (
            {"id": 1, "method": "initialize", "params": MCP_GREETING},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": recall},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            answer = process.stdout.readline() if "id" in message else ""
    assert NOTE in answer


def check_the_web_page(installed):
    with installed.started(installed.program, "ui", "--no-open") as process, httpx2.Client(timeout=120) as browser:
        link = httpx2.URL(process.stdout.readline().strip())
        browser.get(link)
        page = browser.get(link.join("/ui/"), follow_redirects=True)
        assert NOTE in page.text
        assets = re.findall(r'"(/ui/static/[^"]+)"', page.text)
        assert {browser.get(link.join(each)).status_code for each in assets} == {200}


def check_the_server(installed):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    patient = httpx2.Client(transport=httpx2.HTTPTransport(retries=9), timeout=120)
    with installed.started(installed.program, "serve", "--port", str(port)), patient:
        assert patient.get(f"http://127.0.0.1:{port}/healthz").status_code == 200


def error_for_postgres(installed):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        return installed("--store", f"postgresql://127.0.0.1:{closed.getsockname()[1]}/x", "stats", status=1).stderr


@pytest.mark.posix("sh, and a count of blocks")
@pytest.mark.parametrize(("installer", "origin"), WAYS)
def test_an_installation_is_small_works_and_survives_an_upgrade(installer, origin, source, home, git, model):
    def publish():
        if origin == "wheel":
            return wheel_of(source)
        for command in (["init"], ["add", "."], ["commit", "--message", "Release"]):
            git(source, *command)
        return f"git+{source.as_uri()}"

    def upgrade():
        versioned = source / "src" / "engram" / "__init__.py"
        versioned.write_text(versioned.read_text("utf-8").replace(engram.__version__, "99.0"), "utf-8")
        published = publish()
        can_follow = (installer, origin) == ("uv", "git")  # `pipx upgrade` leaves a local source as it is
        run_installer(*tool, *(("upgrade", "engram-agent") if can_follow else ("install", "--force", published)))

    tool = ["pipx"] if installer == "pipx" else ["uv", "tool"]
    run_installer(*tool, "install", published := publish())
    installed = Installed(home)
    if origin == "wheel":
        check_the_wheel(published)
    assert not [*installed.folder.glob("lib/*/site-packages/torch*")]
    fresh = installed.size()
    try:
        assert "5433" in installed("demo").stdout
        (home / "engram").mkdir(exist_ok=True)
        (home / "engram" / "settings.toml").write_text("hooks.deadline_seconds = 60")
        installed("remember", NOTE)
        installed("setup", "claude", "--yes")
        check_the_hooks(installed, home, "before")
        check_the_mcp_server(installed, home)
        check_the_web_page(installed)
        check_the_server(installed)
        print(f"{installer}, {origin}: {fresh / 1e6:.0f} MB, and {installed.size() / 1e6:.0f} MB after use")
        assert installed.size() + installed.bytecode_to_come() < MOST_BYTES

        remedy = shlex.split(error_for_postgres(installed).partition("Run: ")[2])
        assert remedy[: len(tool)] == tool
        if IS_FULL:
            run_installer(*remedy)
            assert "driver" not in error_for_postgres(installed)
            upgrade()
            assert "99.0" in installed("--version").stdout
            check_the_hooks(installed, home, "after")
        installed("doctor")
    finally:
        installed("stop")
