"""The environment that tests run in: scratch folders, and almost nothing of the developer's."""

import atexit
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tests.support.guard import isolation_guard

IS_FULL = bool(os.environ.get("ENGRAM_TEST_FULL"))
USUAL = {}
"""The environment before a test changes it."""
_KEPT = (
    *("CI", "ENGRAM_TEST_", "PYTEST_", "COVERAGE_", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "COMSPEC", "PATHEXT"),
    *("LD_LIBRARY_PATH", "OPENBLAS_", "WINE"),
    # What downloads need.
    *("HF_HUB_", "HF_ENDPOINT", "PIP_", "UV_DEFAULT_INDEX", "UV_INDEX", "NPM_CONFIG_"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("SSL_CERT_", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
_TOOLS = ("git", "sh", "bash", "env", "cat", "uname")
_FETCH_MODEL = """
import sys
from engram.core.settings import EncoderSettings
from engram.language.source import download_model, find_model
settings = EncoderSettings(*sys.argv[1:])
find_model(settings) or download_model(settings)
"""


def home_variables(home):
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "APPDATA": str(home / "AppData" / "Roaming"),
        "LOCALAPPDATA": str(home / "AppData" / "Local"),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "XDG_DATA_HOME": str(home / ".local" / "share"),
        "XDG_STATE_HOME": str(home / ".local" / "state"),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "XDG_RUNTIME_DIR": str(home / ".run"),
        "ENGRAM_HOME": str(home / "engram"),
    }


def isolate():
    """Replace this process's environment. Returns the file in which the guard records breaches."""
    scratch = Path(tempfile.mkdtemp(prefix="engram-tests-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    (scratch / "breaches").touch()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    environment = {
        # A parallel worker starts in an isolated environment already, and inherits the real home's name.
        isolation_guard.REAL_HOME: str(Path.home()),
        "ENGRAM_TEST_BROWSER": shutil.which("chromium") or shutil.which("chromium-browser") or "",
        **{name: value for name, value in os.environ.items() if name.upper().startswith(_KEPT)},
        **home_variables(scratch),
        isolation_guard.BREACHES: str(scratch / "breaches"),
        "HF_HOME": str(Path(os.environ.get("HF_HOME") or cache / "huggingface").expanduser()),
        "PATH": _minimal_path(scratch / "bin"),
        "ENGRAM_RESIDENT": "0",
        "OPENBLAS_NUM_THREADS": "1",  # idle threads spin, in every process that imports numpy
        "LANGSMITH_TRACING": "false",
        "ANTHROPIC_OPEN_TELEMETRY": "false",
        "GIT_CONFIG_NOSYSTEM": "1",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
    }
    os.environ.clear()
    os.environ.update(environment)
    return scratch / "breaches"


def fetch_model(*name):
    """Whether the model is in the cache, after the suite's one try at downloading it."""
    return subprocess.run([sys.executable, "-c", _FETCH_MODEL, *name], capture_output=True).returncode == 0


def close_the_doors():
    """From here on the guard watches this process, and every Python that it starts."""
    os.environ.update(HF_HUB_OFFLINE="1", NO_PROXY="localhost,127.0.0.1,::1")
    os.environ["PYTHONPATH"] = str(Path(isolation_guard.__file__).parent)
    USUAL.update(os.environ)
    isolation_guard.install()


def _minimal_path(folder):
    """This Python's scripts and a few tools, so that no coding client on the machine can be found."""
    tools = {name: Path(found).resolve() for name in _TOOLS if (found := shutil.which(name))}
    if os.name == "nt":
        return os.pathsep.join([sysconfig.get_path("scripts"), *{str(tool.parent) for tool in tools.values()}])
    folder.mkdir()
    for name, tool in tools.items():
        (folder / name).symlink_to(tool)
    return os.pathsep.join([sysconfig.get_path("scripts"), str(folder)])
