"""Fits the weights of the kind classifier and prints its cross-validated accuracy.

    python scripts/train_classifier.py

The examples in data/kinds*.tsv are model-written and model-labelled. The seed is fixed, so a run can be repeated.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from engram.core.kinds import Kind
from engram.language.grammar import features
from engram.memories.classifier import LEARNED_KINDS, WEIGHT_SCALE, WEIGHTS_FILE, predict

Example = tuple[set[str], Kind]

EXAMPLE_FILES = [Path(__file__).parent / "data" / name for name in ("kinds.tsv", "kinds-leave.tsv")]
FOLDS = 5
STEPS = 200
AVERAGED_STEPS = 100
LEARNING_RATE = 0.5
MOMENTUM = 0.9
WEIGHT_DECAY = 0.001
# Hiding a share of the features at each step keeps the model from leaning on any single cue.
DROPOUT = 0.3
# Features that are rarer or weaker than this are left out of the file.
MIN_EXAMPLES = 2
MIN_WEIGHT = 0.1
# Word classes carry over to unseen text better than words do; a larger input is penalised less.
GENERAL_FEATURES = ("c:", "open:", "commands:", "tense:")
GENERAL_BOOST = 1.6


def read_examples() -> list[Example]:
    lines = (line for each in EXAMPLE_FILES for line in each.read_text(encoding="utf-8").splitlines())
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return [(features(text), Kind(kind)) for kind, text in rows]


def train(examples: list[Example]) -> dict[str, list[int]]:
    """Each useful feature's weights, one for each kind."""
    counts = Counter(feature for present, _ in examples for feature in present)
    names = sorted(name for name, count in counts.items() if count >= MIN_EXAMPLES)
    boost = np.array([GENERAL_BOOST if name.startswith(GENERAL_FEATURES) else 1.0 for name in names])
    inputs = np.array([[name in present for name in names] for present, _ in examples]) * boost
    targets = np.array([[kind is label for kind in LEARNED_KINDS] for _, label in examples])
    weights = fit_softmax(inputs, targets) * boost[:, None]
    return {
        name: np.rint(row * WEIGHT_SCALE).astype(int).tolist()
        for name, row in zip(names, weights, strict=True)
        if np.abs(row).max() >= MIN_WEIGHT
    }


def fit_softmax(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression by gradient descent, averaged over the later steps to cancel dropout's noise."""
    random = np.random.default_rng(0)
    weights, velocity, total = np.zeros((3, inputs.shape[1], targets.shape[1]))
    present = np.nonzero(inputs)
    thinned = inputs.copy()
    for step in range(STEPS):
        thinned[present] = inputs[present] * (random.random(len(present[0])) >= DROPOUT) / (1 - DROPOUT)
        scores = thinned @ weights
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        gradient = thinned.T @ (odds - targets) / len(inputs) + WEIGHT_DECAY * weights
        velocity = MOMENTUM * velocity - LEARNING_RATE * gradient
        weights += velocity
        if step >= STEPS - AVERAGED_STEPS:
            total += weights
    return total / AVERAGED_STEPS


def cross_validate(examples: list[Example]) -> list[tuple[Kind, Kind]]:
    """Every example's label, with the guess of a model that did not see it."""
    outcomes = []
    for fold in range(FOLDS):
        weights = train([example for index, example in enumerate(examples) if index % FOLDS != fold])
        outcomes += [(label, predict(present, weights)) for present, label in examples[fold::FOLDS]]
    return outcomes


def main() -> None:
    examples = read_examples()
    weights = train(examples)
    rows = [("feature", *LEARNED_KINDS), *((name, *row) for name, row in weights.items())]
    WEIGHTS_FILE.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    outcomes = cross_validate(examples)
    right_type = np.mean([label.type is guess.type for label, guess in outcomes])
    right_kind = np.mean([label is guess for label, guess in outcomes])
    print(f"{len(examples)} examples, {len(weights)} features")
    print(f"{FOLDS}-fold cross-validation: type {right_type:.1%}, kind {right_kind:.1%}")


if __name__ == "__main__":
    main()
