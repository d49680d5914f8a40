"""Joins the lines of hard-wrapped prose. Lists, code, tables and lines that each say their own thing stay apart."""

import re
from collections.abc import Iterator
from itertools import pairwise, starmap

_FENCE = re.compile(r"[ \t]*+(?:(?:[-*+]|\d++[.)]) ++)?(`{3,}+(?!.*`)|~{3,}+)")
_ITEM = re.compile(r"[ \t]*+(?:[-*+•]|\d{1,3}+[.)])[ \t]")
_ALONE = re.compile(
    r"[ \t]*+(?:$|#{1,6}+\s|[|>]|\$ |@\S++$|</?\w[^<>]*+>$|\[[^\[\]]*+\]: |[-=_*]{3,}+$|\*\*[^*]++\*\*:?$)"
)
# "**Owner:** Ana", "Why: it failed", or a sign that serves as a bullet.
_LABELLED = re.compile(
    r"[ \t]*+(?:(?:\*\*|__)[^*_]{1,40}(?::(?:\*\*|__)|(?:\*\*|__):)|[A-Z][\w'-]*+(?: [\w'-]++){0,2}:(?:\s|$)"
    r"|(?i:why):|[\w-]++=|[\u2600-\u27bf\U0001f300-\U0001faff])"
)
_DANGLING = re.compile(
    r"(?:[,，、(—]|(?<!\S)(?:an?|the|and|or|but|of|to|for|from|with|by|as|into|than|that|is|are|via|your|our|its))$"
)
_ENDED = re.compile(r"""[.!?:。！？]["'”’)*_]{0,3}$""")
_UNSPACED = re.compile(r"[\u3000-\u9fff\uff00-\uffef]{2}")
# Nobody wraps at fewer bytes than this.
_FULL_LINE = 45


def unwrapped(text: str, *, is_item: bool = False) -> str:
    """`is_item`: the text is a list's item without its marker."""
    if "\n" not in text:
        return text
    pieces = []
    for number, run in enumerate(_runs(text.split("\n"))):
        is_listed = bool(_ITEM.match(run[0])) or (is_item and not number)
        breaks = [(before.strip(), line.strip()) for before, line in pairwise(run)]
        is_wrapped = any(starmap(_is_mid_sentence, breaks))
        is_prose = is_wrapped or bool(_ENDED.search(run[-1].rstrip()[-4:]))
        pieces += ["\n", run[0]]
        for (before, bare), line in zip(breaks, run[1:], strict=True):
            is_open = is_listed or (is_wrapped and not _ENDED.search(before[-4:]))
            if _goes_on(before, bare, is_open=is_open, is_prose=is_prose):
                pieces[-1] = pieces[-1].rstrip()
                pieces += ["" if _UNSPACED.match(pieces[-1][-1] + bare[0]) else " ", line.lstrip()]
            else:
                pieces += ["\n", line]
    return "".join(pieces[1:])


def _runs(lines: list[str]) -> Iterator[list[str]]:
    """The lines in groups that may each be one paragraph."""
    run: list[str] = []
    fence, is_closed = "", False
    for line in lines:
        mark = found[1] if (found := _FENCE.match(line)) else ""
        is_alone = bool(fence or mark or _ALONE.match(line))
        is_label = _LABELLED.match(line) and not (run and _DANGLING.search(run[-1].rstrip()[-8:]))
        if run and (is_closed or is_alone or is_label or _ITEM.match(line)):
            yield run
            run = []
        run.append(line)
        is_closed = is_alone or (len(run) == 1 and line.startswith(("    ", "\t")) and not _ITEM.match(line))
        fence = ("" if mark.startswith(fence) else fence) if fence else mark
    yield run


def _goes_on(before: str, line: str, *, is_open: bool, is_prose: bool) -> bool:
    if before.endswith(("\\", "<br>")):
        return False
    if before.endswith((":", "：")):
        return is_prose and _is_full(before)
    return is_open or (is_prose and (_is_full(before) or not line[0].isupper()))


def _is_mid_sentence(before: str, line: str) -> bool:
    """Commands and terse rules start in lower case too, but tend to open alike."""
    is_cut = _is_full(before) and (line[0].islower() or line[0] in "(`") and before.split()[0] != line.split()[0]
    return is_cut or bool(_DANGLING.search(before[-8:]))


def _is_full(line: str) -> bool:
    return len(line.encode(errors="replace")) >= _FULL_LINE
