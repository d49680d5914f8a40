"""Real one-sentence texts, with which a store is filled to a given size."""

import random
import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path

from benchmarks import locomo, longmemeval
from benchmarks.common import records
from engram import Engram

SHORTEST, _USUAL, LONGEST = 40, 90, 200


def texts(
    count: int, memory_files: Path | None = None, locomo_file: Path | None = None, longmemeval_file: Path | None = None
) -> list[str]:
    """Up to `count` distinct texts, drawn equally from the sources while each lasts. Every run draws the same."""
    pools = [
        _claims(memory_files) if memory_files else [],
        _sentences(map(locomo.turns, records(locomo_file))) if locomo_file else [],
        _sentences(map(longmemeval.turns, records(longmemeval_file))) if longmemeval_file else [],
    ]
    drawn = chain.from_iterable(zip_longest(*map(_shuffled, pools)))
    return list(dict.fromkeys(filter(None, drawn)))[:count]


def runs(count: int, locomo_file: Path | None = None, longmemeval_file: Path | None = None) -> list[str]:
    """Up to `count` distinct runs of consecutive words, for a store that is larger than there are sentences.

    They are cut from all turns, the assistants' too, and are as long as a sentence if the data suffices.
    """
    sources = ((locomo.turns, locomo_file), (longmemeval.turns, longmemeval_file))
    said = {turn["text"] for turns, file in sources if file for sample in records(file) for turn in turns(sample)}
    # Whole words overshoot the length, each turn leaves a rest, and some runs recur.
    length = min(max(sum(map(len, said)) * 2 // (3 * count), SHORTEST), _USUAL)
    run = re.compile(rf"\S.{{{length - 1}}}\S{{0,{LONGEST - length}}}")
    found = (each.strip() for text in said for each in run.findall(" ".join(text.split())))
    return _shuffled(found)[:count]


def _shuffled(pool: Iterable[str]) -> list[str]:
    distinct = sorted(set(pool))
    random.Random(0).shuffle(distinct)
    return distinct


def _claims(folder: Path) -> list[str]:
    """What Engram imports from the Markdown files under this folder."""
    with tempfile.TemporaryDirectory() as scratch, Engram(store=Path(scratch, "engram.db"), project=None) as memory:
        paths = sorted(path for path in folder.rglob("*") if path.suffix in (".md", ".mdc") and path.is_file())
        claims = [each.memory.text for path in paths for each in memory.import_file(path, embed=False).results]
    return [claim for claim in claims if SHORTEST <= len(claim) <= LONGEST]


def _sentences(conversations: Iterable[list[dict]]) -> Iterator[str]:
    """The statements that people made. An assistant's turns are mostly lists of advice, which nobody remembers."""
    for turn in chain.from_iterable(conversations):
        if turn.get("role", "user") == "user":
            for sentence in re.split(r"(?<=[.!?])\s+|\n", turn["text"]):
                if SHORTEST <= len(sentence) <= LONGEST and sentence[0].isupper() and sentence[-1] in ".!":
                    yield sentence
