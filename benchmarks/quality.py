"""Measure how well Engram retrieves. Each data set that is given adds its rows."""

import argparse
import json
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar
from unittest.mock import patch

from benchmarks import abstention, coding, filler, locomo, longmemeval
from benchmarks.common import Scores, add_shared_options, existing, mean, note, table
from benchmarks.stores import Overrides, Place, scratch_home
from engram import EngramError
from engram.search.log import WEIGHTS

T = TypeVar("T")


class Ablation(NamedTuple):
    log: dict[str, float] = {}  # noqa: RUF012
    """Weights of the log's signals."""
    constants: dict[str, float] = {}  # noqa: RUF012
    """By their names under `engram.search`."""
    settings: Overrides = {}  # noqa: RUF012


ABLATIONS = {
    # The other signals take over its weight.
    "no late interaction": Ablation(
        dict.fromkeys(("late", "related", "answer", "window_late", "session_late"), 0)
        | {"meaning": 0.3, "keywords": 0.25, "window": 0.2, "session": 0.2},
        dict.fromkeys(("ranking._LATE_WEIGHT", "ranking._OPENING_WEIGHT"), 0)
        | {"ranking.MEANING_WEIGHT": 0.55, "ranking._KEYWORDS_WEIGHT": 0.45},
    ),
    "no sentence vectors": Ablation(
        dict.fromkeys(("meaning", "window_meaning", "session_meaning", "commonplace", "kinship"), 0),
        {"ranking.MEANING_WEIGHT": 0},
    ),
    "keywords alone": Ablation(settings={"encoder.model": "none"}),
    "no neighbouring turns": Ablation(dict.fromkeys(("window_meaning", "answer", "window_late", "window"), 0)),
    "no session": Ablation(dict.fromkeys(("session", "session_meaning", "session_late", "opening"), 0)),
    "no speaker or date": Ablation({"speaker": 0, "date": 0}, {"ranking._DATE_BOOST": 0}),
    "no typo tolerance": Ablation(constants={"query._TYPO_CREDIT": 0}),
}


def measure(options: argparse.Namespace, keep: Place, padding: Sequence[str]) -> Scores:
    scores: Scores = {}
    for name, data_set in (("locomo", locomo), ("longmemeval", longmemeval)):
        if name in options.only and (path := getattr(options, name)):
            scores |= data_set.score(_counted(name, islice(data_set.stores(path, keep), options.first)))
    if options.coding and "coding" in options.only:
        wrong_forms = coding.misspellings(options.misspellings) if options.misspellings else None
        for memory, questions in coding.stores(options.coding, keep):
            scores |= coding.score(memory, questions, wrong_forms)
    if options.coding and "abstention" in options.only:
        scores |= _abstention(options, keep, ())
        if padding:
            scores |= _abstention(options, keep, padding)
    return scores


def _abstention(options: argparse.Namespace, keep: Place, padding: Sequence[str]) -> Scores:
    scores: Scores = {}
    size = len(coding.memories(options.coding)) + len(padding)
    note(f"abstention: {size:,} memories")
    for memory, questions in coding.stores(options.coding, keep, padding):
        for split in options.splits:
            asked = abstention.queries(options.coding, [split], padding)
            scores |= abstention.score(memory, asked, f"At {size:,}, {split}")
        own = [(each, coding.ranked(memory, each)) for each in questions if each.gold]
        scores[f"At {size:,}, the set's own: answerable return nothing"] = mean(not ids for _, ids in own)
        scores[f"At {size:,}, the set's own: answerable hit@1"] = coding.hit_rate(own, 1)
    return scores


def _padding(options: argparse.Namespace) -> list[str]:
    if not (options.coding and "abstention" in options.only):
        return []
    count = options.fill_to - len(coding.memories(options.coding))
    return filler.texts(count, options.memory_files, options.locomo, options.longmemeval) if count > 0 else []


def _counted(name: str, cases: Iterable[T]) -> Iterator[T]:
    for number, case in enumerate(cases, 1):
        note(f"{name}: store {number}")
        yield case


def _override(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals or "." not in name:
        raise argparse.ArgumentTypeError(f"{text!r} is not table.name=value")
    try:
        return name, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return name, value


def _parser() -> argparse.ArgumentParser:
    parts, splits = ["locomo", "longmemeval", "coding", "abstention"], list(abstention.SPLITS)
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    add_shared_options(parser)
    add = parser.add_argument
    add("--coding", type=existing, metavar="DIR", help="a folder with memories.json and queries*.json")
    add("--misspellings", type=existing, metavar="FILE", help="codespell's dictionary.txt")
    add("--only", nargs="+", choices=parts, default=parts, help="measure these; other paths then only supply filler")
    add("--first", type=int, metavar="N", help="only the first N conversations or LongMemEval questions")
    add("--fill-to", type=int, default=10_000, metavar="N", help="the larger store for abstention; 0: none")
    add("--splits", nargs="+", choices=splits, default=splits, help="which halves of the abstention queries")
    add("--set", type=_override, action="append", default=[], metavar="TABLE.NAME=VALUE", help="override a setting")
    add("--store", metavar="URL", help="a PostgreSQL server on which to make scratch databases, instead of SQLite")
    add("--ablation", action="store_true", help="run again with each signal turned off")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    if not (options.locomo or options.longmemeval or options.coding):
        parser.error("give at least one of --locomo, --longmemeval and --coding")
    if options.store and not options.store.startswith(("postgresql://", "postgres://")):
        parser.error("--store takes a postgresql:// URL")
    runs, settings = {}, dict(options.set)
    with tempfile.TemporaryDirectory() as scratch:
        with scratch_home():
            padding = _padding(options)
        for name, ablation in {"Engram": Ablation(), **(ABLATIONS if options.ablation else {})}.items():
            with scratch_home({**settings, **ablation.settings}), ExitStack() as patches:
                patches.enter_context(patch.dict(WEIGHTS, ablation.log))
                for constant, value in ablation.constants.items():
                    patches.enter_context(patch(f"engram.search.{constant}", value))
                runs[name] = measure(options, options.store or options.keep or Path(scratch), padding)
    print(json.dumps({"settings": settings, "quality": runs}, indent=2) if options.json else table(runs, digits=3))


if __name__ == "__main__":
    try:
        main()
    except EngramError as error:
        raise SystemExit(str(error)) from None
