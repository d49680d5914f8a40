"""Measure speed and resident memory, with mem0 and MemPalace in the same run if they are given or installed."""

import argparse
import json
import math
import os
import platform
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import abstention, filler, launching, locomo
from benchmarks.common import Scores, add_shared_options, existing, mean, note, records, table
from benchmarks.stores import build_once, copy_of, digest, scratch_home
from benchmarks.worker import Ask, Launcher, WorkerFailed
from engram import EngramError

WRITE_LENGTHS = (100, 750)
WARM_UP = 5
TURN = 10
"""Systems take turns of this many calls, so that other load on the machine falls on all alike."""


@dataclass(frozen=True)
class Workload:
    texts: dict[int, list[str]]
    """What each store holds, by its size. No text is there twice."""
    queries: list[str]
    writes: dict[int, list[str]]
    """New texts, by their length."""
    cold_runs: int


def workload(options: argparse.Namespace) -> Workload:
    calls = options.writes + WARM_UP
    reserved = calls * sum(math.ceil(length / filler.SHORTEST) for length in WRITE_LENGTHS)
    wanted = reserved + max(options.sizes)
    texts = filler.texts(wanted, options.memory_files, options.locomo, options.longmemeval)
    if len(texts) <= reserved:
        raise SystemExit(f"The data has only {len(texts)} usable sentences. Give more, or lower --writes.")
    unseen = iter(reversed(texts))
    writes = {length: [_of_length(unseen, length) for _ in range(calls)] for length in WRITE_LENGTHS}
    stored = {size: _filling(options, texts[:-reserved], size) for size in options.sizes}
    return Workload(stored, _queries(options)[: options.queries + WARM_UP], writes, options.cold_runs)


def _filling(options: argparse.Namespace, sentences: list[str], size: int) -> list[str]:
    texts = sentences[:size] if size <= len(sentences) else filler.runs(size, options.locomo, options.longmemeval)
    if len(texts) < size:
        raise SystemExit(f"The data has too few distinct texts for a store of {size:,}. Give more, or lower --sizes.")
    return texts


def _of_length(sentences: Iterator[str], length: int) -> str:
    text = next(sentences)
    while len(text) < length:
        text += f" {next(sentences)}"
    return text[:length]


def _queries(options: argparse.Namespace) -> list[str]:
    """Questions about the conversations that the texts come from, and a developer's. None is asked twice."""
    queries = {row["query"] for row in abstention.rows_of("answerable")}
    if options.locomo:
        queries.update(each.text for sample in records(options.locomo) for each in locomo.questions(sample))
    if options.longmemeval:
        queries.update(sample["question"] for sample in records(options.longmemeval))
    return random.Random(0).sample(sorted(queries), len(queries))


@contextmanager
def filled_store(system: Launcher, texts: list[str], size: int, keep: Path, url: str | None) -> Iterator[str]:
    def fill(location: Path | str) -> None:
        note(f"{system.name}: filling a store of {size:,}")
        with system.worker() as ask:
            ask("open", str(location))
            ask("fill", texts)
            ask("close")

    if url and system.name == "Engram":
        fill(url)
        yield url
    else:
        build_once(folder := keep / f"speed-{system.name}-{size}-{digest(texts)}", fill)
        with copy_of(folder) as copy:
            yield str(copy)


