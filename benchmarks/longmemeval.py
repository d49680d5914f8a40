"""LongMemEval: one store a question, scored by the gold sessions among the top five."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.common import Question, Scores, grouped_means, mean, records
from benchmarks.stores import Place, digest, kept_store
from engram import Engram


def turns(sample: dict[str, Any]) -> list[dict[str, Any]]:
    """The haystack as arguments of `log`. Session ids are hashed, because the gold ones start with `answer_`."""
    sessions = zip(sample["haystack_session_ids"], sample["haystack_dates"], sample["haystack_sessions"], strict=True)
    return [
        {"text": turn["content"], "role": turn["role"], "session": digest(session), "at": _time(date)}
        for session, date, its_turns in sessions
        for turn in its_turns
        if turn["content"].strip()
    ]


def stores(path: Path, keep: Place) -> Iterator[tuple[Engram, list[Question]]]:
    """Each store is open until the next is asked for. Its clock stands at the question's date."""
    for sample in records(path):
        if sample["question_id"].endswith("_abs"):
            continue
        entries, gold = turns(sample), frozenset(map(digest, sample["answer_session_ids"]))
        fill = partial(Engram.log_many, items=entries, embed=False)
        with kept_store(keep, "longmemeval", entries, fill, _time(sample["question_date"])) as memory:
            yield memory, [Question(sample["question"], gold, group=sample["question_type"])]


def score(cases: Iterable[tuple[Engram, list[Question]]]) -> Scores:
    asked = [
        (question, [hit.session for hit in memory.search_log(question.text, limit=5, by="session")])
        for memory, questions in cases
        for question in questions
    ]
    complete = [(each.group, each.gold.issubset(sessions)) for each, sessions in asked]
    return {
        "LongMemEval questions": len(asked),
        **{f"LongMemEval any@{k}": mean(not each.gold.isdisjoint(top[:k]) for each, top in asked) for k in (1, 5)},
        "LongMemEval all@5": mean(value for _, value in complete),
        **grouped_means("LongMemEval all@5", complete),
    }


def _time(text: str) -> datetime:
    day, *_, time = text.split()
    return datetime.strptime(f"{day} {time}", "%Y/%m/%d %H:%M").replace(tzinfo=UTC)
