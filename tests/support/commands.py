"""The `engram` command in this process, and on a terminal."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

from click.testing import CliRunner

from engram.cli.app import app

COMMAND = [sys.executable, "-m", "engram"]


def run(*arguments, input=None, code=0):
    """Runs a command in this process, and checks how it ends."""
    result = CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False, color=True)
    assert result.exit_code == code, result.output
    return result


def document(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


@contextmanager
def on_a_terminal(*arguments):
    """Yields the process, and the keyboard and screen as one file."""
    ours, theirs = os.openpty()
    streams = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.PIPE}
    process = subprocess.Popen([*COMMAND, *arguments], env={**os.environ, "TERM": "xterm"}, **streams)
    os.close(theirs)
    with process, os.fdopen(ours, "r+b", buffering=0) as terminal:
        yield process, terminal


def read_until(terminal, mark=None):
    shown = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while not (mark and mark in shown) and (more := terminal.read(4096)):
            shown += more
    return shown.decode()
