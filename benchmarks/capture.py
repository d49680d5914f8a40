"""Capture with no LLM: which labelled turns of ordinary chat become memories at once.

python -m benchmarks.capture --turns FILE [--half even|odd] [--no-model] [--show]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import Scores, existing, mean, note, records, table
from benchmarks.stores import scratch_home
from engram import Engram, Memory

LONG_WORDS = 20
HALVES = {"all": slice(None), "odd": slice(0, None, 2), "even": slice(1, None, 2)}


class Outcome(NamedTuple):
    label: dict[str, Any]
    memories: list[Memory]

    @property
    def is_whole(self) -> bool:
        text = " ".join(each.text for each in self.memories).lower()
        return bool(self.memories) and all(word.lower() in text for word in self.label["must_contain"])


def captured(label: dict[str, Any], memory: Engram) -> Outcome:
    memory.log(label["text"], session="s", role=label["role"])
    memory.curate(only=["capture"])
    return Outcome(label, memory.list())


def outcomes_of(labels: list[dict[str, Any]], home: Path) -> Iterator[Outcome]:
    """Each turn has an agent of its own, so that none is taken for a repeat of another."""
    for number, label in enumerate(labels):
        with Engram(f"agent{number}", store=str(home / "turns.db"), project=None) as memory:
            yield captured(label, memory)


def scores_of(outcomes: list[Outcome]) -> Scores:
    deserving = [each for each in outcomes if each.label["keep"]]
    return {
        "turns": len(outcomes),
        "deserving": len(deserving),
        "precision": mean(each.label["keep"] for each in outcomes if each.memories),
        "recall, with the words": mean(each.is_whole for each in deserving),
        "right kind": mean(each.memories[0].kind == each.label["kind"] for each in deserving if each.memories),
    }


def report_turns(labels: list[dict[str, Any]], home: Path, show: bool) -> None:
    outcomes = list(outcomes_of([each for each in labels if each["role"] == "user"], home))
    groups = {
        "all": outcomes,
        "short": [each for each in outcomes if len(each.label["text"].split()) < LONG_WORDS],
        "long": [each for each in outcomes if len(each.label["text"].split()) >= LONG_WORDS],
    }
    print(table({name: scores_of(group) for name, group in groups.items()}, 3))
    for each in outcomes if show else ():
        if not each.is_whole if each.label["keep"] else each.memories:
            note(f"{'missed' if each.label['keep'] else 'junk'}: {each.label['text']!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--turns", type=existing, metavar="FILE", help="JSON Lines with role, text, keep, kind and must_contain")
    add("--half", choices=HALVES, default="all", help="only the odd or the even lines")
    add("--no-model", action="store_true", help="capture without the encoder")
    add("--show", action="store_true", help="print the mistakes")
    options = parser.parse_args()
    with scratch_home({"encoder.model": "none"} if options.no_model else None) as home:
        if options.turns:
            report_turns(list(records(options.turns))[HALVES[options.half]], home, options.show)


if __name__ == "__main__":
    main()
