"""CPU time and peak memory of each command, at a usual size and at ten times it. It needs Linux or macOS."""

import argparse
import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import growth_inputs as inputs
from benchmarks.common import note
from benchmarks.hooks import ENGRAM, environment
from benchmarks.stores import copy_of, scratch_home

FACTOR = 10
# A child's peak starts at its parent's, so a small process stands between.
_METER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(code)
"""
# In this order, on one copy of the store.
ON_A_STORE = (
    "recall 'which queue retries receipts'",
    "recall --log 'which queue retries receipts'",
    "boot --task 'speed up the importer'",
    "hook claude",
    "show m1",
    "history m1",
    "list --limit 20",
    "list",
    "tree",
    "neighbours m1 --depth 2",
    "entity",
    "changes",
    "activity",
    "digest",
    "stats",
    "check plan.md",
    "verify",
    "review --list",
    "doctor",
    "project list",
    "skill",
    "remember 'The kiln fires on Tuesdays' --key kiln",
    "update kiln --text 'The kiln fires on Fridays'",
    "link kiln m1",
    "unlink kiln m1",
    "archive m2",
    "reopen m2",
    "consolidate m3 m4 --principle 'Keep the queues short'",
    "undo",
    "log 'The glaze is mixed' --project oven",
    "handoff save 'Half of the shelves are loaded' --name shelves",
    "handoff pick-up shelves",
    "index",
    "curate",
    "forget m5 --yes",
    "export all.jsonl",
    "import all.jsonl --store imported.db",
    "export notes --format notes",
    "backup copy.db",
    "restore copy.db --yes",
    "vault vault",
    "sync vault",
    "share",
    "project merge kiln oven --yes",
)
_LIBRARY = "import engram, json; memory, given = engram.Engram(project=None), json.load(open('input')); "


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Input(NamedTuple):
    """A command that gets `size` of something, on a store that starts empty."""

    name: str
    size: int
    write: Callable[[Path, int], object]
    command: Sequence[str]


def _text(make: Callable[[int], str]) -> Callable[[Path, int], object]:
    return lambda path, size: path.write_text(make(size), "utf-8")


def _call(name: str, size: int, make: Callable[[int], object], code: str) -> Input:
    return Input(name, size, _text(lambda size: json.dumps(make(size))), [sys.executable, "-c", _LIBRARY + code])


def _items(count: int) -> list[dict[str, object]]:
    texts = islice(inputs.sentences("items"), count)
    return [{"path": ["notes", str(number)], "data": {"text": text}} for number, text in enumerate(texts)]


_PROSE, _BULLETS = _text(lambda size: inputs.prose(size, "input")), _text(lambda size: inputs.bullets(size, "input"))
ON_AN_INPUT = (
    Input("`remember`, sentences", 250, _PROSE, [ENGRAM, "remember", "-"]),
    Input("`log`, sentences", 250, _PROSE, [ENGRAM, "log", "-"]),
    Input("`check`, lines", 1000, _BULLETS, [ENGRAM, "check"]),
    Input("`import`, lines of a file", 200, _BULLETS, [ENGRAM, "import", "input"]),
    Input("`import`, notes of a folder", 100, inputs.write_notes, [ENGRAM, "import", "input"]),
    Input("`import`, turns of a transcript", 100, inputs.write_transcript, [ENGRAM, "import", "input"]),
    _call(
        "`log_many`, sentences in each of 10 turns",
        250,
        lambda size: [{"text": inputs.prose(size, f"turn {n}"), "session": "s"} for n in range(10)],
        "memory.log_many(given, embed=False)",
    ),
    _call(
        "`curate`, turns that wait at the gate",
        50,
        lambda size: [{"text": text, "session": "s"} for text in islice(inputs.sentences("gate"), size)],
        "memory.log_many(given, embed=False); memory.curate()",
    ),
    _call(
        "`put_items` and 10 searches, items",
        300,
        _items,
        "memory.put_items('c', given); [memory.items('c', query='slow queue', limit=5) for _ in range(10)]",
    ),
)


def cost_of(command: Sequence[str], folder: Path, given: bytes = b"") -> Cost:
    """Of a new process, with no resident process to help it."""
    variables = environment(str(folder / "engram.db")) | {"ENGRAM_RESIDENT": "0"}
    meter = [sys.executable, "-S", "-c", _METER, *command]
    done = subprocess.run(meter, input=given, cwd=folder, env=variables, capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(f"{shlex.join(command)} ended with {done.returncode}: {done.stderr.decode()}")
    return Cost(*map(float, done.stdout.split()))


def on_a_store(keep: Path, memories: int, commands: Sequence[str]) -> Iterator[Cost]:
    note(f"Preparing a store of {memories:,} memories")
    with (
        copy_of(inputs.kept_store(keep, memories)) as folder,
        scratch_home({f"user.projects.{json.dumps(str(folder))}": inputs.PROJECT, "hooks.deadline_seconds": 200}),
    ):
        subprocess.run(["git", "init", "-q", folder], check=True)
        (folder / "plan.md").write_text(inputs.bullets(20, "plan"), "utf-8")
        start = json.dumps({"hook_event_name": "SessionStart", "session_id": "new", "cwd": str(folder)}).encode()
        for command in commands:
            yield (cost := cost_of([ENGRAM, *shlex.split(command)], folder, start))
            note(f"{command}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB")


def on_an_input(scratch: Path, each: Input, size: int) -> Cost:
    (folder := scratch / f"{ON_AN_INPUT.index(each)}-{size}").mkdir()
    each.write(path := folder / "input", size)
    cost = cost_of(each.command, folder, path.read_bytes() if path.is_file() else b"")
    note(f"{each.name}, {size:,}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB")
    return cost


def _row(name: str, usual: Cost, tenfold: Cost) -> str:
    seconds = f"{usual.seconds:.1f} | {tenfold.seconds:.1f}"
    return f"| {name} | {seconds} | {usual.megabytes:.0f} | {tenfold.megabytes:.0f} |"


def _store_rows(costs: dict[str, tuple[Cost, Cost]]) -> list[str]:
    """Those that hardly grow share a row."""
    flat = [
        name for name, (usual, tenfold) in costs.items() if all(b < 2 * a for a, b in zip(usual, tenfold, strict=True))
    ]
    rows = [_row(f"`{name}`", *pair) for name, pair in costs.items() if name not in flat]
    if flat:
        most = (Cost(*map(max, zip(*(costs[name][size] for name in flat), strict=True))) for size in (0, 1))
        rows.append(_row(f"The most of the {len(flat)} that stay under twice their cost", *most))
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    add = parser.add_argument
    add("--memories", type=int, default=2000, metavar="N", help="the usual store; it has five times as many turns")
    add("--keep", type=Path, metavar="DIR", help="keep the stores here, and reuse the complete ones")
    add("--only", nargs="+", default=[""], metavar="START", help="only the rows that start so, such as recall")
    options = parser.parse_args(arguments)
    commands = [each for each in ON_A_STORE if each.startswith(tuple(options.only))]
    given = [each for each in ON_AN_INPUT if each.name.lstrip("`").startswith(tuple(options.only))]
    with scratch_home() as scratch:
        keep, sizes = (options.keep or scratch).absolute(), (options.memories, options.memories * FACTOR)
        costs = [list(on_a_store(keep, size, commands)) if commands else [] for size in sizes]
        rows = _store_rows(dict(zip(commands, zip(*costs, strict=True), strict=True)))
        for each in given:
            usual, tenfold = (on_an_input(scratch, each, size) for size in (each.size, each.size * FACTOR))
            rows.append(_row(f"{each.name}: {each.size:,}", usual, tenfold))
    print("| Command | CPU s | At ten times | MB | At ten times |", "|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
