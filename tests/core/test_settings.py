import sys
from datetime import UTC, datetime

import pytest

from engram import Engram, SettingsError
from tests.support.checks import refused

pytestmark = pytest.mark.one_database

NOTE = "The nightly export writes one file for each customer to the archive bucket"


def test_unknown_settings_are_all_named_at_once(open_memory, write_settings):
    write_settings("colour = 1\n[hooks]\nvolume = 3\nreminders = 1\n[weights]\nlate = 0.5")
    with refused("Delete their lines.*: colour, hooks.volume, weights.late", SettingsError):
        open_memory()


def test_a_table_that_sets_nothing_is_no_fault(open_memory, write_settings):
    write_settings("[weights]\n# late = 0.5\n[hooks]\nreminders = 1")
    assert open_memory().settings.hooks.reminders == 1


def test_the_time_zone_can_be_set(open_memory, write_settings):
    write_settings('[user]\ntimezone = "America/New_York"')
    saved = open_memory().remember(NOTE, at="2026-07-01T08:00").memory
    assert saved.observed_at == datetime(2026, 7, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(open_memory, write_settings, encoding):
    write_settings("").write_bytes("[backup]\r\nkeep = 9\r\n".encode(encoding))
    assert open_memory().settings.backup.keep == 9


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[write", "line 1|end of document"),
        ("[bakup]\nkeep = 9", "bakup.keep.*backup.keep"),
        ("write = 3", "table"),
        ("[hooks]\nnever_logs = []", "hooks.never_logs.*hooks.never_log"),
        ('[backup]\nkeep = "9"', "whole number"),
        ("[hooks]\nreminders = 9", "0 to 8"),
        ("[store]\nbusy_seconds = nan", "busy_seconds"),
        ('[encoder]\npooling = "max"', "mean"),
    ],
)
def test_a_bad_setting_is_named_with_its_file(open_memory, write_settings, toml, cause):
    write_settings(toml)
    with refused(f"settings.toml.*({cause})", SettingsError):
        open_memory()


def test_an_unknown_time_zone_is_named(open_memory, write_settings):
    write_settings('[user]\ntimezone = "Mars/Olympus"')
    with refused("Mars/Olympus"):
        open_memory().remember(NOTE, at="2026-07-01")


def test_the_store_is_the_argument_else_the_variable_else_the_setting_else_the_default(
    write_settings, monkeypatch, tmp_path, store_file
):
    Engram().close()
    assert store_file.exists()
    write_settings(f"[store]\nlocation = '{tmp_path / '1-setting'}'")
    Engram().close()
    monkeypatch.setenv("ENGRAM_STORE", str(tmp_path / "2-variable"))
    Engram().close()
    Engram(store=tmp_path / "3-argument").close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1-setting", "2-variable", "3-argument"]


@pytest.mark.skipif(sys.platform != "linux", reason="XDG folders are Linux's")
def test_without_engram_home_the_platforms_folders_are_used(monkeypatch, home):
    monkeypatch.delenv("ENGRAM_HOME")
    (home / ".config/engram").mkdir(parents=True)
    (home / ".config/engram/settings.toml").write_text("[backup]\nkeep = 9")
    with Engram() as memory:
        assert memory.settings.backup.keep == 9
    assert (home / ".local/share/engram/engram.db").exists()
