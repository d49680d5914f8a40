"""Does `remember` fold, supersede and keep the right things? Each pair meets in a store of unrelated memories.

Usage: python -m benchmarks.reconciling [--relations FILE]... [--paws FILE] [--coding DIR] [--memory-files DIR]
    [--sessions DIR]...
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
from typing import NamedTuple

from benchmarks import coding
from benchmarks.common import Scores, existing, mean, records, table
from engram import Engram, Memory, Remembered
from engram.features.importing.reader import read_file
from engram.language.shape import sentences
from engram.language.typed import typed

DATA = Path(__file__).parent / "data"
FOLDED = ("duplicate", "merged")
TIES = ("contradicts", "amends", "follows")
MOST_CLAIMS = 60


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


class Outcome(NamedTuple):
    action: str
    """What became of the old statement: an action, or "kept"."""
    is_remarked: bool
    is_tied: bool
    is_lost: bool
    """Some statement is no longer in use."""
    answers: list[str]
    """"old", "new" or "other", for each hit of the pair's question."""


def outcome(old: str, new: str, unrelated: bytes, question: str | None = None) -> Outcome:
    """Pairs may share a subject, so each gets a fresh copy of the store."""
    with store(unrelated) as (memory, _):
        stored = memory.remember(old).memory.id
        result = memory.remember(new)
        names = {stored: "old", result.memory.id: "new"}
        is_remarked = any(memory.get(each).notes for each in names)
        is_tied = any(it.link in TIES and it.memory.id == stored for it in memory.neighbours(result.memory.id))
        answers = [names.get(hit.id, "other") for hit in memory.recall(question)] if question else []
    is_joined = stored in {result.memory.id, *(each.id for each in result.replaced)}
    action = str(result.action) if is_joined else "kept"
    return Outcome(action, is_remarked, is_tied, result.action != "created", answers)


def first_in_one_store(changes: Sequence[dict]) -> int:
    """Where all the changes meet, a wrong guess can take the first place."""
    with store() as (memory, _):
        for side in ("old", "new"):
            for pair in changes:
                memory.remember(pair[side])
        return sum([hit.text for hit in memory.recall(pair["question"])[:1]] == [pair["new"]] for pair in changes)


def score_pairs(pairs: Sequence[dict], unrelated: bytes) -> Scores:
    found: dict[str, list[Outcome]] = {"replaces": [], "amends": [], "both": [], "same": [], "extends": []}
    for pair in pairs:
        found[pair["relation"]].append(outcome(pair["old"], pair["new"], unrelated, pair.get("question")))
    updates, parts, both = found["replaces"], found["amends"], found["both"]
    labelled = (pair for relation in ("replaces", "amends") for pair in pairs if pair["relation"] == relation)
    asked = [each for each, pair in zip(updates + parts, labelled, strict=True) if "question" in pair]
    return {
        "both-true pairs": len(both),
        "both-true: one left use": sum(each.is_lost for each in both),
        "both-true: a remark or a question": sum(each.is_remarked for each in both),
        "both-true: linked, so that the newer comes first": sum(each.is_tied for each in both),
        "partial changes": len(parts),
        "partial: the rest left use": sum(each.is_lost for each in parts),
        "partial: remarked on": sum(each.is_remarked for each in parts),
        "changes with a question": len(asked),
        "the new value comes first": sum(each.answers[:1] == ["new"] for each in asked),
        "the same, with all changes in one store": first_in_one_store([each for each in pairs if "question" in each]),
        "the question finds only the old value": sum("old" in it.answers and "new" not in it.answers for it in asked),
        "the question finds neither": sum({"old", "new"}.isdisjoint(each.answers) for each in asked),
        "whole changes": len(updates),
        "whole: superseded": sum(each.action == "superseded" for each in updates),
        "whole: remarked on": sum(each.is_remarked for each in updates),
        "changes dropped as duplicates": sum(each.action == "duplicate" for each in updates + parts),
        "restatements folded": mean(each.action in FOLDED for each in found["same"]),
        "added details merged": mean(each.action == "merged" for each in found["extends"]),
    }


