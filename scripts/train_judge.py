"""Fits the weights of the judge that relates two statements, and prints its cross-validated verdicts.

Usage: python scripts/train_judge.py [--errors]
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from engram.domain.settings import EncoderSettings, JudgeSettings
from engram.models.provider import EncoderProvider
from engram.reconcile.contrast import Contrast
from engram.reconcile.features import features
from engram.reconcile.judge import judge_texts
from engram.reconcile.model import WEIGHTS_FILE, Odds
from engram.reconcile.reading import read

EXAMPLES = Path(__file__).parent / "data" / "relations.jsonl"
FOLDS = 5
PENALTY = 0.8
STEPS = 1500
EXPECTED = {"same": {"same", "extends", "contained"}, "extends": {"extends"}, "replaces": {"replaces", "conflicts"}}


def with_similarity(pairs: list[dict]) -> list[dict]:
    with tempfile.TemporaryDirectory() as scratch:
        encode = EncoderProvider(EncoderSettings(), Path(scratch, "failure")).require().encode
    return [pair | {"similarity": float(encode(pair["old"]).vector @ encode(pair["new"]).vector)} for pair in pairs]


def regress(rows: list[dict[str, float]], labels: list[int]) -> dict[str, np.ndarray]:
    """Multinomial logistic regression, by gradient descent with momentum."""
    inputs = np.array([list(row.values()) for row in rows])
    targets = np.eye(len(Odds._fields))[labels]
    weights = velocity = np.zeros((inputs.shape[1], targets.shape[1]))
    for _ in range(STEPS):
        raised = np.exp(inputs @ weights)
        errors = raised / raised.sum(axis=1, keepdims=True) - targets
        velocity = 0.9 * velocity - 0.3 * (inputs.T @ errors + PENALTY * weights) / len(rows)
        weights = weights + velocity
    return dict(zip(rows[0], weights, strict=True))


def fit(pairs: list[dict]) -> dict[str, list[float]]:
    # Added detail is found by rule.
    pairs = [pair for pair in pairs if pair["relation"] in Odds._fields]
    labels = [Odds._fields.index(pair["relation"]) for pair in pairs]
    contrasts = [Contrast(read(pair["old"]), read(pair["new"])) for pair in pairs]
    full = regress([features(c, pair["similarity"]) for c, pair in zip(contrasts, pairs, strict=True)], labels)
    bare = regress([features(contrast, None) for contrast in contrasts], labels)
    return {name: [*row, *bare.get(name, np.zeros_like(row))] for name, row in full.items()}


def cross_validate(pairs: list[dict], show_errors: bool) -> None:
    # Pairs with the same old statement stay in one fold.
    fold_of = {old: n % FOLDS for n, old in enumerate(dict.fromkeys(pair["old"] for pair in pairs))}
    counts = Counter()
    for fold in range(FOLDS):
        weights = fit([pair for pair in pairs if fold_of[pair["old"]] != fold])
        for pair in (pair for pair in pairs if fold_of[pair["old"]] == fold):
            verdict = judge_texts(pair["old"], pair["new"], pair["similarity"], JudgeSettings(), weights)
            counts[pair["relation"], verdict.relation] += 1
            if show_errors and verdict.relation not in EXPECTED.get(pair["relation"], {"unrelated", "conflicts"}):
                print(f"{pair['relation']} as {verdict.relation} {verdict.strength:.2f}: {pair['old']} | {pair['new']}")
    for (label, relation), count in sorted(counts.items()):
        print(f"{label:9} judged {relation:10} {count:4}")


def main() -> None:
    pairs = with_similarity([json.loads(line) for line in EXAMPLES.read_text("utf-8").splitlines()])
    cross_validate(pairs, "--errors" in sys.argv)
    header = ["feature", *Odds._fields, *(f"{name}, no encoder" for name in Odds._fields)]
    rows = [header, *([name, *(f"{weight:.2f}" for weight in row)] for name, row in fit(pairs).items())]
    WEIGHTS_FILE.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")


if __name__ == "__main__":
    main()
