"""Skips what cannot exist on Windows, or under Wine, and says why."""

import ctypes
import os
import shutil
import sys

import pytest

IS_WINDOWS = os.name == "nt"
IS_WINE = IS_WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
VS_CODE = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}.get(
    sys.platform, ".config"
) + "/Code/User"


def pytest_configure(config):
    config.addinivalue_line("markers", "posix(need): skipped on Windows, which lacks that")
    config.addinivalue_line("markers", "runs_git: Engram itself runs git, which need not be installed")
    config.addinivalue_line("markers", "wine_fault(evidence): skipped under Wine, which differs from Windows there")


def pytest_runtest_setup(item):
    if IS_WINDOWS and (marker := item.get_closest_marker("posix")):
        pytest.skip(f"Windows lacks {marker.args[0]}")
    if item.get_closest_marker("runs_git") and not shutil.which("git"):
        pytest.skip("git is not installed")
    if IS_WINE and (marker := item.get_closest_marker("wine_fault")):
        pytest.skip(f"under Wine, {marker.args[0]}")


def _no_link(target, link, *_):
    if not str(link).endswith("current"):  # pytest's own, to its latest folder
        pytest.skip("under Wine, CreateSymbolicLink reports success and makes nothing")


@pytest.fixture(autouse=IS_WINDOWS)
def _skip_at_what_is_absent(monkeypatch):
    """So that a test which makes one of these needs no marker."""
    monkeypatch.setattr(os, "openpty", lambda: pytest.skip("Windows lacks POSIX terminals"), raising=False)
    monkeypatch.setattr(os, "mkfifo", lambda _: pytest.skip("Windows lacks pipes in folders"), raising=False)
    if IS_WINE:
        monkeypatch.setattr(os, "symlink", _no_link)
