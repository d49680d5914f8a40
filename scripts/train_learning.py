"""Fits the weights that tell a way of working, and what is lasting, from talk of the task.

    python -m scripts.train_learning REAL_SESSIONS [--multilingual]

It prints the average precision on each person's prompts, of a model fitted without them. All labels are model-labelled.
The text under data/ is model-written. The real prompts are not in the project: name their folder.
"""

import argparse
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import existing, table
from benchmarks.real_sessions import PEOPLE, unpacked, users_turns
from engram.clients.claude import prompt_in
from engram.core.settings import MULTILINGUAL, EncoderSettings
from engram.features.learning.model import DIMENSIONS, MULTILINGUAL_WEIGHTS_FILE, SLOTS, WEIGHTS_FILE, Chances, features
from engram.features.learning.sentences import gist, requests_in, sentences_in
from engram.language.encoder import Encoder
from engram.language.source import download_model, find_model

DATA = Path(__file__).parent / "data"
STEPS, LEARNING_RATE = 150, 0.15
PENALTY, MEANING_PENALTY = 0.15, 0.15
WRITTEN_WEIGHT, NOTE_WEIGHT = 0.4, 0.1
# For each label, the right chances: way, lasting, lesson. None: it says nothing about that one.
TARGETS = {
    "way": (1, 0, 1),
    "lasting": (None, 1, 1),
    "lesson": (None, 0, 1),
    "rule": (1, 1, 1),
    "fact": (0, 1, 1),
    "pasted": (0, 0, 0),
    "task": (0, 0, 0),
}
SECTIONS = {"drop": "task", "feedback": "rule", "preference": "lasting", "skill": "lasting", "task": "lesson"}


class Example(NamedTuple):
    text: str
    prompt_chars: int
    label: str
    weight: float = 1
    person: str = ""


def pieces(prompt: str) -> Iterator[str]:
    for sentence in sentences_in(prompt):
        yield from dict.fromkeys([*requests_in(sentence.text), sentence.text])


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def real_examples(data: Path) -> Iterator[Example]:
    spans = defaultdict(list)
    for line in (DATA / "session-labels.tsv").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            turn, label, start, stop, _ = line.split("\t")
            spans[turn].append((label, set(range(int(start), int(stop)))))
    for person in PEOPLE:
        with tempfile.TemporaryDirectory() as folder:
            turns = [turn for path in unpacked(data, person, Path(folder)) for turn in users_turns(path)]
        for record, raw in {record["uuid"]: (record, raw) for record, raw in turns}.values():
            prompt = "" if record.get("isMeta") else prompt_in([raw])
            for text in pieces(prompt):
                yield Example(text, len(prompt), label_of(text, words_of(raw), spans[record["uuid"][:8]]), 1, person)


def label_of(text: str, prompt: list[str], spans: list[tuple[str, set[int]]]) -> str:
    words = words_of(text)
    start = next((at for at in range(len(prompt)) if prompt[at : at + len(words)] == words), len(prompt))
    place = set(range(start, start + len(words)))
    return next((label for label, span in spans if len(place & span) * 2 >= min(len(place), len(span))), "task")


def written_examples() -> Iterator[Example]:
    """A line with "=" names the label, and " | " separates turns. With «marks», the label is for what is inside."""
    for name in ("turns.txt", "requests.txt"):
        for line in (DATA / name).read_text("utf-8").splitlines():
            if line.startswith("="):
                label = line.split()[1] if name == "requests.txt" else SECTIONS.get(line.split()[1], "fact")
            elif not line.startswith("#"):
                for turn in line.split(" | "):
                    for index, part in enumerate(re.split(r"[«»]", turn) if "«" in turn else ["", turn]):
                        said = (each.text for each in sentences_in(part.strip()))
                        yield from (
                            Example(each, len(turn), label if index % 2 else "task", WRITTEN_WEIGHT) for each in said
                        )
    # These are tidy notes rather than speech, so they count for little.
    for line in (DATA / "kinds.tsv").read_text("utf-8").splitlines()[1:]:
        yield Example(text := line.split("\t")[1], len(text), "lasting", NOTE_WEIGHT)