def in_turns(calls: dict[str, Ask], inputs: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """Each call's answers to the same inputs, without the first few."""
    answers: dict[str, list[dict[str, Any]]] = {name: [] for name in calls}
    for start in range(0, len(inputs), TURN):
        for name, call in calls.items():
            answers[name] += map(call, inputs[start : start + TURN])
    return {name: each[WARM_UP:] for name, each in answers.items()}


def measure_warm(systems: Sequence[Launcher], locations: dict[str, str], work: Workload) -> dict[str, Scores]:
    scores: dict[str, Scores] = {}
    with ExitStack() as stack:
        workers = {system.name: stack.enter_context(system.worker()) for system in systems}
        for name, ask in workers.items():
            ask("open", locations[name])
        searches, writes = ({name: partial(ask, it) for name, ask in workers.items()} for it in ("search", "write"))
        searched = in_turns(searches | {"encoder": partial(workers["Engram"], "encode")}, work.queries)
        one_pass = median(answer["seconds"] * 1000 for answer in searched.pop("encoder"))
        for name, answers in searched.items():
            times = sorted(answer["seconds"] * 1000 for answer in answers)
            scores[name] = {
                "recall median, ms": median(times),
                "recall p95, ms": times[math.ceil(0.95 * len(times)) - 1],
                "queries with a hit, %": mean(100 * bool(answer["result"]) for answer in answers),
            }
        scores["Engram"]["one pass of the encoder, median ms"] = one_pass
        scores["Engram"]["recall, in passes of the encoder"] = scores["Engram"]["recall median, ms"] / one_pass
        for length, texts in work.writes.items():
            for name, answers in in_turns(writes, texts).items():
                scores[name][f"remember {length} characters, ms"] = median(each["seconds"] * 1000 for each in answers)
        for name, ask in workers.items():
            scores[name]["peak resident memory, MB"] = ask("peak")["result"]
            ask("close")
    return scores


def measure_cold(system: Launcher, location: str, queries: Sequence[str]) -> Scores:
    with system.worker() as ask:
        commands = [ask("cold_command", location, query)["result"] for query in queries]
    return {"cold recall, ms": median(map(system.seconds_to_run, commands)) * 1000} if commands else {}


def measure(systems: Sequence[Launcher], size: int, work: Workload, keep: Path, url: str | None) -> dict[str, Scores]:
    texts = work.texts[size]
    with ExitStack() as stack:
        locations = {each.name: stack.enter_context(filled_store(each, texts, size, keep, url)) for each in systems}
        note(f"measuring at {size:,}")
        scores = measure_warm(systems, locations, work)
        for system in systems:
            scores[system.name] |= measure_cold(system, locations[system.name], work.queries[: work.cold_runs])
            scores[system.name]["mean characters of a memory"] = mean(map(len, texts))
    return scores


def run(options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    work, versions, sizes = workload(options), {}, {}
    launching.fetch_own_encoder(scratch)
    pythons = launching.interpreters(options.mem0, options.mempalace)
    systems = [launching.launcher(name, python, scratch) for name, python in pythons.items()]
    for system in systems:
        model = None if system.name == "Engram" else str(launching.rivals_encoder(scratch))
        with system.worker() as ask:
            versions[system.name] = ask("prepare", model)["result"]
    for size in options.sizes:
        present = systems if size <= options.rivals_up_to else systems[:1]
        sizes[size] = measure(present, size, work, (options.keep or scratch).absolute(), options.store)
    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    return {"machine": machine, "versions": versions, "speed": sizes}


def _positive(text: str) -> int:
    if (number := int(text.replace(",", ""))) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add_shared_options(parser)
    add = parser.add_argument
    add("--sizes", nargs="+", type=_positive, default=[10_000], metavar="N", help="how many memories the stores hold")
    add("--mem0", type=existing, metavar="PYTHON", help="an interpreter that has mem0ai and fastembed")
    add("--mempalace", type=existing, metavar="PYTHON", help="an interpreter that has mempalace")
    add("--rivals-up-to", type=int, default=10_000, metavar="N", help="the largest size at which the rivals run")
    add("--store", metavar="URL", help="an empty store for Engram to fill, instead of a SQLite file; one size only")
    add("--queries", type=_positive, default=200, metavar="N", help="how many searches are timed")
    add("--writes", type=_positive, default=50, metavar="N", help="how many writes of each length are timed")
    add("--cold-runs", type=int, default=5, metavar="N", help="how many searches in a new process are timed")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    if not (options.locomo or options.longmemeval or options.memory_files):
        parser.error("give texts with at least one of --locomo, --longmemeval and --memory-files")
    if options.store and ("://" not in options.store or len(options.sizes) > 1):
        parser.error("--store takes a URL, and one size")
    with scratch_home() as scratch:
        report = run(options, scratch)
    if options.json:
        print(json.dumps(report, indent=2))
        return
    print(report["machine"], *(f"{name} {version}" for name, version in report["versions"].items()), sep="; ")
    for size, scores in report["speed"].items():
        print(f"\nAt {size:,} memories\n\n{table(scores, digits=2)}")


if __name__ == "__main__":
    try:
        main()
    except (EngramError, WorkerFailed) as error:
        raise SystemExit(str(error)) from None
