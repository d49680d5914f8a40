"""Run the tests that lean on dependencies with the lowest and the newest versions that pyproject.toml allows.

.venv/bin/python scripts/try_versions.py [TRIAL ...] [-- PYTEST ARGUMENTS]     other Pythons need micromamba
"""

import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
UV = (sys.executable, "-m", "uv")
TEST_TOOLS = ("pytest", "pytest-xdist", "hypothesis", "onnx")
TESTS = [
    *("tests/adapters", "tests/cli/test_commands.py", "tests/cli/test_help.py", "tests/llm/test_llm.py"),
    *("tests/features/exporting/test_layouts.py", "tests/features/importing/test_readers.py"),
    *("tests/language/test_encoder.py", "tests/language/test_source.py", "tests/mcp/test_tools.py"),
    *("tests/search/test_recall.py", "tests/server/test_access.py", "tests/setup/test_setup.py"),
    "tests/web/test_web.py",
]
# On SQLite alone, but for one file that tries the driver of PostgreSQL.
SELECTION = [*TESTS, "-k", "not (postgres or http) or test_langgraph"]
# The reference is written with the pinned click, and older ones word a usage line differently.
SELECTION += ["--deselect", "tests/cli/test_help.py::test_the_reference_is_current"]


class Trial(NamedTuple):
    python: str
    resolution: str


# ONNX Runtime has no wheels for a later Python.
TRIALS = {"lowest": Trial("3.11", "lowest-direct"), "newest": Trial("3.14", "highest")}


def run(*command, **options):
    return subprocess.run(list(map(str, command)), cwd=ROOT, check=True, **options)


def python_of(version, scratch):
    if version == f"{sys.version_info.major}.{sys.version_info.minor}":
        return sys.executable
    run("micromamba", "create", "-qy", "--channel", "conda-forge", "--prefix", scratch / "python", f"python={version}")
    return scratch / "python" / "bin" / "python"


def install(trial, scratch):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [each for name, needs in project["optional-dependencies"].items() if name != "dev" for each in needs]
    wanted = project["dependencies"] + extras
    run(*UV, "venv", "--quiet", "--python", python_of(trial.python, scratch), scratch / "venv")
    python = scratch / "venv" / "bin" / "python"
    adding = (*UV, "pip", "install", "--quiet", "--python", python)
    run(*adding, "--only-binary", ":all:", "--resolution", trial.resolution, *wanted)
    chosen = run(*UV, "pip", "freeze", "--quiet", "--python", python, capture_output=True, text=True).stdout
    print(*chosen.split(), flush=True)
    run(*adding, "--only-binary", ":all:", "--constraints", "-", *TEST_TOOLS, input=chosen, text=True)
    run(*adding, "--no-deps", "--editable", ROOT)
    return python


def passes(trial, selection):
    with TemporaryDirectory() as scratch:
        python = install(trial, Path(scratch))
        return subprocess.run([python, "-m", "pytest", "-q", *selection], cwd=ROOT).returncode == 0


def main(arguments):
    split = arguments.index("--") if "--" in arguments else len(arguments)
    names, selection = arguments[:split] or TRIALS, arguments[split + 1 :] or ["--numprocesses", "2", *SELECTION]
    if not set(names) <= TRIALS.keys():
        sys.exit(f"{__doc__}\nTrials: {', '.join(TRIALS)}")
    if failed := [name for name in names if not passes(TRIALS[name], selection)]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
