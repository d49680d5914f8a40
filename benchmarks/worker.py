"""One system in a process of its own, which answers a JSON line with a JSON line. Standard library only."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.systems import SYSTEMS

Ask = Callable[..., Any]


class WorkerFailed(Exception):
    pass


@dataclass(frozen=True)
class Launcher:
    """How to start one system's processes."""

    name: str
    python: str
    home: Path
    environment: dict[str, str]

    @contextmanager
    def worker(self) -> Iterator[Ask]:
        """Yields a function that calls a method of the system in the worker, and returns its result and seconds."""
        command, pipe = [self.python, "-m", "benchmarks.worker", self.name], subprocess.PIPE
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=errors, cwd=self.home, env=self.environment
            ) as child,
        ):

            def ask(*request: object) -> Any:
                child.stdin.write(json.dumps(request).encode() + b"\n")
                child.stdin.flush()
                if answer := child.stdout.readline():
                    return json.loads(answer)
                errors.seek(0)
                raise self._failure(errors.read())

            yield ask

    def seconds_to_run(self, command: list[str]) -> float:
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, cwd=self.home, env=self.environment, check=False)
        if done.returncode:
            raise self._failure(done.stderr or done.stdout)
        return time.perf_counter() - start

    def _failure(self, output: bytes) -> WorkerFailed:
        return WorkerFailed(f"{self.name} failed:\n{output.decode(errors='replace')[-2000:]}")


def peak_megabytes() -> float | None:
    # On Linux getrusage starts from the parent's peak, so /proc comes first.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None


def serve(name: str) -> None:
    # Whatever a system prints goes to standard error.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    system: Any = SYSTEMS[name]
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        start = time.perf_counter()
        if method == "open":
            system, result = system(*arguments), None
        else:
            result = peak_megabytes() if method == "peak" else getattr(system, method)(*arguments)
        print(json.dumps({"result": result, "seconds": time.perf_counter() - start}), file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv.pop())
