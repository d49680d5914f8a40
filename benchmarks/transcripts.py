"""Peak memory and time to import a large transcript, made by repeating Claude Code transcripts under new ids."""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

from benchmarks.common import existing, records, table
from benchmarks.stores import scratch_home

IMPORT = "import sys, engram; print(engram.Engram().import_transcript(sys.argv[1]).turns)"


def write_transcript(samples: Path, path: Path, size: int) -> None:
    lines = [line for sample in sorted(samples.glob("*.jsonl")) for line in records(sample)]
    if not lines:
        sys.exit(f"{samples} holds no .jsonl transcripts.")
    with path.open("w", encoding="utf-8") as file:
        for copy in count():
            for line in lines:
                file.write(json.dumps(line | {"uuid": f"{line.get('uuid')}-{copy}", "sessionId": "one"}) + "\n")
            if file.tell() >= size:
                return


def measure(path: Path, store: Path) -> dict[str, float]:
    """In a process of its own, whose peak is the import's alone."""
    start, variables = time.perf_counter(), os.environ | {"ENGRAM_STORE": str(store)}
    with subprocess.Popen([sys.executable, "-c", IMPORT, path], env=variables, stdout=subprocess.PIPE) as process:
        turns = int(process.communicate()[0])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"MB": path.stat().st_size / 2**20, "turns": turns, "seconds": time.perf_counter() - start, "peak MB": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=existing, metavar="DIR", help="Claude Code transcripts")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[20, 200])
    options, columns = parser.parse_args(), {}
    with scratch_home() as home:
        for size in sorted(options.megabytes):  # the peak is the highest so far
            write_transcript(options.samples, home / "session.jsonl", size * 2**20)
            columns[f"{size} MB"] = measure(home / "session.jsonl", home / f"{size}.db")
    print(table(columns, 0))


if __name__ == "__main__":
    main()
