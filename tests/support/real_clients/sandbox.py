"""Linux namespaces in which a client has no network but loopback, and leaves no process behind."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import test_tools
from tests.support.guard import isolation_guard

# Besides these, a client's environment has only what its driver adds. Proxies and credentials stay out.
_INHERITED = ("HOME", "XDG_", "ENGRAM_HOME", "ENGRAM_TEST_", "HF_HOME", "HF_HUB_OFFLINE", "PYTHONPATH", "OPENBLAS_")
_INHERITED += ("LANG", "TZ", "GIT_CONFIG_NOSYSTEM", "LD_LIBRARY_PATH")
_UNSHARE, _NSENTER = (shutil.which(name, path=os.defpath) for name in ("unshare", "nsenter"))
_NAMESPACES = ("--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc")
_OWN_PROGRAMS = (test_tools.FOLDER, Path(sys.executable).parent)
TIME_LIMIT = 400


def why_unavailable():
    if not (_UNSHARE and _NSENTER):
        return "the clients are run only in Linux namespaces, which need unshare and nsenter"
    tried = subprocess.run([_UNSHARE, *_NAMESPACES, sys.executable, "-c", ""], capture_output=True, text=True)
    return f"cannot make a namespace: {tried.stderr.strip()}" if tried.returncode else None


class Sandbox:
    """`listener` is a socket on the sandbox's loopback, which the test serves from outside."""

    def __init__(self, folder):
        self.folder = folder
        self.home = Path(os.environ["HOME"])
        assert self.home != Path(os.environ[isolation_guard.REAL_HOME]), "a sandbox needs a scratch HOME"
        self.environment = self._furnish_home()
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            init = [_UNSHARE, *_NAMESPACES, sys.executable, Path(__file__).with_name("sandbox_init.py")]
            self._holder = subprocess.Popen(init, stdin=theirs, cwd=folder, env={})
        _, descriptors, _, _ = socket.recv_fds(self._lifeline, 16, 1)
        self.listener = socket.socket(fileno=descriptors[0])

    def _furnish_home(self):
        for name in ("tmp", ".cache", ".run"):
            (self.home / name).mkdir(mode=0o700, exist_ok=True)
        # Codex hides HF_HOME from an MCP server, so the model must also be in its default place.
        (self.home / ".cache" / "huggingface").symlink_to(os.environ["HF_HOME"])
        return {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)} | {
            "PATH": os.pathsep.join([os.environ["PATH"], str(test_tools.folder_of("node") / "bin")]),
            "SHELL": shutil.which("bash"),
            "TMPDIR": str(self.home / "tmp"),
            "TERM": "dumb",
        }

    def command(self, program, *arguments):
        """The command line that runs a pinned tool, or a program of this Python's, in the sandbox."""
        if not any(Path(os.path.normpath(program)).is_relative_to(folder) for folder in _OWN_PROGRAMS):
            raise PermissionError(f"{program} was not installed for the tests")
        holder = self._holder.pid
        enter = [f"--target={holder}", "--user", "--preserve-credentials", "--net", "--mount", "--wd"]
        enter.append(f"--pid=/proc/{holder}/ns/pid_for_children")
        return [_NSENTER, *enter, str(program), *map(str, arguments)]

    def run(self, program, *arguments, env=None):
        """The program's standard output. It must succeed."""
        # Files, not pipes: a process that outlives the program would hold a pipe open.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            status = subprocess.run(
                self.command(program, *arguments),
                env=self.environment | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                timeout=TIME_LIMIT,
            ).returncode
            out.seek(0)
            err.seek(0)
            assert status == 0, f"{Path(program).name} exited with {status}:\n{out.read()}\n{err.read()}"
            return out.read()

    def engram(self, *arguments):
        return self.run(Path(sys.executable).with_name("engram"), *arguments)

    def close(self):
        self._lifeline.close()
        self._holder.wait()
        self.listener.close()
