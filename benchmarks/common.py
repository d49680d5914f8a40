"""What the data sets and the commands share."""

import argparse
import json
import lzma
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Scores = dict[str, float | None]


@dataclass(frozen=True)
class Question:
    text: str
    gold: frozenset[str] = frozenset()
    """The turns, sessions or memories that answer it. Empty: nothing does."""
    forbidden: frozenset[str] = frozenset()
    """Memories that must not outrank the answer."""
    group: str = ""


def records(path: Path) -> Iterator[dict[str, Any]]:
    """The objects of a JSON array or of JSON Lines, plain or in .xz."""
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as file:
        for line in file:
            if line.lstrip().startswith("["):
                yield from json.loads(line + file.read())
            elif line.strip():
                yield json.loads(line)


def mean(values: Iterable[float]) -> float | None:
    values = list(values)
    return sum(values) / len(values) if values else None


def grouped_means(name: str, rows: Sequence[tuple[str, float]]) -> Scores:
    groups = sorted({group for group, _ in rows})
    return {f"{name}, {group}": mean(value for each, value in rows if each == group) for group in groups}


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def table(columns: dict[str, Scores], digits: int) -> str:
    """A Markdown table with a row for each measure."""

    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.{digits}f}"

    measures = dict.fromkeys(measure for scores in columns.values() for measure in scores)
    rows = [["Measure", *columns], *([name, *(cell(each.get(name)) for each in columns.values())] for name in measures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--locomo", type=existing, metavar="FILE", help="locomo10.json, or a part of it")
    add("--longmemeval", type=existing, metavar="FILE", help="longmemeval_s.json, or JSON Lines; either may be in .xz")
    add("--memory-files", type=existing, metavar="DIR", help="CLAUDE.md files and the like, as filler")
    add("--keep", type=Path, metavar="DIR", help="keep the stores here, and reuse the complete ones")
    add("--json", action="store_true", help="print JSON instead of a table")