class Examples:
    def __init__(self, data: Path, is_multilingual: bool = False) -> None:
        self.all = [*real_examples(data), *written_examples()]
        settings = EncoderSettings(model=MULTILINGUAL) if is_multilingual else EncoderSettings()
        encoder = Encoder(find_model(settings) or download_model(settings), 0)
        encoded = dict(encoder.encode_many([gist(each.text) for each in self.all]))
        self.vectors = np.array([encoded[number].vector for number in range(len(self.all))])
        # English words are no use in another language, so that model has only a bias beside the meaning.
        present = [{0: 1} if is_multilingual else features(each.text, each.prompt_chars) for each in self.all]
        self.rows = np.repeat(np.arange(len(present)), list(map(len, present)))
        self.slots = np.array([slot for each in present for slot in each])
        self.values = np.array([value for each in present for value in each.values()])
        self.targets = np.array([TARGETS[each.label] for each in self.all], dtype=float)
        self.people = np.array([each.person for each in self.all])

    def scores(self, weights: np.ndarray) -> np.ndarray:
        by_words = np.bincount(self.rows, self.values * weights[self.slots], len(self.all))
        return by_words + self.vectors @ weights[SLOTS:].astype(np.float32)

    def fitted(self, without: str | None = None) -> np.ndarray:
        """As `weights()` returns them."""
        counts = np.array([each.weight for each in self.all]) * (self.people != without)
        models = [[self._fit(target, counts, meaning) for target in self.targets.T] for meaning in (False, True)]
        return np.array(models).transpose(0, 2, 1).astype(np.float16)

    def _fit(self, target: np.ndarray, counts: np.ndarray, with_meaning: bool) -> np.ndarray:
        """Logistic regression, by Adam."""
        counts, target = counts * ~np.isnan(target), np.nan_to_num(target)
        weights, mean, square = np.zeros((3, SLOTS + DIMENSIONS))
        for step in range(1, STEPS + 1):
            errors = counts * (1 / (1 + np.exp(-self.scores(weights))) - target)
            by_words = np.bincount(self.slots, self.values * errors[self.rows], SLOTS) + PENALTY * weights[:SLOTS]
            by_meaning = with_meaning * (errors.astype(np.float32) @ self.vectors) + MEANING_PENALTY * weights[SLOTS:]
            slope = np.concatenate([by_words, by_meaning])
            mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
            rate = LEARNING_RATE * min(1, 2 - 2 * step / STEPS)
            weights -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        return weights


def average_precision(scores: np.ndarray, target: np.ndarray) -> float | None:
    right = target[~np.isnan(target)][np.argsort(-scores[~np.isnan(target)])]
    return float((np.cumsum(right) / np.arange(1, len(right) + 1)) @ right / right.sum()) if right.any() else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=existing, help="the folder with a.tar.xz to f.tar.xz")
    parser.add_argument("--multilingual", action="store_true", help="fit the weights for other languages instead")
    options = parser.parse_args()
    examples, report = Examples(options.sessions, options.multilingual), {}
    for person in PEOPLE:
        weights, own = examples.fitted(without=person), examples.people == person
        report[person] = {
            f"{name}, {model}": average_precision(examples.scores(column)[own], examples.targets[own, number])
            for model, columns in zip(("words", "meaning"), weights, strict=True)
            for number, (name, column) in enumerate(zip(Chances._fields, columns.T, strict=True))
        }
    print(table(report, 2))
    if options.multilingual:
        np.save(MULTILINGUAL_WEIGHTS_FILE, examples.fitted()[1, np.r_[0, SLOTS : SLOTS + DIMENSIONS]])
    else:
        np.save(WEIGHTS_FILE, examples.fitted())


if __name__ == "__main__":
    main()
