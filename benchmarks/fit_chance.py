"""Fit the bar below which recall returns nothing, on the `tune` halves of benchmarks.precision and .abstention."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import abstention, coding, filler, precision
from benchmarks.common import Question, add_shared_options, existing, mean, table
from benchmarks.stores import kept_store, scratch_home
from engram import Engram
from engram.search import chance

NOT_ABOUT_CODE = ("notes/household", "notes/research-lab")
AMONG_MANY = "notes/backend-team"
CODING_COUNTS = 3  # times, as the only real store of an agent's own notes, and the only large one
SPARSE = (4, 16)  # a new user's store is made of every fourth note, or every sixteenth
SHARES = {"answerable": 1.0, "far": 1.0, "borrowed": 1.5, "near": 0.5}
ABSTENTION, IN_LARGE = 0.958, 0.915  # of `far`, which in the small stores is easier than what people ask
SHRINKAGE = 1e-3


class Case(NamedTuple):
    source: str
    group: str
    signs: dict[str, float]
    """Empty where the bar does not decide."""
    is_silent: bool


def asked(source: str, memory: Engram, questions: list[Question]) -> Iterator[Case]:
    signs, seen = chance.signs, {}
    with patch.object(chance, "signs", lambda *given: seen.update(signs(*given)) or seen):
        for each in questions:
            seen.clear()
            is_silent = not memory.recall(each.text)
            yield Case(source, "answerable" if each.gold else each.group, dict(seen), is_silent)


def borrowed(store: str) -> list[Question]:
    """Questions that were written for a store of another walk of life. Only their subject tells them from its own."""
    rows = [row for row in abstention.rows_of("questions", ["tune"]) if row["answers"]]
    others = [row["query"] for row in rows if (row["store"] in NOT_ABOUT_CODE) != (store in NOT_ABOUT_CODE)]
    return [
        Question(query, group="borrowed") for query in np.random.default_rng(len(store)).choice(others, 25).tolist()
    ]


def cases(options: argparse.Namespace, keep: Path) -> Iterator[Case]:
    fills = precision.fillers(options.memory_files, options.sessions, keep)
    for name, memory, questions in precision.stores(fills, ["tune"], keep):
        yield from asked(name.split("/")[0], memory, questions + borrowed(name))
        texts = sorted(each.text for each in memory.list(limit=1000)) if name.startswith("notes/") else []
        for some in (texts[start::step] for step in SPARSE for start in range(4) if texts):
            labels = set(map(precision.label_of, some))
            own = [each for each in questions if each.gold & labels]
            others = [each for each in questions + borrowed(name) if each.group in ("far", "borrowed")]
            with kept_store(keep, "few", some, partial(precision.remember, some), precision.NOW) as few:
                yield from asked("few notes", few, own + others[len(labels) % 4 :: 4])
    for padding in ([], filler.texts(9842, options.memory_files, options.locomo, options.longmemeval)):
        for memory, own in coding.stores(options.coding, keep, padding):
            more = abstention.queries(options.coding, ["tune"], padding)
            questions = [Question(each.text, each.gold, group="far") for each in own] + more.answerable
            questions += [Question(each.text, group="far") for each in more.unanswerable]
            questions += [Question(each, group="near") for each in more.near_misses]
            yield from CODING_COUNTS * list(asked(f"coding, {len(padding):,} more", memory, questions))
            if padding:  # the coding memories are long, so short answers are put among them too
                fills[AMONG_MANY](memory)
                rows = [it for it in abstention.rows_of("questions") if it["store"] == AMONG_MANY and it["answers"]]
                short = [Question(it["query"], frozenset(it["answers"].split())) for it in rows]
                yield from asked("notes among them", memory, short)


def fit(every: list[Case], names: list[str]) -> dict[str, float]:
    """A logistic regression, whose bar is then moved to where enough of the unanswerable get nothing."""
    doubtful = [case for case in every if case.signs]
    signs = np.array([[case.signs[name] for name in names] for case in doubtful])
    wanted = np.array([case.group == "answerable" for case in doubtful])
    shares, weights = np.array([SHARES[case.group] for case in doubtful]), np.zeros(len(names))
    for _ in range(25):
        odds = 1 / (1 + np.exp(-signs @ weights))
        curvature = signs.T * (shares * odds * (1 - odds)) @ signs + SHRINKAGE * np.eye(len(names))
        weights -= np.linalg.solve(curvature, signs.T @ (shares * (odds - wanted)) + SHRINKAGE * weights)
    is_far, is_large = np.array([case.group == "far" for case in doubtful]), signs[:, names.index("large store")] > 1
    for name, (rows, share) in {"always": (~is_large, ABSTENTION), "large store": (is_large, IN_LARGE)}.items():
        some = signs[is_far & rows]
        weights[names.index(name)] -= np.quantile(some @ weights / some[:, names.index(name)], share)
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


def silences(every: list[Case], weights: dict[str, float]) -> str:
    def is_silent(case: Case) -> bool:
        return sum(case.signs[name] * each for name, each in weights.items()) < 0 if case.signs else case.is_silent

    return table(
        {
            source: {
                f"{group} return nothing": mean(is_silent(it) for it in every if it[:2] == (source, group))
                for group in SHARES
            }
            for source in dict.fromkeys(case.source for case in every)
        },
        3,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_shared_options(parser)
    parser.add_argument("--coding", type=existing, metavar="DIR", required=True, help="a folder with memories.json")
    parser.add_argument("--sessions", type=existing, metavar="DIR", help="with a.tar.xz and so on, and lessons.jsonl")
    options = parser.parse_args()
    with scratch_home() as home:
        every = list(cases(options, options.keep or home))
    weights = fit(every, list(chance.WEIGHTS))
    print(weights, silences(every, weights), sep="\n")


if __name__ == "__main__":
    main()
