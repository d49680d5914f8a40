"""The documented install needs no compiler on a Mac or on Windows. Only resolved: nothing is installed or run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.one_database, pytest.mark.long]

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
EXTRAS = ("anthropic", "langgraph", "postgres")
# As docs/install.md says: the platform, the version of macOS, and the Pythons and extras that it can have.
MACHINES = [
    ("aarch64-apple-darwin", "14.0", PYTHONS, EXTRAS),
    ("aarch64-apple-darwin", "13.0", PYTHONS[:-1], EXTRAS),
    ("x86_64-apple-darwin", "13.0", PYTHONS[:-1], EXTRAS),
    ("x86_64-pc-windows-msvc", "", PYTHONS, EXTRAS),
    ("aarch64-pc-windows-msvc", "", PYTHONS[1:], EXTRAS[:-1]),
]


def resolve(*arguments, macos="", given=""):
    """It has to reach the package index, so the guard is left out."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"UV_PYTHON": sys.executable} | ({"MACOSX_DEPLOYMENT_TARGET": macos} if macos else {})
    command = ["uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", *arguments]
    return subprocess.run(command, input=given, env=variables, capture_output=True, text=True, timeout=900)


def test_what_an_installer_chooses_is_all_wheels():
    """One test, since the machines share what is fetched."""
    if resolve("--no-deps", "-", given="hatchling").returncode:
        pytest.skip("the package index cannot be reached")
    project = Path(__file__).parents[1] / "pyproject.toml"
    for platform, macos, pythons, extras in MACHINES:
        for python in pythons:
            target = ("--python-platform", platform, "--python-version", python)
            chosen = resolve(project, *target, *(f"--extra={each}" for each in extras), macos=macos)
            assert "onnxruntime==" in chosen.stdout, f"{target}: {chosen.stderr}"
            as_wheels = resolve("-", *target, "--only-binary=:all:", "--offline", macos=macos, given=chosen.stdout)
            assert as_wheels.returncode == 0, f"{target}: {as_wheels.stderr}"
