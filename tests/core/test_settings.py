import sys
from datetime import UTC, datetime

import pytest
from checks import refused

from engram import Engram, SettingsError

pytestmark = pytest.mark.one_database

NOTE = "The nightly export writes one file for each customer to the archive bucket"


def test_a_threshold_in_the_file_takes_effect(open_memory, write_settings):
    write_settings("[write]\ntitle_chars = 30\nimportance = 1")
    saved = open_memory().remember(NOTE, kind="fact").memory
    assert (len(saved.title) <= 30, saved.importance) == (True, 1)


def test_the_time_zone_can_be_set(open_memory, write_settings):
    write_settings('[user]\ntimezone = "America/New_York"')
    saved = open_memory().remember(NOTE, at="2026-07-01T08:00").memory
    assert saved.observed_at == datetime(2026, 7, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(open_memory, write_settings, encoding):
    write_settings("").write_bytes("[write]\r\nimportance = 0.1\r\n".encode(encoding))
    assert open_memory().remember(NOTE, kind="fact").memory.importance == 0.1


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[write", "line 1|end of document"),
        ("[writ]", "writ.*write"),
        ("write = 3", "table"),
        ("[write]\ntitel_chars = 30", "write.titel_chars.*title_chars"),
        ('[write]\ntitle_chars = "30"', "whole number"),
        ("[write]\nimportance = 1.5", "0 to 1"),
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
    (home / ".config/engram/settings.toml").write_text("[write]\nimportance = 0.1")
    with Engram() as memory:
        assert memory.remember(NOTE, kind="fact").memory.importance == 0.1
    assert (home / ".local/share/engram/engram.db").exists()
