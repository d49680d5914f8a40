"""A real `engram serve`, on a free port of loopback."""

import json
import os
import subprocess
import sys
import time

_PATIENCE_SECONDS = 90


class ServerProcess:
    def __init__(self, store, log):
        self.store, self.log, self.url, self.process = store, log, None, None

    def start(self):
        """After a stop, it comes back at the same address."""
        port = self.url.rpartition(":")[2] if self.url else "0"
        with self.log.open("wb") as log:
            command = [sys.executable, "-m", "engram", "serve", "--port", port]
            self.process = subprocess.Popen(command, env={**os.environ, "ENGRAM_STORE": self.store}, stderr=log)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if '"listening"' in self.log.read_text("utf-8"):
                self.url = next(line["url"] for line in self.lines() if line["event"] == "listening")
                return
            time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log.read_text('utf-8')}")

    def lines(self):
        return [json.loads(line) for line in self.log.read_text("utf-8").split("\n")[:-1]]

    def stop(self):
        self.process.terminate()
        return self.process.wait(_PATIENCE_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
