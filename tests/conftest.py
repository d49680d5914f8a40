"""Isolation for every test, and the fixtures that they share."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from pathlib import Path

import hypothesis
import pytest

import engram as package
from tests.support import isolation
from tests.support.forks import engram_command

_PLUGINS = ("mock_hub", "platforms", "postgres", "scripted_claude", "servers")
pytest_plugins = [f"tests.support.{name}" for name in _PLUGINS]

# At import time, so that collecting a test module is as isolated as running it.
BREACHES = isolation.isolate()
HAS_MODEL = isolation.fetch_model()
HAS_MULTILINGUAL_MODEL = isolation.IS_FULL and isolation.fetch_model("multilingual")
isolation.close_the_doors()
# The same examples every time, so that a change is judged alone. The full run looks for new ones.
hypothesis.settings.register_profile("engram", derandomize=not isolation.IS_FULL, deadline=None)
hypothesis.settings.load_profile("engram")


def _without_skips(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report


def pytest_configure():
    # A run in a shell's background ignores Ctrl-C, and so would the commands that the tests interrupt.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _store_of(test):
    return test.callspec.params.get("store") if hasattr(test, "callspec") else None


def _is_long(test):
    return any(not marker.args or _store_of(test) in marker.args for marker in test.iter_markers("long"))


def _quick(tests):
    """SQLite gets every case. PostgreSQL gets the first of each test, and the server the first of each file.

    Of the browser's tests, PostgreSQL gets the first of each file.
    """
    begun = set()
    for test in tests:
        group = {"postgres": test.function, "http": test.module}.get(_store_of(test), test)
        if "new_tab" in test.fixturenames and _store_of(test) == "postgres":
            group = test.module, "browser"
        if not _is_long(test) and group not in begun:
            begun.add(group)
            yield test


@pytest.hookimpl(tryfirst=True)  # before any shuffle, which must not change what is chosen
def pytest_collection_modifyitems(config, items):
    if not isolation.IS_FULL:
        quick = dict.fromkeys(_quick(items))
        config.hook.pytest_deselected(items=[test for test in items if test not in quick])
        items[:] = quick


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through every test and imported module


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _without_skips((yield))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """This test's own HOME, with ENGRAM_HOME in it. The working folder is another empty one."""
    # The factory's own numbering reads the whole folder each time, which adds up over thousands of tests.
    base = tmp_path_factory.getbasetemp()
    folder, work = (Path(tempfile.mkdtemp(prefix=name, dir=base)) for name in ("home", "work"))
    for name, value in isolation.home_variables(folder).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(work)
    yield folder
    if breaches := BREACHES.read_text("utf-8"):
        BREACHES.write_text("")
        pytest.fail(f"The test broke isolation:\n{breaches}", pytrace=False)


@pytest.fixture
def engram_home(home):
    return Path(isolation.home_variables(home)["ENGRAM_HOME"])


@pytest.fixture(scope="session")
def model():
    """For a test that keywords alone cannot pass."""
    if not HAS_MODEL:
        pytest.skip("the model is not cached and cannot be downloaded")


@pytest.fixture
def multilingual(write_settings):
    """Switches to that encoder when it is called. For a test that is marked `long`."""
    if not HAS_MULTILINGUAL_MODEL:
        pytest.skip("the multilingual model is not cached and cannot be downloaded")
    return lambda: write_settings('encoder.model = "multilingual"')


@pytest.fixture(scope="session")
def shared_dir():
    folder = Path(os.environ.get("ENGRAM_TEST_SHARED") or Path(__file__).parents[2] / "shared")
    if not (folder / "data").is_dir():
        pytest.skip("the evaluation data is not beside the checkout")
    return folder


class Clock:
    """Time that moves only when the test says so."""

    def __init__(self, now):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


@pytest.fixture
def clock():
    """Starts on a Wednesday at noon, UTC."""
    return Clock(datetime(2026, 3, 18, 12, tzinfo=UTC))


@pytest.fixture
def store_file(engram_home):
    """The default SQLite file, not yet created, for tests that are about the file itself."""
    return engram_home / "engram.db"


def _ways_to_the_page(test):
    """The quick run has each browser test through `engram ui` on SQLite, and through `engram serve` on PostgreSQL."""
    ways = [
        way for way, marker in (("ui", "by_token"), ("serve", "holds_store")) if not test.get_closest_marker(marker)
    ]
    stores = ["sqlite"] if test.get_closest_marker("one_database") else ["sqlite", "postgres"]
    quick = {(ways[0], "sqlite"), (ways[-1], "postgres")}
    return [pytest.param(*each, marks=() if each in quick else pytest.mark.long) for each in product(ways, stores)]


