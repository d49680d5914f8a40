"""Fits the networks of the judge that relates two statements, and prints their cross-validated verdicts.

Usage: python scripts/train_judge.py [--errors]
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engram.core.settings import EncoderSettings
from engram.language.judge.contrast import Contrast
from engram.language.judge.coverage import is_announced
from engram.language.judge.model import WEIGHTS_FILE, Evidence, Meanings, Network, Odds, Sight, gather, meanings_by
from engram.language.judge.statements import read
from engram.language.judge.verdict import is_ruled_out, relate
from engram.language.provider import EncoderProvider

DATA = Path(__file__).parent / "data"
FOLDS = 5
STEPS = 150
HIDDEN_UNITS = 48
DROPOUT = 0.3
LINEAR_PENALTY = 3.0
HIDDEN_PENALTY = 4.0
BYSTANDERS = 400
FITTED_AS = {"bystander": "both", "amends": "replaces"}
EXPECTED = {
    "same": {"same", "extends", "contained"},
    "extends": {"extends"},
    "replaces": {"replaces", "amends", "conflicts", "follows"},
    "amends": {"amends", "follows"},
}


class Example(NamedTuple):
    old: str
    new: str
    relation: str
    pair: Contrast
    evidence: dict[Sight, Evidence]


def example(old: str, new: str, relation: str, meanings: Meanings) -> Example:
    cosine = float(meanings(old).vector @ meanings(new).vector)
    pair = Contrast(read(old), read(new))
    found = (gather(pair, None), gather(pair, cosine), gather(pair, cosine, (meanings(old), meanings(new))))
    return Example(old, new, relation, pair, {each.sight: each for each in found})


def examples(meanings: Meanings) -> list[Example]:
    lines = [line for path in sorted(DATA.glob("relations*.jsonl")) for line in path.read_text("utf-8").splitlines()]
    labelled = [example(row["old"], row["new"], row["relation"], meanings) for row in map(json.loads, lines)]
    return labelled + bystanders(meanings, [each.new for each in labelled if is_announced(each.pair.new)])


def bystanders(meanings: Meanings, changes: list[str]) -> list[Example]:
    """Most look-alikes in a real store merely touch the same topic, as these separately written memories do."""
    texts = [line.partition("\t")[2] for line in (DATA / "kinds.tsv").read_text("utf-8").splitlines()[1:]]
    vectors = np.array([meanings(text).vector for text in texts])
    cosines = np.tril(vectors @ vectors.T, -1)
    near = [(texts[row.argmax()], text) for text, row in zip(texts, cosines, strict=True) if 0.25 < row.max() < 0.6]
    chosen = np.random.default_rng(0).permutation(len(near))[:BYSTANDERS]
    # A change is about one memory at most, however many it resembles.
    likest = ((texts[(vectors @ meanings(text).vector).argsort()[-3]], text) for text in changes)
    return [example(*pair, "bystander", meanings) for pair in (*(near[each] for each in chosen), *likest)]


def descend(layers: list[np.ndarray], gradients: Callable[[], list[np.ndarray]], penalty: float, rows: int) -> None:
    """Adam, in place, with a falling rate."""
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step in range(1, STEPS + 1):
        rate = 0.04 * (1 - step / STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for layer, mean, square, gradient in zip(layers, means, squares, gradients(), strict=True):
            slope = (gradient + penalty * layer) / rows
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)


def errors(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    raised = np.exp(scores - scores.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True) - targets


def fit_linear(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    weights = np.zeros((inputs.shape[1], targets.shape[1]), np.float32)
    descend([weights], lambda: [inputs.T @ errors(inputs @ weights, targets)], LINEAR_PENALTY, len(inputs))
    return weights


def fit_hidden(inputs: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    shapes = ((inputs.shape[1], HIDDEN_UNITS), (HIDDEN_UNITS, targets.shape[1]))
    hidden, output = (0.1 * random.standard_normal(shape, np.float32) for shape in shapes)

    def gradients() -> list[np.ndarray]:
        sums = inputs @ hidden
        gates = ((sums > 0) & (random.random(sums.shape, np.float32) > DROPOUT)) / np.float32(1 - DROPOUT)
        wrong = errors((sums * gates) @ output, targets)
        return [inputs.T @ (wrong @ output.T * gates), (sums * gates).T @ wrong]

    descend([hidden, output], gradients, HIDDEN_PENALTY, len(inputs))
    return [hidden, output]


def fit(known: list[Example], sight: Sight) -> Network:
    """The two halves are fitted apart and averaged, because they err on different pairs."""
    # Added detail is found by rule.
    known = [each for each in known if each.relation != "extends" and not is_ruled_out(each.pair)]
    labels = [Odds._fields.index(FITTED_AS.get(each.relation, each.relation)) for each in known]
    targets = np.eye(len(Odds._fields), dtype=np.float32)[labels]
    rows = np.array([list(each.evidence[sight].features.values()) for each in known], np.float32)
    probed = np.array([each.evidence[sight].probed for each in known], np.float32)
    # Centring is a linear map, since the first feature is a constant, so it folds into the weights.
    scaling = np.diag(0.4 / np.clip(rows.std(axis=0), 0.15, 0.4))
    scaling[0] = -rows.mean(axis=0) * scaling.diagonal()
    scaling[0, 0] = 1
    hidden, output = fit_hidden(rows @ scaling, targets)
    direct = fit_linear(np.hstack([rows @ scaling, probed]), targets)
    direct[: len(scaling)] = scaling @ direct[: len(scaling)]
    return Network(list(known[0].evidence[sight].features), scaling @ hidden, output / 2, direct / 2)


def held_out_odds(known: list[Example], sight: Sight) -> list[Odds]:
    # Pairs with the same old statement stay in one fold.
    fold_of = {old: n % FOLDS for n, old in enumerate(dict.fromkeys(each.old for each in known))}
    networks = [fit([each for each in known if fold_of[each.old] != fold], sight) for fold in range(FOLDS)]
    return [networks[fold_of[each.old]].predict(each.evidence[sight]) for each in known]


def cross_validate(known: list[Example], sight: Sight, show_errors: bool) -> None:
    counts = {each.relation: Counter() for each in known}
    for each, odds in zip(known, held_out_odds(known, sight), strict=True):
        cosine = each.evidence[sight].features.get("similarity")
        verdict = relate(each.pair, odds, sight, cosine)
        found = "unrelated" if is_ruled_out(each.pair, cosine) else verdict.relation
        counts[each.relation][found] += 1
        if show_errors and found not in EXPECTED.get(each.relation, {"unrelated", "follows"}):
            print(f"{each.relation} as {found} {verdict.strength:.2f}: {each.old} | {each.new}")
    for label, found in counts.items():
        shares = ", ".join(f"{relation} {count / found.total():.1%}" for relation, count in found.most_common())
        print(f"{sight:8}{found.total():4} {label:10}{shares}")


def save(networks: dict[Sight, Network]) -> None:
    stored = {
        sight: [names, *(layer.astype(float).round(3).tolist() for layer in layers)]
        for sight, (names, *layers) in networks.items()
    }
    WEIGHTS_FILE.write_text(json.dumps(stored, separators=(",", ":")) + "\n", "utf-8")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        encoder = EncoderProvider(EncoderSettings(), Path(scratch, "failure")).require()
    known = examples(meanings_by(encoder))
    for sight in Sight:
        cross_validate(known, sight, "--errors" in sys.argv and sight is Sight.VECTORS)
    save({sight: fit(known, sight) for sight in Sight})


if __name__ == "__main__":
    main()
