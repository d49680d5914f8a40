"""Draw one SVG chart from what the quality and speed commands print with --json."""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from benchmarks.common import existing

QUALITY = ("LoCoMo recall@10", "LoCoMo recall@5", "LongMemEval all@5", "Coding hit@1", "Coding hit@1, misspelt")
SPEED = ("recall median, ms", "remember 100 characters, ms", "cold recall, ms", "peak resident memory, MB")
WIDTH, LABELS, BARS, ROW = 720, 190, 450, 22
STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#1f2328}.title{font-weight:600}.ours{fill:#0b6bcb}.rival{fill:#8c959f}"
    ".page{fill:#fff}@media(prefers-color-scheme:dark){text{fill:#e6edf3}.ours{fill:#58a6ff}.page{fill:#0d1117}}"
)


@dataclass(frozen=True)
class Panel:
    title: str
    bars: dict[str, float]
    full: float
    """The value of a bar of full length. Every bar starts at zero."""
    number_format: str
    rivals: frozenset[str] = frozenset()


def panels(report: dict[str, Any]) -> Iterator[Panel]:
    ours = report.get("quality", {}).get("Engram", {})
    if bars := {name: ours[name] for name in QUALITY if ours.get(name) is not None}:
        yield Panel("Engram's retrieval (higher is better)", bars, 1, ".2f")
    if sizes := report.get("speed"):
        size = max(sizes, key=lambda each: (len(sizes[each]), int(each)))
        for name in SPEED:
            if bars := {system: scores[name] for system, scores in sizes[size].items() if scores.get(name)}:
                title = f"{name[0].upper()}{name[1:]}, at {int(size):,} memories (lower is better)"
                yield Panel(title, bars, max(bars.values()), ",.0f", frozenset(bars) - {"Engram"})


def svg(every: Sequence[Panel]) -> str:
    shapes, y = [], 28
    for panel in every:
        shapes.append(f'<text class="title" x="16" y="{y}">{escape(panel.title)}</text>')
        for label, value in panel.bars.items():
            y += ROW
            length, colour = round(BARS * value / panel.full), "rival" if label in panel.rivals else "ours"
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(label)}</text>',
                f'<rect class="{colour}" x="{LABELS}" y="{y - 12}" width="{length}" height="15" rx="2"/>',
                f'<text x="{LABELS + length + 6}" y="{y}">{value:{panel.number_format}}</text>',
            ]
        y += ROW + 14
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {y - ROW + 4}" role="img">'
    page = '<rect class="page" width="100%" height="100%"/>'
    return "\n".join([head, "<title>Benchmark results</title>", f"<style>{STYLE}</style>", page, *shapes, "</svg>"])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("reports", nargs="+", type=existing, metavar="JSON")
    parser.add_argument("--output", type=Path, required=True, metavar="SVG")
    options = parser.parse_args(arguments)
    try:
        every = [panel for path in options.reports for panel in panels(json.loads(path.read_bytes()))]
    except ValueError:
        every = []
    if not every:
        parser.error("give files that hold the output of benchmarks.quality or benchmarks.speed with --json")
    options.output.write_text(svg(every) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
