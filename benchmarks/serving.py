"""A real `engram serve`, on a free port of loopback."""

import json
import os
import subprocess
import sys
import time

_PATIENCE_SECONDS = 300


class ServerProcess:
    def __init__(self, store, log, *options, python=sys.executable):
        """`options` are the command's. `python` is that of the installation."""
        self.store, self.log, self.url, self.process = store, log, None, None
        self._command = [python, "-P", "-m", "engram", "serve", *options]

    def start(self):
        """After a stop, it comes back at the same address."""
        with self.log.open("wb") as log:
            command = [*self._command, "--port", str(self.port if self.url else 0)]
            variables = {**os.environ, "ENGRAM_STORE": self.store}
            self.process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=log)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if '"listening"' in self.log.read_text("utf-8"):
                self.url = next(line["url"] for line in self.lines() if line["event"] == "listening")
                return
            time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log.read_text('utf-8')}")

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def lines(self):
        return [json.loads(line) for line in self.log.read_text("utf-8").split("\n")[:-1]]

    def workers(self):
        """The process ids of those that have started, oldest first."""
        return [line["pid"] for line in self.lines() if line["event"] == "worker started"]

    def stop(self):
        self.process.terminate()
        return self._ended()

    def kill(self):
        """Only the first process. Its workers end by themselves."""
        self.process.kill()
        self._ended()

    def _ended(self):
        """The workers hold the same standard output, so it closes when the last of them has ended."""
        if not self.process.stdout.closed:
            self.process.communicate(timeout=_PATIENCE_SECONDS)
        return self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
