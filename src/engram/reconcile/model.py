"""A small network over the features. scripts/train_judge.py writes its weights."""

import json
from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engram.models.encoder import Floats

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


class Sight(StrEnum):
    """How much is known about a pair. Each has a network of its own."""

    WORDS = "words"
    COSINE = "cosine"
    VECTORS = "vectors"


class Evidence(NamedTuple):
    sight: Sight
    features: dict[str, float]
    probed: Floats
    """Empty without vectors."""


class Odds(NamedTuple):
    same: float
    replaces: float
    both: float


class Network(NamedTuple):
    """One hidden layer over the features, beside a linear layer over the features and the probed vectors."""

    features: list[str]
    hidden: Floats
    output: Floats
    direct: Floats

    def predict(self, evidence: Evidence) -> Odds:
        row = np.array([evidence.features[name] for name in self.features])
        scores = np.maximum(row @ self.hidden, 0) @ self.output + np.concatenate([row, evidence.probed]) @ self.direct
        raised = np.exp(scores - scores.max())
        return Odds(*(raised / raised.sum()).tolist())


@cache
def shipped_networks() -> Mapping[Sight, Network]:
    stored = json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))
    return {Sight(sight): Network(names, *map(np.array, layers)) for sight, (names, *layers) in stored.items()}
