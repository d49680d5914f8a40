"""Run the demo or the tests, after setting up .venv if it is missing or out of date.

python3 scripts/dev.py demo
python3 scripts/dev.py test [PYTEST ARGUMENTS]
python3 scripts/dev.py lint
python3 scripts/dev.py pin     record the installed versions in constraints.txt
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = ROOT / "constraints.txt"
OLDEST_PYTHON = (3, 11)


def run(*command, remedy=None):
    if status := subprocess.run([str(part) for part in command], cwd=ROOT).returncode:
        sys.exit(remedy or status)


def module(*arguments, remedy=None):
    run(PYTHON, "-m", *arguments, remedy=remedy)


def install(target):
    """Install the checkout, unless that was done with the same requirements in the same place."""
    if not (PYTHON.exists() and any(PYTHON.parent.glob("pip*"))):
        remedy = "Cannot make .venv. On Debian or Ubuntu, install the package python3-venv."
        run(sys.executable, "-m", "venv", VENV, remedy=remedy)
    inputs = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes() + os.fsencode(ROOT) + target.encode()
    stamp = VENV / f"installed-{hashlib.sha256(inputs).hexdigest()[:16]}"
    if stamp.exists():
        return
    print("Installing into .venv ...", file=sys.stderr, flush=True)
    remedy = "The installation failed. Check the network, or delete .venv and try again."
    options = ("--quiet", "--no-compile", "--constraint", CONSTRAINTS.name)  # most modules are never imported
    module("pip", "install", *options, "--editable", target, remedy=remedy)
    for old in VENV.glob("installed-*"):
        old.unlink()
    stamp.touch()


def demo(arguments):
    install(".[dev]" if any(PYTHON.parent.glob("pytest*")) else ".")
    module("engram", "demo", *arguments)


def test(arguments):
    install(".[dev]")
    module("pytest", *(arguments or ["--numprocesses", min(os.cpu_count() or 1, 4)]))


def lint(_):
    install(".[dev]")
    module("ruff", "check", ".")
    module("ruff", "format", "--check", ".")
    module("mypy")


def pin(_):
    listed = subprocess.check_output([PYTHON, "-m", "pip", "list", "--format=freeze", "--exclude-editable"], text=True)
    pins = [line for line in listed.splitlines() if line.partition("==")[0] not in ("pip", "setuptools")]
    # A newer Python may have no wheels of these versions, so there pip chooses within pyproject.toml's bounds.
    lines = [f'{line}; python_version == "{sys.version_info[0]}.{sys.version_info[1]}"' for line in pins]
    header = "# The versions that CI tests. Written by `python3 scripts/dev.py pin`."
    CONSTRAINTS.write_text("\n".join([header, *lines, ""]), "utf-8")


def main(arguments):
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"Engram needs Python 3.11 or later, and this is {sys.version.split()[0]}. Run this with a newer one.")
    commands = {command.__name__: command for command in (demo, test, lint, pin)}
    if not arguments or arguments[0] not in commands:
        sys.exit(__doc__)
    commands[arguments[0]](arguments[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
