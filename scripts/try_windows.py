"""Run the tests on Windows' own Python and wheels, under Wine. It needs wine, wine64, binutils and micromamba.

.venv/bin/python scripts/try_windows.py [PYTEST ARGUMENTS]

Python and every test's home are in a folder with a space and accents, and the code page is 1252.
"""

import hashlib
import os
import select
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON_VERSION = "3.11"  # the one that constraints.txt pins
FOLDER = ROOT / ".tools" / f"windows-{PYTHON_VERSION}"
USER = "Zoë Müller"
PYTHON = rf"C:\{USER}\Python\python.exe"
REGISTRY = [
    (r"HKCU\Environment", "TEMP", rf"C:\{USER}"),
    # ONNX Runtime looks for graphics cards, and complains where there is no screen.
    (r"HKCU\Software\Wine\Direct3D", "renderer", "no3d"),
    (r"HKCU\Software\Wine\Drivers", "Graphics", "null"),
]
EXTRAS = ("anthropic", "langgraph", "postgres")
TEST_TOOLS = ("pytest", "pytest-xdist", "hypothesis", "onnx", "pip", "hatchling", "editables")
# What touches files, processes and paths. Give `tests` to run everything.
TESTS = [
    *("tests/test_windows.py", "tests/hooks", "tests/resident", "tests/mcp/test_process.py", "tests/setup"),
    *("tests/clients", "tests/cli", "tests/doctor", "tests/db", "tests/features/test_projects.py"),
    *(f"tests/features/{name}" for name in ("backup", "exporting", "forgetting", "importing", "rules", "sync")),
    "tests/features/test_skills.py",
]


def run(*command, **options):
    subprocess.run(list(map(str, command)), cwd=ROOT, check=True, **options)


@contextmanager
def new_windows():
    """Gives a function that runs a program there and returns its exit code. Nothing outlasts the block."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with tempfile.TemporaryDirectory(prefix="engram-wine-") as scratch:
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": scratch,
            "LANG": "C.UTF-8",
            "HF_HOME": f"Z:{Path(os.environ.get('HF_HOME') or cache / 'huggingface').resolve()}",
            "HF_HUB_OFFLINE": "1",
            "WINEPREFIX": f"{scratch}/prefix",
            "WINEDEBUG": "-all",
            # NumPy crashes on Wine's own C runtime. The rest would ask for downloads, or write menus.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe=",
        }

        def wine(*command):
            # Through pipes, since Python finds the handle that Wine makes of a file invalid.
            streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            with subprocess.Popen(["wine", *command], cwd=ROOT, env=variables, **streams) as process:
                process.stdin.close()
                # Not to the pipe's end, which a process that a failed test left behind would put off for ever.
                while True:
                    has_ended = process.poll() is not None
                    if select.select([process.stdout], [], [], 1)[0] and (shown := process.stdout.read1()):
                        os.write(sys.stdout.fileno(), shown)
                    elif has_ended:
                        break
            return process.returncode

        try:
            quietly = {"env": variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            run("wine", "winecfg", "-v", "win10", **quietly)
            for key, name, value in REGISTRY:
                run("wine", "reg", "add", key, "/v", name, "/d", value, "/f", **quietly)
            user = Path(scratch, "prefix", "drive_c", USER)
            user.mkdir()
            (user / "Python").symlink_to(FOLDER)
            yield wine
        finally:
            subprocess.run(["wineserver", "--kill"], env=variables)
            subprocess.run(["wineserver", "--wait"], env=variables)


def install(wine):
    """Unless that was done with the same requirements in the same place."""
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = FOLDER / f"installed-{hashlib.sha256(inputs + os.fsencode(ROOT)).hexdigest()[:16]}"
    if stamp.exists():
        return
    print("Installing Python for Windows into .tools ...", file=sys.stderr, flush=True)
    shutil.rmtree(FOLDER, ignore_errors=True)
    conda = ("--channel", "conda-forge", "--platform", "win-64", "--prefix", FOLDER, f"python={PYTHON_VERSION}")
    run("micromamba", "create", "--yes", "--quiet", *conda, env=os.environ | {"CONDA_OVERRIDE_WIN": "10"})
    shutil.rmtree(FOLDER / "lib", ignore_errors=True)  # laid out for Linux, and Windows cannot tell it from Lib
    run(
        *(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable),
        *("--python-platform", "windows", "--python-version", PYTHON_VERSION, "--only-binary", ":all:"),
        *("--target", FOLDER / "Lib" / "site-packages", "--constraints", "constraints.txt"),
        *("--requirements", "pyproject.toml", *(f"--extra={name}" for name in EXTRAS), *TEST_TOOLS),
    )
    # Wheels built by Rust ask this library for random bytes, and Wine 8 lacks it. It only forwards the call.
    (FOLDER / "random.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    run("ld", "-m", "i386pep", "--shared", "--entry=0", "-o", FOLDER / "bcryptprimitives.dll", FOLDER / "random.def")
    # By Windows' pip, which makes engram.exe.
    options = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-warn-script-location")
    if wine(PYTHON, "-m", "pip", "install", *options, "--editable", "."):
        sys.exit("Engram could not be installed under Wine. See pip's message above.")
    stamp.touch()


def main(arguments):
    if missing := [name for name in ("wine", "wineserver", "ld", "micromamba") if not shutil.which(name)]:
        sys.exit(f"Put {' and '.join(missing)} on PATH. On Debian, run: sudo apt-get install wine wine64 binutils")
    with new_windows() as wine:
        install(wine)
        # Caches of its own, since pytest's hold paths.
        caches = ("-X", f"pycache_prefix=Z:{FOLDER}/compiled", "-m", "pytest", "-o", f"cache_dir=Z:{FOLDER}/pytest")
        return wine(PYTHON, *caches, *(arguments or [*TESTS, "-k", "not postgres"]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
