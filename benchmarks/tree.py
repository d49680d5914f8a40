"""The shape of the knowledge tree in a large store, and what it costs to keep. Run: python -m benchmarks.tree"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks import filler
from benchmarks.common import Scores, add_shared_options, table
from engram import Engram

DAYS, A_DAY = 5, 40


def seconds(action: Callable[[], object], times: int = 1) -> float:
    """Processor time, which other programs disturb less."""

    def once() -> float:
        start = time.process_time()
        action()
        return time.process_time() - start

    return statistics.median(once() for _ in range(times))


def add(memory: Engram, texts: list[str]) -> None:
    memory.remember_many([{"text": text, "kind": "fact"} for text in texts], reconcile=False)


def sort(memory: Engram) -> None:
    for report in memory.curate(only=["tree"]).jobs:
        if report.error:
            raise SystemExit(report.error)


def shape(memory: Engram) -> Scores:
    top = memory.tree(depth=100)
    fan_out = Counter(branch.path.rpartition("/")[0] for branch in top.branches)
    leaves = [branch for branch in top.branches if branch.path not in fan_out]
    sizes, depths = [leaf.size for leaf in leaves], [leaf.path.count("/") + 1 for leaf in leaves]
    return {
        "memories": top.size,
        "branches": len(top.branches),
        "top branches": fan_out[""],
        "largest fan-out": max(fan_out.values()),
        "median depth": statistics.median_low(depths),
        "greatest depth": max(depths),
        "smallest leaf": min(sizes),
        "median leaf": statistics.median_low(sizes),
        "largest leaf": max(sizes),
        "memories in no leaf": top.size - sum(sizes),
    }


def measure(memory: Engram, later: list[str]) -> Scores:
    scores: Scores = {"boot before sorting, ms": 1000 * seconds(memory.boot, 31)}
    scores["first sort, s"] = seconds(lambda: sort(memory))
    paths, days = {branch.path for branch in memory.tree(depth=100).branches}, []
    for start in range(0, len(later), A_DAY):
        add(memory, later[start : start + A_DAY])
        days.append(seconds(lambda: sort(memory)))
    kept = paths & {branch.path for branch in memory.tree(depth=100).branches}
    return scores | {
        f"sorting a day's {A_DAY}, s": statistics.median(days),
        f"paths unchanged after {DAYS} days, %": 100 * len(kept) / len(paths),
        "boot, ms": 1000 * seconds(memory.boot, 31),
        "tree(), ms": 1000 * seconds(memory.tree, 5),
        **shape(memory),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_shared_options(parser)
    parser.add_argument("--size", type=int, default=10_000)
    options = parser.parse_args()
    texts = filler.texts(options.size, options.memory_files, options.locomo, options.longmemeval)
    if len(texts) <= DAYS * A_DAY:
        parser.error("too few texts: give --memory-files, --locomo or --longmemeval")
    with tempfile.TemporaryDirectory() as scratch:
        unsorted = (options.keep or Path(scratch)) / f"tree-{options.size}.db"
        if not unsorted.exists():
            with Engram(store=unsorted, project=None) as memory:
                add(memory, texts[: -DAYS * A_DAY])
        with Engram(store=shutil.copy(unsorted, Path(scratch) / "copy.db"), project=None) as memory:
            scores = measure(memory, texts[-DAYS * A_DAY :])
    print(json.dumps(scores) if options.json else table({"Engram": scores}, 2))


if __name__ == "__main__":
    main()
