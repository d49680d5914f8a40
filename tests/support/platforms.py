"""Skips what cannot exist on Windows, or under Wine, and says why."""

import ctypes
import os
import sys

import pytest

IS_WINDOWS = os.name == "nt"
IS_WINE = IS_WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
VS_CODE = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}.get(
    sys.platform, ".config"
) + "/Code/User"


def pytest_configure(config):
    config.addinivalue_line("markers", "posix(need): skipped on Windows, which lacks that")
    config.addinivalue_line("markers", "wine_fault(evidence): skipped under Wine, which differs from Windows there")


def pytest_runtest_setup(item):
    if IS_WINDOWS and (marker := item.get_closest_marker("posix")):
        pytest.skip(f"Windows lacks {marker.args[0]}")
    if IS_WINE and (marker := item.get_closest_marker("wine_fault")):
        pytest.skip(f"under Wine, {marker.args[0]}")


@pytest.fixture(autouse=IS_WINDOWS)
def _skip_at_what_is_absent(tmp_path, monkeypatch):
    """So that a test which makes one of these needs no marker. `tmp_path` makes a link, so it comes first."""
    absent = {"openpty": "Windows lacks POSIX terminals", "mkfifo": "Windows lacks pipes in folders"}
    if IS_WINE:
        absent["symlink"] = "under Wine, CreateSymbolicLink reports success and makes nothing"
    for name, reason in absent.items():
        monkeypatch.setattr(os, name, lambda *_, reason=reason, **__: pytest.skip(reason), raising=False)
