"""The suite's own guard. It is tried on stand-ins only: nothing here nears a real home or another host."""

import os
import shutil
from pathlib import Path

import pytest

from engram.clients import CLIENTS
from tests.support.guard.isolation_guard import AGENT_SETTINGS, BREACHES, REAL_HOME, is_agent_setting, is_local

pytestmark = pytest.mark.one_database


def test_a_test_has_a_home_of_its_own_and_finds_no_coding_client(home):
    assert Path.home() == home != Path(os.environ[REAL_HOME])
    assert not any(Path.cwd().iterdir())
    assert not any(shutil.which(client) for client in ("claude", "codex", "gemini"))


@pytest.mark.parametrize(
    ("name", "guarded"),
    [(".claude.json", True), (".claude.json.tmp", True), (".codex/config.toml", True), (".cache/model", False)],
)
def test_agent_settings_are_told_from_other_files(tmp_path, name, guarded):
    assert is_agent_setting(tmp_path / name, str(tmp_path)) is guarded


def test_only_loopback_is_local():
    assert all(map(is_local, ["localhost", "127.0.0.1", "::1"]))
    assert not any(map(is_local, ["example.invalid", "127.example.invalid"]))


def test_a_subprocess_is_refused_and_the_breach_recorded(python, tmp_path):
    settings, record = tmp_path / ".claude.json", tmp_path / "breaches"
    done = python("-c", f"open({str(settings)!r}, 'w')", env={REAL_HOME: tmp_path, BREACHES: record})
    assert "isolation forbids" in done.stderr
    assert ".claude.json" in record.read_text()
    assert not settings.exists()


def test_every_clients_folder_is_guarded():
    usual = {places[-1].removeprefix("~/") for places in CLIENTS.values()}
    assert usual <= set(AGENT_SETTINGS), "Add the new client's folder to tests/support/guard/isolation_guard.py"
