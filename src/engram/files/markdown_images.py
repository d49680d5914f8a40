"""Takes out the pictures and other files that Markdown carries as `data:` URLs."""

import re

from engram.files.claims import LineCounter

_TYPE = r"data:[\w.+-]{1,40}+/[\w.+-]{1,80}+(?:;[\w=.-]{1,40}+){0,4}+,"
_DATA = r"[\w+/=%-]"
_BASE64 = rf"{_DATA}++(?:\n[ \t]*+(?:{_DATA}{{40,}}+|{_DATA}++(?=[)\"'>])))*+"
_EMBEDDED = re.compile(
    rf"!\[[^\[\]\n]{{0,300}}+\]\(<?{_TYPE}(?:[^()]++|\([^()]*+\))*+\)"
    rf"|\[[^\[\]\n]{{1,300}}+\]:[ \t]*+<?{_TYPE}\S*+"
    rf"|<img\s[^<>]{{0,500}}?{_TYPE}[^<>]*+>"
    # A short one in a sentence is an example.
    rf"|{_TYPE}(?={_DATA}{{60}}){_BASE64}",
    re.IGNORECASE,
)


def without_embedded(text: str) -> tuple[str, list[int]]:
    """The text, whose other lines keep their numbers, and the line of each file that was in it."""
    counter, lines = LineCounter(text), []

    def removed(found: re.Match[str]) -> str:
        lines.append(counter.line_at(found.start()))
        return "data:…" * (found[0][0] in "dD") + "\n" * found[0].count("\n")

    return _EMBEDDED.sub(removed, text) if "data:" in text else text, lines
