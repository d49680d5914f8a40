"""Fits the weights that say which sentences are worth keeping, and prints their cross-validated quality.

    python scripts/train_capture.py

The turns in data/turns.txt are model-written and model-labelled. The seed is fixed, so a run can be repeated.
"""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engram.curate.prose import spoken
from engram.curate.worth import DIMENSIONS, WEIGHTS_FILE, features, scale_of
from engram.domain.kinds import Kind
from engram.domain.settings import CaptureSettings, EncoderSettings
from engram.models.encoder import Encoder
from engram.models.source import download_model, find_model
from engram.write.classify import LEARNED_KINDS, WEIGHT_SCALE

DATA = Path(__file__).parent / "data"
FOLDS = 3
STEPS = 100
LEARNING_RATE = 0.5
MOMENTUM = 0.9
WEIGHT_DECAY = 0.0035
DROPOUT = 0.3
MIN_EXAMPLES = 3
MIN_WEIGHT = 0.03
# A larger input is penalised less, and these carry over to unseen text better than words do.
GENERAL_FEATURES = ("c:", "open:", "cue:", "tense:", "bias")
GENERAL_BOOST = 1.5
VECTOR_BOOST = 4.0
# The kind classifier's examples are all worth keeping, but they are tidy notes rather than speech.
NOTE_WEIGHT = 0.08


class Example(NamedTuple):
    text: str
    kind: Kind | None
    weight: float
    turn: int


def read_examples() -> list[Example]:
    examples, kind = [], None
    for number, line in enumerate((DATA / "turns.txt").read_text(encoding="utf-8").splitlines()):
        if line.startswith("="):
            kind = None if line.startswith("= drop") else Kind(line.split()[1])
        elif not line.startswith("#"):
            for place, turn in enumerate(line.split(" | ")):
                parts = re.split(r"[«»]", turn) if "«" in turn else ["", turn]
                examples += [
                    Example(each.text, kind if index % 2 else None, 1, number * 101 + place)
                    for index, part in enumerate(parts)
                    for each in spoken(part.strip())
                ]
    notes = (line.split("\t") for line in (DATA / "kinds.tsv").read_text(encoding="utf-8").splitlines()[1:])
    return examples + [Example(text, Kind(kind), NOTE_WEIGHT, -1) for kind, text in notes]


def fit(inputs: np.ndarray, targets: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression with dropout, averaged over the later steps."""
    random = np.random.default_rng(0)
    weights, velocity, total = np.zeros((3, inputs.shape[1], targets.shape[1]), np.float32)
    present, thinned = np.nonzero(inputs), inputs.copy()
    values = inputs[present] / (1 - DROPOUT)
    for step in range(STEPS):
        thinned[present] = values * (random.random(len(values), np.float32) >= DROPOUT)
        scores = thinned @ weights
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors = (odds / odds.sum(axis=1, keepdims=True) - targets) * (shares / shares.sum())[:, None]
        velocity = MOMENTUM * velocity - LEARNING_RATE * (thinned.T @ errors + WEIGHT_DECAY * weights)
        weights += velocity
        total += weights * (step >= STEPS // 2)
    return total / (STEPS // 2)


def fit_worth(inputs: np.ndarray, keeps: np.ndarray, shares: np.ndarray) -> np.ndarray:
    weights = fit(inputs, np.stack([~keeps, keeps], axis=1), shares)
    return weights[:, 1] - weights[:, 0]


def cross_validate(inputs: np.ndarray, keeps: np.ndarray, shares: np.ndarray, turns: np.ndarray) -> str:
    scores, spoken_ones = np.zeros(len(inputs)), turns >= 0
    for fold in range(FOLDS):
        held = spoken_ones & (turns % FOLDS == fold)
        scores[held] = inputs[held] @ fit_worth(inputs[~held], keeps[~held], shares[~held])
    kept = spoken_ones & (1 / (1 + np.exp(-scores)) >= CaptureSettings().sure)
    return f"precision {keeps[kept].mean():.1%}, recall {kept[keeps & spoken_ones].mean():.1%}"


def main() -> None:
    examples, settings = read_examples(), EncoderSettings()
    encoder = Encoder(find_model(settings) or download_model(settings), 1)
    present = [features(each.text) for each in examples]
    names = sorted(name for name, n in Counter(f for each in present for f in each).items() if n >= MIN_EXAMPLES)
    boost = [VECTOR_BOOST] * DIMENSIONS + [GENERAL_BOOST if n.startswith(GENERAL_FEATURES) else 1 for n in names]
    vectors = [encoder.encode(each.text).vector for each in examples]
    words = np.array([[name in each for name in names] for each in present]) * [[scale_of(each)] for each in present]
    inputs = (np.hstack([vectors, words]) * boost).astype(np.float32)
    keeps, shares = np.array([e.kind is not None for e in examples]), np.float32([e.weight for e in examples])
    kinds = np.array([[each.kind is kind for kind in LEARNED_KINDS] for each in examples])
    by_words = np.pad(fit_worth(inputs[:, DIMENSIONS:], keeps, shares), (DIMENSIONS, 0))
    columns = [by_words, fit_worth(inputs, keeps, shares), fit(inputs[keeps], kinds[keeps], shares[keeps] ** 0.5)]
    weights = np.column_stack(columns) * np.array(boost)[:, None]
    rows = [("feature", "by words", "with meaning", *LEARNED_KINDS)] + [
        (name, *np.rint(row * WEIGHT_SCALE).astype(int))
        for name, row in zip([*(f"v:{n}" for n in range(DIMENSIONS)), *names], weights, strict=True)
        if name.startswith("v:") or np.abs(row).max() >= MIN_WEIGHT
    ]
    WEIGHTS_FILE.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    turns = np.array([each.turn for each in examples])
    print(f"{len(set(turns)) - 1} turns, {len(examples)} sentences and notes, {len(rows) - 1} features", flush=True)
    print(f"{FOLDS}-fold cross-validation on sentences: {cross_validate(inputs, keeps, shares, turns)}")


if __name__ == "__main__":
    main()
