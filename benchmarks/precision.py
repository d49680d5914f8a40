"""How many of the hits answer the question? Over real memory files, real sessions and everyday notes.

python -m benchmarks.precision [--memory-files DIR] [--sessions DIR] [--split held-out] [--keep DIR]

The questions in data/questions.tsv are model-written and model-labelled, and so are the notes in data/notes.tsv. A
label is a digest of a memory's text, so no real text is kept here. Each store is wholly in one half.
"""

import argparse
import hashlib
import json
import random
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks.abstention import SPLITS, rows_of
from benchmarks.common import Question, Scores, existing, mean, records, table
from benchmarks.real_sessions import unpacked
from benchmarks.stores import kept_store, scratch_home
from engram import Engram

NOW = datetime(2026, 9, 1, tzinfo=UTC)
REPORTS, REPORT_CHARS = 110, range(150, 700)
Fill = Callable[[Engram], object]
Answered = tuple[Question, list[str]]
"""A question, and the labels of its hits."""


def label_of(text: str) -> str:
    return hashlib.blake2b(" ".join(text.split()).encode(), digest_size=3).hexdigest()


def fillers(memory_files: Path | None, sessions: Path | None, scratch: Path) -> dict[str, Fill]:
    """By the store's name, which starts with its source."""
    notes: dict[str, list[str]] = {}
    for row in rows_of("notes"):
        notes.setdefault(row["store"], []).append(row["text"])
    found: dict[str, Fill] = {name: partial(remember, texts) for name, texts in notes.items()}
    if memory_files:
        found |= {f"files/{each.name}": partial(_import, each) for each in sorted(memory_files.glob("*/*/"))}
    if sessions:
        found |= {f"sessions/{person}": partial(_from_sessions, sessions, person, scratch) for person in "abce"}
    return found


def remember(texts: list[str], memory: Engram) -> None:
    for text in texts:
        memory.remember(text)


def _import(folder: Path, memory: Engram) -> None:
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        memory.import_file(path)


def _from_sessions(data: Path, person: str, scratch: Path, memory: Engram) -> None:
    """The person's lessons, and the reports with which their agent ended a turn, as an agent would keep them."""
    lessons = [it["lesson"] for it in records(data / "lessons.jsonl") if it["person"] == person]
    reports = sorted({report for session in unpacked(data, person, scratch) for report in _reports(session)})
    remember([*lessons, *random.Random(0).sample(reports, min(REPORTS, len(reports)))], memory)


def _reports(session: Path) -> Iterator[str]:
    turns = [it for it in map(json.loads, session.read_text("utf-8").splitlines()) if "message" in it]
    for turn, following in pairwise(turns):
        if turn["type"] == "assistant" and isinstance(following["message"]["content"], str):
            text = turn["message"]["content"][-1].get("text", "")
            if len(text) in REPORT_CHARS:
                yield text


def stores(fills: dict[str, Fill], splits: list[str], keep: Path) -> Iterator[tuple[str, Engram, list[Question]]]:
    rows = rows_of("questions", splits)
    for name, fill in fills.items():
        asked = [
            Question(row["query"], frozenset(row["answers"].split()), group=row["group"])
            for row in rows
            if row["store"] == name
        ]
        if asked:
            with kept_store(keep, name.replace("/", "-"), name, fill, NOW) as memory:
                # A question whose answer is imported in other words by now has lost its label.
                known = {label_of(each.text) for each in memory.list(limit=10_000)}
                yield name, memory, [each for each in asked if each.gold <= known]


def scores_of(answered: list[Answered]) -> Scores:
    answerable = [(question.gold, hits) for question, hits in answered if question.gold]
    others = [(question.group, hits) for question, hits in answered if not question.gold]
    return {
        "answerable questions": len(answerable),
        "hits that answer, of all hits": mean(hit in gold for gold, hits in answerable for hit in hits),
        "the same, by question": mean(mean(hit in gold for hit in hits) or 0 for gold, hits in answerable if hits),
        "an answer is among the hits": mean(not gold.isdisjoint(hits) for gold, hits in answerable),
        "an answer is first": mean(not gold.isdisjoint(hits[:1]) for gold, hits in answerable),
        "answers returned, of all": mean(len(gold.intersection(hits)) / min(len(gold), 5) for gold, hits in answerable),
        "answerable return nothing": mean(not hits for _, hits in answerable),
        "unanswerable questions": len(others),
        "another subject returns nothing": mean(not hits for group, hits in others if group == "far"),
        "the store's subject returns nothing": mean(not hits for group, hits in others if group == "near"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory-files", type=existing, metavar="DIR", help="with a folder for each KIND/PROJECT")
    parser.add_argument("--sessions", type=existing, metavar="DIR", help="with a.tar.xz and so on, and lessons.jsonl")
    parser.add_argument("--split", choices=SPLITS, default="tune")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the stores here, and reuse the complete ones")
    parser.add_argument("--model", help="another encoder, as in the setting encoder.model")
    options = parser.parse_args()
    answered: dict[str, list[Answered]] = {}
    with scratch_home({"encoder.model": options.model} if options.model else None) as home:
        fills = fillers(options.memory_files, options.sessions, home)
        for name, memory, questions in stores(fills, [options.split], options.keep or home):
            found = [(each, [label_of(hit.text) for hit in memory.recall(each.text)]) for each in questions]
            answered.setdefault(name.split("/")[0], []).extend(found)
    answered["all"] = [each for found in answered.values() for each in found]
    answered["all but reworded"] = [each for each in answered["all"] if each[0].group != "reworded"]
    print(table({source: scores_of(found) for source, found in answered.items()}, 3))


if __name__ == "__main__":
    main()
