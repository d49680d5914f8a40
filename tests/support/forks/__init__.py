"""A quick start for the `engram` command, which the tests run more than a thousand times.

Most of a short command's time goes to imports and to loading the model. server.py does that once, and forks for each
command. relay.py is what the test starts: it hands over its arguments, folder, variables and streams.
A fork cannot show that a command imports all that it needs, so the full run starts every command afresh.
"""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from tests.support import isolation

FRESH = [sys.executable, "-m", "engram"]
_FOLDER = Path(__file__).parent
_READ_AT_START = ("PYTHON", "LANG", "LC_", "HF_")


def engram_command(variables):
    """The words that start the command in this environment. It cannot be sent signals: for that, use FRESH."""
    is_usual = _read_at_start(variables) == _read_at_start(isolation.USUAL)
    if isolation.IS_FULL or not hasattr(os, "pidfd_open") or not is_usual:  # only Linux has it, and not every build
        return FRESH
    return [sys.executable, "-I", "-S", str(_FOLDER / "relay.py"), _address()]


def _read_at_start(variables):
    return {name: str(value) for name, value in variables.items() if name.startswith(_READ_AT_START)}


@cache
def _address():
    opened = ExitStack()
    atexit.register(opened.close)
    folder = opened.enter_context(tempfile.TemporaryDirectory(prefix="engram-forks-"))
    with socket.create_server(address := f"{folder}/socket", family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-P", _FOLDER / "server.py", str(listener.fileno())]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "pass_fds": [listener.fileno()]}
        opened.enter_context(subprocess.Popen(command, cwd=folder, env=isolation.USUAL, **options))
    return address
