"""Does `remember` fold, supersede and keep the right things? Each pair meets in a store of unrelated memories.

Usage: python -m benchmarks.reconciling [--relations FILE]... [--paws FILE] [--coding DIR] [--memory-files DIR]
"""

import argparse
import csv
import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import coding
from benchmarks.common import Scores, existing, mean, records, table
from engram import Engram

DATA = Path(__file__).parent / "data"
FOLDED = ("duplicate", "merged")
Outcomes = list[str]


@contextmanager
def store(copy_of: bytes = b"") -> Iterator[tuple[Engram, Path]]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "engram.db")
        path.write_bytes(copy_of)
        with Engram(store=path, project=None) as memory:
            yield memory, path


def background(count: int = 100) -> bytes:
    """A store of memories that have nothing to do with the pairs."""
    lines = (Path(__file__).parents[1] / "scripts" / "data" / "kinds.tsv").read_text("utf-8").splitlines()[1:]
    items = [{"text": line.partition("\t")[2]} for line in lines[:: len(lines) // count] if "\t" in line]
    with store() as (memory, path):
        memory.remember_many(items)
        memory.close()
        return path.read_bytes()


def outcome(old: str, new: str, unrelated: bytes) -> str:
    """What became of `old` when `new` arrived. Pairs may share a subject, so each gets a fresh copy of the store."""
    with store(unrelated) as (memory, _):
        stored = memory.remember(old).memory.id
        result = memory.remember(new)
    if stored in {result.memory.id, *(each.id for each in result.replaced)}:
        return str(result.action)
    if result.action != "created":
        return "confused"
    return "conflict" if stored in {each.id for each in result.conflicts} else "kept"


def share(outcomes: Outcomes, *wanted: str) -> float | None:
    return mean(each in wanted for each in outcomes)


def score_pairs(pairs: Sequence[dict], unrelated: bytes) -> Scores:
    found: dict[str, Outcomes] = {"replaces": [], "both": [], "same": [], "extends": []}
    for pair in pairs:
        found[pair["relation"]].append(outcome(pair["old"], pair["new"], unrelated))
    updates, both = found["replaces"], found["both"]
    return {
        "pairs": len(pairs),
        "updates or both-true dropped as duplicates": (updates + both).count("duplicate"),
        "both-true superseded or merged": share(both, "superseded", "merged"),
        "updates superseded": share(updates, "superseded"),
        "updates superseded or returned as conflicts": share(updates, "superseded", "conflict"),
        "both-true returned as conflicts": share(both, "conflict"),
        "restatements folded": share(found["same"], *FOLDED),
        "added details merged": share(found["extends"], "merged"),
        "an unrelated memory was changed": sum(each.count("confused") for each in found.values()),
    }


def score_paws(path: Path, unrelated: bytes) -> Scores:
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE) if row["label"] == "0"]
    found = [outcome(row["sentence1"], row["sentence2"], unrelated) for row in rows]
    return {
        "pairs that differ in meaning": len(found),
        "dropped or merged": share(found, *FOLDED),
        "superseded": share(found, "superseded"),
    }


def score_coding(folder: Path) -> Scores:
    """One developer's memories in order of writing, with `replaces` withheld."""
    counts, ids = Counter(), {}
    with store() as (memory, _):
        for row in coding.memories(folder):
            said = datetime.fromisoformat(row["created"]).replace(tzinfo=UTC)
            result = memory.remember(row["content"], title=row["topic"], at=said)
            ids[row["id"]], target = result.memory.id, ids.get(row["replaces"])
            replaced, conflicts = ({each.id for each in found} for found in (result.replaced, result.conflicts))
            counts["real replacements"] += bool(target)
            counts["superseded"] += target in replaced
            counts["superseded or returned as conflicts"] += target in replaced | conflicts
            counts["dropped as duplicates"] += result.action == "duplicate"
            counts["other memories superseded or merged"] += len(replaced - {target})
            counts["other memories returned as conflicts"] += len(conflicts - {target})
    return {"memories": len(ids), **counts}


def score_files(folder: Path) -> Scores:
    """Each instruction file is imported into a store of its own. Its claims should leave each other alone."""
    results = []
    for path in sorted(path for path in folder.rglob("*.md") if path.is_file()):
        with store() as (memory, _):
            results += memory.import_file(path).results
    return {
        "claims": len(results),
        "superseded or merged": sum(each.action in ("superseded", "merged") for each in results),
        "folded as duplicates": sum(each.action == "duplicate" for each in results),
        "returned a conflict": sum(bool(each.conflicts) for each in results),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--relations", type=existing, action="append", metavar="FILE", help="JSON Lines with old, new and relation")
    add("--paws", type=existing, metavar="FILE", help="a split of PAWS-Wiki, tab-separated")
    add("--coding", type=existing, metavar="DIR", help="the folder with memories.json")
    add("--memory-files", type=existing, metavar="DIR", help="CLAUDE.md files and the like")
    add("--json", action="store_true", help="print JSON instead of tables")
    options = parser.parse_args()
    unrelated = background()
    files = options.relations or sorted(DATA.glob("relations*.jsonl"))
    tables = [{path.stem: score_pairs(list(records(path)), unrelated) for path in files}]
    if options.paws:
        tables.append({"PAWS": score_paws(options.paws, unrelated)})
    if options.coding:
        tables.append({"coding memories": score_coding(options.coding)})
    if options.memory_files:
        tables.append({"instruction files": score_files(options.memory_files)})
    print(json.dumps(tables, indent=2) if options.json else "\n\n".join(table(each, 3) for each in tables))


if __name__ == "__main__":
    main()
