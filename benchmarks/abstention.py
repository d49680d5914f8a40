"""Does recall return nothing when it knows nothing, and only then? The queries in data/ are model-written.

Filler could answer an "unanswerable" query, so each lists the words of its subject, and is dropped if the filler has
them. That check misses a synonym that is not listed. Choose thresholds on the `tune` half, and report `held-out`.
"""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import coding
from benchmarks.common import Question, Scores, grouped_means, mean
from engram import Engram

DATA = Path(__file__).parent / "data"
SPLITS = ("tune", "held-out")


@dataclass(frozen=True)
class Queries:
    answerable: list[Question]
    unanswerable: list[Question]
    near_misses: dict[str, str]
    """Each query's word that no memory mentions."""
    left_out: int
    """How many queries were dropped because the store mentions their subject."""


def rows_of(name: str, splits: Sequence[str] = SPLITS) -> list[dict[str, str]]:
    with (DATA / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if row["split"] in splits]


def queries(folder: Path, splits: Sequence[str] = SPLITS, filler: Sequence[str] = ()) -> Queries:
    """The queries for the coding memories in `folder`, without those that the filler might answer."""
    rows = coding.memories(folder)
    stored = "\n".join([*(f"{row['topic']}\n{row['content']}" for row in rows), *filler]).lower()

    def absent(subject: str) -> bool:
        words = subject.lower().split("|")
        return not any(word in stored and re.search(rf"\b{re.escape(word)}", stored) for word in words)

    far, near = rows_of("unanswerable", splits), rows_of("near-misses", splits)
    unanswerable = [Question(row["query"], group=row["group"]) for row in far if absent(row["subject"])]
    near_misses = {row["query"]: row["missing"] for row in near if absent(row["missing"])}
    known = {row["id"] for row in rows}
    answerable = [
        Question(row["query"], coding.with_successors(row["expected"].split(), rows))
        for row in rows_of("answerable", splits)
        if known.issuperset(row["expected"].split())
    ]
    return Queries(answerable, unanswerable, near_misses, len(far) + len(near) - len(unanswerable) - len(near_misses))


def score(memory: Engram, asked: Queries, label: str) -> Scores:
    silent = [(each.group, not memory.recall(each.text)) for each in asked.unanswerable]
    answers = [(each, coding.ranked(memory, each)) for each in asked.answerable]
    near = [(word.lower(), memory.recall(query)) for query, word in asked.near_misses.items()]
    scores = {
        "unanswerable queries": len(silent),
        "unanswerable return nothing": mean(value for _, value in silent),
        **grouped_means("unanswerable return nothing", silent),
        "answerable queries": len(answers),
        "answerable return nothing": mean(not ids for _, ids in answers),
        "answerable hit@1": coding.hit_rate(answers, 1),
        "answerable hit@5": coding.hit_rate(answers, 5),
        "near misses": len(near),
        "near misses return nothing": mean(not hits for _, hits in near),
        "other near misses name the word": mean(_names(hits[0].missing, word) for word, hits in near if hits),
        "left out, as the store mentions their subject": asked.left_out,
    }
    return {f"{label}: {name}": value for name, value in scores.items()}


def _names(missing: Sequence[str], word: str) -> bool:
    return any(each.lower().removesuffix("'s") == word for each in missing)
