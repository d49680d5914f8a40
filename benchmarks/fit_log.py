"""Fit the weights of the log's ranking, and score them on conversations and questions left out of the fit."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks import locomo, longmemeval
from benchmarks.common import Question, add_shared_options
from benchmarks.stores import scratch_home
from engram import Engram
from engram.db.database import Corpus
from engram.runtime import Context
from engram.search.candidates import searching
from engram.search.log import WEIGHTS, measured

SIGNALS = list(WEIGHTS)
CURRENT = np.array(list(WEIGHTS.values()))
FOLDS = 5
SHARPNESS = 20
"""Turns scores into odds. It sets only the scale of the weights."""
SHARES = {"turn": 1.0, "session": 0.5}
SHRINKAGE = 2e-4
LIMITS = {"turn": 10, "session": 5}
WRONG_ODDS = 1 / 3
"""A right answer need only be among the first few, so a wrong one counts for less against it."""


@dataclass(frozen=True)
class Case:
    fold: int
    by: str
    gold: frozenset[str]
    names: list[str]
    """Each candidate turn's own name, or its session's."""
    signals: np.ndarray

    def ranking(self, weights: np.ndarray) -> list[int]:
        """The best row of each name, best first."""
        order = np.argsort(-self.signals @ weights)
        return list({self.names[row]: row for row in order[::-1]}.values())

    def top(self, weights: np.ndarray, k: int) -> set[str]:
        rows = sorted(self.ranking(weights), key=lambda row: -self.signals[row] @ weights)
        return {self.names[row] for row in rows[:k]}


def candidates(ctx: Context, query: str, by: str) -> tuple[list[str], np.ndarray]:
    """All that `search_log` would rank, by name, and their signals."""
    with searching(ctx, Corpus.TURNS, query) as search:
        positions, signals = measured(search, by, LIMITS[by])
        names = dict(search.db.rows(f"SELECT seq, {'ref' if by == 'turn' else 'session'} FROM turns"))
        columns = [signals.get(name, np.zeros(len(positions))) for name in SIGNALS]
        return [names[item] for item in search.shelf.item[positions].tolist()], np.array(columns, float).T


def cases(stores: Iterable[tuple[Engram, list[Question]]], by: str) -> list[Case]:
    return [
        Case(number % FOLDS, by, question.gold, *memory.run(candidates, question.text, by))
        for number, (memory, questions) in enumerate(stores)
        for question in questions
    ]


def fit(training: Sequence[Case]) -> np.ndarray:
    """Newton's method on a softmax loss: each right answer against all the wrong ones."""
    weights = CURRENT * SHARPNESS
    counts = {by: sum(case.by == by for case in training) for by in SHARES}
    for _ in range(8):
        gradient, curvature = SHRINKAGE * weights, SHRINKAGE * np.eye(len(weights))
        for case in training:
            rows = case.ranking(weights)
            signals, right = case.signals[rows], np.array([case.names[row] in case.gold for row in rows])
            for answer in np.flatnonzero(right):
                odds = np.exp(signals @ weights) * (WRONG_ODDS * ~right + (np.arange(len(rows)) == answer))
                odds /= odds.sum()
                expected, share = odds @ signals, SHARES[case.by] / counts[case.by] / right.sum()
                gradient = gradient + share * (expected - signals[answer])
                curvature += share * ((signals.T * odds) @ signals - np.outer(expected, expected))
        weights = weights - 0.7 * np.linalg.solve(curvature, gradient)
    return weights / SHARPNESS


def report(label: str, every: Sequence[Case], weights_by_fold: Sequence[np.ndarray]) -> None:
    def shares(by: str, k: int) -> np.ndarray:
        asked = [case for case in every if case.by == by]
        return np.array([len(case.top(weights_by_fold[case.fold], k) & case.gold) / len(case.gold) for case in asked])

    locomo_scores = f"LoCoMo recall@10 {shares('turn', 10).mean():.3f}, @5 {shares('turn', 5).mean():.3f}"
    first, complete = shares("session", 1) > 0, shares("session", 5) == 1
    print(f"{label}: {locomo_scores}; LongMemEval all@5 {complete.mean():.3f}, any@1 {first.mean():.3f}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_log", description=__doc__)
    add_shared_options(parser)
    options = parser.parse_args(arguments)
    if not (options.locomo and options.longmemeval):
        parser.error("give both --locomo and --longmemeval")
    with scratch_home() as scratch:
        keep = options.keep or scratch
        every = cases(locomo.stores(options.locomo, keep), "turn")
        every += cases(longmemeval.stores(options.longmemeval, keep), "session")
    report("Current weights", every, [CURRENT] * FOLDS)
    report("Cross-validated", every, [fit([case for case in every if case.fold != fold]) for fold in range(FOLDS)])
    print("WEIGHTS =", {name: round(float(weight), 3) for name, weight in zip(SIGNALS, fit(every), strict=True)})


if __name__ == "__main__":
    main()
