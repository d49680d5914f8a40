"""Whether any parser or regular expression takes more than linear time."""

import argparse
import gc
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import cache

from benchmarks import patterns
from benchmarks.exponents import LINEAR, Family, Growth, Read, growth, seconds
from benchmarks.parser_shapes import PARSERS

_PARSER_FLOOR, _PATTERN_FLOOR = 0.004, 0.0005
_SCREENED_CHARS = 1500
_SUSPECTS = 3
# By module and the pattern's start.
_EXCUSED = {
    ("clients.common.documents", r"(?:[ \t]+|"): "it is only matched at one place",
    ("language.grammar", "(?P<URL>"): "it sees a text's first 300 characters",
}


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("only", nargs="*", help="part of a parser's name, or `patterns`")
    only = options.parse_args().only
    parsers = [name for name in PARSERS if not only or any(part in name for part in only)]
    if not parsers and "patterns" not in only:
        options.error(f"Choose among: {', '.join(PARSERS)}, patterns.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        steep = [*_patterns()] if not only or "patterns" in only else []
        steep += _parsers(parsers) if parsers else []
    for name, found in steep:
        print(f"Worse than linear, n^{found.exponent:.2f}: {name} on {found.family}", file=sys.stderr)
    return 1 if steep else 0


def _parsers(names: list[str]) -> Iterator[tuple[str, Growth]]:
    print("| Parser | Shapes | Highest exponent | Most CPU seconds a MB | On |\n|---|--:|--:|--:|---|")
    for name in names:
        read, families = _afresh(PARSERS[name][0]), PARSERS[name][1]
        found = [_warm_growth(read, family) for family in families]
        steepest, slowest = max(found), max(found, key=lambda each: each.seconds_per_megabyte)
        figures = f"{len(found)} | {steepest.exponent:.2f} | {slowest.seconds_per_megabyte:.1f}"
        print(f"| {name} | {figures} | {slowest.family} |", flush=True)
        yield from ((name, each) for each in found if each.exponent > LINEAR)


def _warm_growth(read: Read, family: Family) -> Growth:
    read(family.text(100))  # imports and compiles what the shape needs
    # The cost of any call at all would make every curve look flat.
    fixed = min(seconds(read, family.text(1)) for _ in range(3))
    return growth(read, family, max(_PARSER_FLOOR, 4 * fixed))


def _afresh(read: Read) -> Read:
    def read_afresh(text: str) -> None:
        for each in _caches():
            each.cache_clear()
        read(text)

    return read_afresh


@cache
def _caches() -> list:
    """Those of results, which would answer for a text that is timed twice."""
    found = [each for each in gc.get_objects() if type(each) is type(_caches)]
    return [each for each in found if each.__module__.startswith("engram.") and each.cache_parameters()["maxsize"]]


def _patterns() -> Iterator[tuple[str, Growth]]:
    uses = [use for use in patterns.collect(_use_every_parser) if not _is_excused(use)]
    tried, highest = 0, 0.0
    for use in uses:
        families = patterns.pumps(use.pattern)
        slowest = sorted(families, key=lambda each: -seconds(use.run, each.text(_SCREENED_CHARS)))[:_SUSPECTS]
        steepest = max(growth(use.run, family, _PATTERN_FLOOR, _SCREENED_CHARS) for family in slowest)
        tried, highest = tried + len(families), max(highest, steepest.exponent)
        if steepest.exponent > LINEAR:
            yield f"{use.module} {use.pattern.pattern[:80]!r}", steepest
    print(f"{len(uses)} regular expressions, {tried:,} shapes, highest exponent {highest:.2f}\n", flush=True)


def _is_excused(use: patterns.Use) -> bool:
    return any(use.module == module and use.pattern.pattern.startswith(start) for module, start in _EXCUSED)


def _use_every_parser(words: str) -> None:
    for read, families in PARSERS.values():
        for text in (words, *(family.text(100) for family in families)):
            read(text)


if __name__ == "__main__":
    sys.exit(main())
