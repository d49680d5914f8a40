"""One developer's memories: does the expected one come first, also when a word of the query is misspelt?"""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.common import Question, Scores, mean, records
from benchmarks.stores import Place, kept_store
from engram import Engram

MISSPELLING_ROUNDS = 5
SHORTEST_MISSPELT = 5


def memories(folder: Path) -> list[dict[str, Any]]:
    return sorted(records(folder / "memories.json"), key=lambda each: each["created"])


def with_successors(ids: Iterable[str], rows: Sequence[dict[str, Any]]) -> frozenset[str]:
    """A successor counts as what it replaced. `rows` are in order of writing."""
    found = set(ids)
    for row in rows:
        if row.get("replaces") in found:
            found.add(row["id"])
    return frozenset(found)


def questions(folder: Path) -> list[Question]:
    rows = memories(folder)
    return [
        Question(each["query"], with_successors(each["expected"], rows), frozenset(each["forbidden"]), each["slice"])
        for path in sorted(folder.glob("queries*.json"))
        for each in records(path)
    ]


def stores(folder: Path, keep: Place, filler: Sequence[str] = ()) -> Iterator[tuple[Engram, list[Question]]]:
    """The one store, a day after its last memory. A memory's `source` is its id in the data set."""
    rows = memories(folder)
    filling = partial(fill, rows=rows, filler=filler)
    with kept_store(keep, "coding", [rows, filler], filling, _created(rows[-1]) + timedelta(days=1)) as memory:
        yield memory, questions(folder)


def fill(memory: Engram, rows: Sequence[dict[str, Any]], filler: Sequence[str]) -> None:
    # Filler is dated across the same period, so that recency does not give the answers away.
    start, span = _created(rows[0]), _created(rows[-1]) - _created(rows[0])
    dated = ({"text": text, "at": start + span * n / len(filler)} for n, text in enumerate(filler))
    memory.remember_many(dated, embed=False, reconcile=False)
    ids: dict[str, str] = {}
    for row in rows:
        earlier = ids.get(row.get("replaces"))
        result = memory.remember(
            row["content"], title=row["topic"], at=_created(row), source=row["id"], replaces=earlier
        )
        ids[row["id"]] = result.memory.id


def _created(row: dict[str, Any]) -> datetime:
    time = datetime.fromisoformat(row["created"])
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def misspellings(path: Path) -> dict[str, list[str]]:
    """The wrong spellings of each word, from lines of `wrong->right`."""
    wrong_forms = defaultdict(list)
    for wrong, right in re.findall(r"^([a-z]+)->([a-z]+)$", path.read_text(encoding="utf-8"), re.MULTILINE):
        wrong_forms[right].append(wrong)
    return dict(wrong_forms)


def misspelt(query: str, wrong_forms: dict[str, list[str]], seed: int) -> str:
    """One longer word gets a known misspelling. If no word has one, two letters of the longest change places."""
    chance = random.Random(f"{seed} {query}")
    words = list(re.finditer(r"[^\W\d_]+", query))
    if known := [word for word in words if len(word[0]) >= SHORTEST_MISSPELT and word[0].lower() in wrong_forms]:
        word = chance.choice(known)
        wrong = chance.choice(wrong_forms[word[0].lower()])
    elif words:
        word = max(words, key=lambda each: len(each[0]))
        pairs = [at for at in range(len(word[0]) - 1) if word[0][at] != word[0][at + 1]]
        at = chance.choice(pairs or [0])
        wrong = word[0][:at] + word[0][at : at + 2][::-1] + word[0][at + 2 :]
    else:
        return query
    return query[: word.start()] + wrong + query[word.end() :]


def ranked(memory: Engram, question: Question) -> list[str | None]:
    return [hit.source for hit in memory.recall(question.text, limit=5)]


def hit_rate(asked: Iterable[tuple[Question, list[str | None]]], k: int) -> float | None:
    return mean(not question.gold.isdisjoint(ids[:k]) for question, ids in asked)


def score(memory: Engram, every: Sequence[Question], wrong_forms: dict[str, list[str]] | None = None) -> Scores:
    answerable = [question for question in every if question.gold]
    asked = [(question, ranked(memory, question)) for question in answerable]
    scores = {
        "Coding questions": len(answerable),
        "Coding hit@1": hit_rate(asked, 1),
        "Coding hit@5": hit_rate(asked, 5),
        "Coding, a forbidden memory outranks": mean(_outranked(each, ids) for each, ids in asked if each.forbidden),
        "Coding, unanswerable return nothing": mean(not ranked(memory, each) for each in every if not each.gold),
    }
    if wrong_forms is not None:
        typed = [
            replace(question, text=misspelt(question.text, wrong_forms, seed))
            for seed in range(MISSPELLING_ROUNDS)
            for question in answerable
        ]
        scores["Coding hit@1, misspelt"] = hit_rate(((each, ranked(memory, each)) for each in typed), 1)
    return scores


def _outranked(question: Question, ids: list[str | None]) -> bool:
    return next((each for each in ids if each in question.gold | question.forbidden), None) in question.forbidden
