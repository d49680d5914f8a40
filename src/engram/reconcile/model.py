"""A linear model over the features. scripts/train_judge.py writes its weights."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

Weights = Mapping[str, Sequence[float]]
WEIGHTS_FILE = Path(__file__).with_name("weights.tsv")


class Odds(NamedTuple):
    same: float
    replaces: float
    both: float


def predict(found: Mapping[str, float], weights: Weights) -> Odds:
    """A row of weights has three columns for use with the encoder, then three for use without."""
    start = 0 if "similarity" in found else len(Odds._fields)
    rows = [(weights[name], value) for name, value in found.items() if value]
    raised = [math.exp(sum(row[start + column] * value for row, value in rows)) for column in range(3)]
    return Odds(*(each / sum(raised) for each in raised))


@cache
def shipped_weights() -> Weights:
    _header, *lines = WEIGHTS_FILE.read_text(encoding="utf-8").splitlines()
    return {name: tuple(map(float, row)) for name, *row in (line.split("\t") for line in lines)}