def score_paws(path: Path, unrelated: bytes) -> Scores:
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE) if row["label"] == "0"]
    found = [outcome(row["sentence1"], row["sentence2"], unrelated).action for row in rows]
    return {
        "pairs that differ in meaning": len(found),
        "dropped or merged": mean(each in FOLDED for each in found),
        "superseded": mean(each == "superseded" for each in found),
    }


def score_coding(folder: Path) -> Scores:
    """One developer's memories in order of writing, with `replaces` withheld."""
    counts, ids = Counter(), {}
    with store() as (memory, _):
        for row in coding.memories(folder):
            said = datetime.fromisoformat(row["created"]).replace(tzinfo=UTC)
            result = memory.remember(row["content"], title=row["topic"], at=said)
            ids[row["id"]], target = result.memory.id, ids.get(row["replaces"])
            replaced = {each.id for each in result.replaced}
            tied = {each.memory.id for each in memory.neighbours(result.memory.id) if each.link in TIES}
            counts["real replacements"] += bool(target)
            counts["superseded"] += target in replaced
            counts["superseded or linked"] += target in replaced | tied
            counts["dropped as duplicates"] += result.action == "duplicate"
            counts["other memories superseded or merged"] += len(replaced - {target})
            counts["other memories linked"] += len(tied - {target})
    return {"memories": len(ids), **counts}


def remembered_in_turn(path: Path) -> tuple[list[Remembered], list[Memory]]:
    """A file's claims all hold together. Here they are said one by one, as if nothing told so."""
    texts = list(dict.fromkeys(claim.fields["text"] for claim in read_file(path).claims))[:MOST_CLAIMS]
    with store() as (memory, _):
        return [memory.remember(text) for text in texts], memory.list(limit=MOST_CLAIMS)


def score_files(folder: Path) -> Scores:
    counts = Counter()
    for path in sorted(path for path in folder.rglob("*.md") if path.is_file()):
        results, held = remembered_in_turn(path)
        counts["claims"] += len(results)
        counts.update(str(each.action) for each in results if each.action != "created")
        counts["with a remark"] += sum(bool(each.notes) for each in held)
    return dict(counts)


def disputed_in_sessions(folder: Path) -> tuple[int, int, list[Memory]]:
    """Sentences of a person's earlier prompts are the memories, and the later prompts are logged."""
    prompts = [text for path in sorted(folder.glob("*.jsonl")) for text in prompts_in(path)]
    earlier, later = prompts[: len(prompts) // 2], prompts[len(prompts) // 2 :]
    said = (text[start:end].strip() for text in map(typed, earlier) for start, end in sentences(text))
    texts = [each for each in dict.fromkeys(said) if 5 <= len(each.split()) <= 30 and not each.endswith("?")][-300:]
    with store() as (memory, _):
        memory.remember_many([{"text": text, "kind": "fact"} for text in texts], embed=False, reconcile=False)
        for text in later:
            memory.log_many([{"text": text, "session": "later"}], embed=False)
        return len(texts), len(later), [each for each in memory.list(limit=len(texts)) if each.notes]


def prompts_in(path: Path) -> Iterator[str]:
    for row in records(path):
        content = row.get("message", {}).get("content") if row.get("type") == "user" else None
        if isinstance(content, str) and content.strip():
            yield content[:20_000]


def score_sessions(folder: Path) -> Scores:
    memories, prompts, disputed = disputed_in_sessions(folder)
    return {"memories": memories, "later prompts": prompts, "memories with a remark": len(disputed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--relations", type=existing, action="append", metavar="FILE", help="JSON Lines with old, new and relation")
    add("--paws", type=existing, metavar="FILE", help="a split of PAWS-Wiki, tab-separated")
    add("--coding", type=existing, metavar="DIR", help="the folder with memories.json")
    add("--memory-files", type=existing, metavar="DIR", help="CLAUDE.md files and the like")
    add("--sessions", type=existing, action="append", metavar="DIR", help="one person's Claude Code transcripts")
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
    if options.sessions:
        tables.append({folder.name: score_sessions(folder) for folder in options.sessions})
    print(json.dumps(tables, indent=2) if options.json else "\n\n".join(table(each, 3) for each in tables))


if __name__ == "__main__":
    main()
