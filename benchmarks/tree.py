"""The knowledge tree: its shape and cost in a large store, and whether its names lead a reader to a memory.

python -m benchmarks.tree --locomo FILE                      shape and cost
python -m benchmarks.tree --quiz PATH... --key key.json      print a quiz, for a reader who has not seen the trees
python -m benchmarks.tree --answers FILE --key key.json      score the reader's answers
"""

import argparse
import json
import random
import re
import shutil
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import coding, filler
from benchmarks.common import Scores, add_shared_options, existing, mean, note, table
from engram import Engram, Memory

DAYS, A_DAY = 5, 40
SHOWN_CHARS = 400
INSTRUCTIONS = """Each part lists the branches of a tree, and some of its notes. Where would you look for each note?
"A/B" is a branch inside A, and A may also hold notes of its own. Choose 0 if you would look in no branch.
Answer with one line for each note: its label and a branch's number, as in "Q7 12"."""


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


def fill(memory: Engram, path: Path) -> None:
    """With the coding memories, or with whatever `import` finds: one project's files, or one person's sessions."""
    if (path / "memories.json").exists():
        rows = coding.memories(path)
        drafts = [{"text": row["content"], "title": row["topic"], "scope": "project"} for row in rows]
        memory.remember_many(drafts, reconcile=False)
    else:
        memory.import_path(path)


def hanging(memory: Engram, path: str) -> Iterator[Memory]:
    for page in range(memory.tree(path).pages):
        yield from memory.tree(path, page=page + 1).memories


def without_headings(memory: Memory) -> str:
    """An import starts a bare list, or a claim that is made twice, with its heading. A title of its own stays."""
    text, context = memory.text, memory.context or ""
    for heading in (context, *context.split(" > "), context.partition(" (")[0]):
        text = text.removeprefix(f"{heading}:") if heading else text
    title = "" if context or memory.title.rstrip("…")[:20] in text else f"{memory.title}: "
    return " ".join(f"{title}{text}".split())[:SHOWN_CHARS]


def quiz(paths: list[Path], sample: int, seed: int, keep: Path) -> dict[str, dict]:
    """Prints the quiz, and returns its key. A tree without branches has nothing to ask."""
    key: dict[str, dict] = {}
    print(INSTRUCTIONS)
    for path in paths:
        is_kept = (store := keep / f"quiz-{path.name}.db").exists()
        with Engram(store=store, project="p") as memory:
            if not is_kept:
                fill(memory, path)
            sort(memory)
            branches = ["", *sorted(branch.path for branch in memory.tree(depth=100).branches)]
            notes = sorted((without_headings(each), branch) for branch in branches for each in hanging(memory, branch))
        if not branches[1:]:
            note(f"{path.name} has no branches for its {len(notes)} memories.")
            continue
        print("\n# Branches", *(f"{number}. {name or '(none)'}" for number, name in enumerate(branches)), sep="\n")
        print("\n# Notes")
        for text, branch in random.Random(seed).sample(notes, min(sample, len(notes))):
            key[label := f"Q{len(key) + 1}"] = {"store": path.name, "branches": branches, "right": branch}
            print(label, text)
    return key


def score(key: dict[str, dict], answers: str) -> dict[str, Scores]:
    """A question that is left out is wrong."""
    given, pairs = dict(re.findall(r"(Q\d+)\W+(\d+)", answers)), []
    for label, each in key.items():
        picked = dict(enumerate(each["branches"])).get(int(given.get(label, -1)), "/no answer")
        pairs.append((each["store"], each["right"], picked))

    def scores(some: list[tuple[str, str]]) -> Scores:
        return {
            "questions": len(some),
            "right": mean(right == picked for right, picked in some),
            "in no branch": mean(not right for right, _ in some),
            "right, of those in a branch": mean(right == picked for right, picked in some if right),
            "right at the first level, of those": mean(
                right.split("/")[0] == picked.split("/")[0] for right, picked in some if right
            ),
        }

    stores = dict.fromkeys(store for store, _, _ in pairs)
    by_store = {store: scores([pair[1:] for pair in pairs if pair[0] == store]) for store in stores}
    return {"All": scores([pair[1:] for pair in pairs]), **by_store}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_shared_options(parser)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--quiz", type=existing, nargs="+", metavar="PATH", help="a store is made of each")
    parser.add_argument("--sample", type=int, default=20, help="how many memories of each store the quiz asks for")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--answers", type=existing, metavar="FILE")
    parser.add_argument("--key", type=Path, metavar="FILE", help="where the quiz's right answers are kept")
    options = parser.parse_args()
    if (options.quiz or options.answers) and not options.key:
        parser.error("give --key too")
    if options.quiz:
        with tempfile.TemporaryDirectory() as scratch:
            key = quiz(options.quiz, options.sample, options.seed, options.keep or Path(scratch))
        options.key.write_text(json.dumps(key), "utf-8")
    elif options.answers:
        found = score(json.loads(options.key.read_text("utf-8")), options.answers.read_text("utf-8"))
        print(json.dumps(found) if options.json else table(found, 2))
    else:
        shape_and_cost(parser, options)


def shape_and_cost(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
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
