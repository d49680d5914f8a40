"""LoCoMo: one store a conversation, scored by the share of a question's evidence among the top turns."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.common import Question, Scores, grouped_means, mean, records
from benchmarks.stores import Place, kept_store
from engram import Engram

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def turns(sample: dict[str, Any]) -> list[dict[str, Any]]:
    """The conversation as arguments of `log`."""
    conversation = sample["conversation"]
    sessions = sorted((name for name in conversation if re.fullmatch(r"session_\d+", name)), key=lambda s: int(s[8:]))
    return [
        {
            "text": f"{turn['text']} {turn.get('blip_caption') or ''}".strip(),
            "session": session,
            "speaker": turn["speaker"],
            "at": datetime.strptime(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC),
            "ref": turn["dia_id"],
        }
        for session in sessions
        for turn in conversation[session]
    ]


def questions(sample: dict[str, Any]) -> list[Question]:
    """Those of categories 1 to 4 whose evidence names a turn that exists."""
    refs = {turn["ref"] for turn in turns(sample)}
    return [
        Question(each["question"], frozenset(evidence), group=CATEGORIES[each["category"]])
        for each in sample["qa"]
        if each["category"] in CATEGORIES
        and (evidence := refs.intersection(re.findall(r"D\d+:\d+", " ".join(each.get("evidence", [])))))
    ]


def stores(path: Path, keep: Place) -> Iterator[tuple[Engram, list[Question]]]:
    """Each store is open until the next is asked for. Its clock stands at the last session."""
    for sample in records(path):
        entries = turns(sample)
        now = max(entry["at"] for entry in entries)
        with kept_store(keep, "locomo", entries, partial(Engram.log_many, items=entries, embed=False), now) as memory:
            yield memory, questions(sample)


def score(cases: Iterable[tuple[Engram, list[Question]]]) -> Scores:
    asked = [
        (question, [hit.ref for hit in memory.search_log(question.text, limit=10)])
        for memory, its_questions in cases
        for question in its_questions
    ]

    def recalls(k: int) -> list[tuple[str, float]]:
        return [(each.group, len(each.gold.intersection(refs[:k])) / len(each.gold)) for each, refs in asked]

    return {
        "LoCoMo questions": len(asked),
        **{f"LoCoMo recall@{k}": mean(value for _, value in recalls(k)) for k in (10, 5)},
        **grouped_means("LoCoMo recall@10", recalls(10)),
    }