def pytest_generate_tests(metafunc):
    """A test of the store runs on each database, unless it takes one by name or is marked `one_database`.

    A test of the library also runs through a server, unless it is marked `holds_store`.
    """
    names = set(metafunc.fixturenames)
    is_chosen = names & {"store_file", "postgres_server", "own_postgres"}
    if names >= {"way", "new_tab"}:
        metafunc.parametrize(("way", "store"), _ways_to_the_page(metafunc.definition), indirect=True)
    elif "store" in names and not is_chosen and not metafunc.definition.get_closest_marker("one_database"):
        is_library = "open_memory" in names and not names & {"python", "engram", "connect", "start_server"}
        http = ["http"] if is_library and not metafunc.definition.get_closest_marker("holds_store") else []
        metafunc.parametrize("store", ["sqlite", "postgres", *http], indirect=True)


@pytest.fixture
def store(request, engram_home):
    """The location of the store. A test that takes this may not assume that it is a file."""
    if getattr(request, "param", "sqlite") == "postgres":
        return request.getfixturevalue("postgres_emptied")
    if getattr(request, "param", "sqlite") == "http":
        return request.getfixturevalue("switchboard").url
    return str(engram_home / "engram.db")


@pytest.fixture
def open_memory(request, store, clock, engram_home):
    """Opens an Engram on the test's store and clock, and closes it afterwards. Giving `folder` detects its project."""
    with ExitStack() as opened:

        def open_memory(agent_id=None, **options):
            defaults = {"store": store, "clock": clock} | ({} if "folder" in options else {"project": None})
            if store.startswith("http://") and "store" not in options:
                token = request.getfixturevalue("switchboard").token_to(str(engram_home / "engram.db"), agent_id)
                defaults["token"] = opened.enter_context(token)
            return opened.enter_context(package.Engram(agent_id, **defaults | options))

        yield open_memory


@pytest.fixture
def memory(open_memory):
    return open_memory()


def _run(program, store, *arguments, input=None, cwd=None, env=None):
    """`program` gives the first words, from the variables. In `env`, None unsets a variable."""
    given = {**os.environ, "ENGRAM_STORE": store, **(env or {})}
    variables = {name: str(value) for name, value in given.items() if value is not None}
    return subprocess.run(
        [*program(variables), *map(str, arguments)],
        input=input or "",
        cwd=cwd,
        env=variables,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=300,
    )


@pytest.fixture
def python(store):
    """Runs Python with these arguments on the test's store."""
    return partial(_run, lambda _: [sys.executable], store)


@pytest.fixture
def engram(store):
    """Runs the real command on the test's store, and returns the finished process."""
    return partial(_run, engram_command, store)


@pytest.fixture
def write_settings(engram_home):
    """Writes the settings file, which an Engram reads when it is opened."""

    def write(toml):
        engram_home.mkdir(mode=0o700, exist_ok=True)
        (engram_home / "settings.toml").write_text(toml, "utf-8")
        return engram_home / "settings.toml"

    return write


@pytest.fixture
def git():
    def run(folder, *arguments):
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        command = ["git", *identity, *map(str, arguments)]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, encoding="utf-8").stdout.strip()

    return run


def _without_commits(folder, remote):
    """What `git init` writes. It is enough to tell a project by, so most tests can run where there is no git."""
    for name in ("objects", "refs"):
        (folder / ".git" / name).mkdir(parents=True)
    config = f'[remote "origin"]\n\turl = {Path(remote).as_posix() if isinstance(remote, Path) else remote}\n'
    for name, text in {"HEAD": "ref: refs/heads/main\n", "description": "", "config": config * bool(remote)}.items():
        (folder / ".git" / name).write_text(text, "utf-8")
    return folder


@pytest.fixture
def make_repo(tmp_path, git):
    """Makes a git repository under tmp_path, with a first commit of its own that holds `files`."""

    def make(name="kiln", *, remote=None, files=None, commit=True):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        for path, text in (files or {}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "utf-8")
        if not shutil.which("git"):
            return _without_commits(folder, remote)
        git(folder, "init", "--initial-branch=main")
        if commit:
            git(folder, "add", ".")
            git(folder, "commit", "--allow-empty", "--message", f"Start {name}")
        if remote:
            git(folder, "remote", "add", "origin", remote)
        return folder

    return make
