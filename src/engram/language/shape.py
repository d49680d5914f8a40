"""Cutting and measuring text: sentences, passages, titles, keys, tokens."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise, starmap

from engram.language.words import STOP_WORDS, fold

BYTES_PER_TOKEN = 4
Span = tuple[int, int]
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[DM]r)[.!?][\"')\]*]{0,3}(?=\s)|[。！？]|\n")
_MARKUP = re.compile(r"^(?:#{1,6}|[-*>]|\[ \])\s+|\*\*", re.MULTILINE)
# A long line that stops in mid-sentence was only wrapped.
_WRAP = re.compile(r"(?<=[^\n]{50}[\w,])\n *+(?=[a-z(])")
_SHAPE_FENCE = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[^`\n]*+$", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_KEY_WORDS = 5
_KEY_CHARS = 48
_TITLE_CHARS = 80


def count_tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def canonical(text: str) -> str:
    """What two texts share if they differ only in case, spacing and final punctuation."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(" .!?;,:…。！？") or text


def printable(text: str) -> str:
    """Without the control characters that could steer a terminal or reorder a line."""
    return _CONTROL.sub("", text)


def one_line(text: str) -> str:
    return " ".join(filter(None, map(printable, text.split())))


def counted(number: int, singular: str, plural: str = "") -> str:
    plural = plural or ("memories" if singular == "memory" else f"{singular}s")
    return f"{number:,} {singular if number == 1 else plural}"


def clip(text: str, chars: int) -> str:
    """At most `chars` characters, cut at a space where there is one nearby."""
    if len(text) <= chars:
        return text
    cut = text.rfind(" ", chars * 2 // 3, chars)
    return text[: cut if cut > 0 else chars - 1].rstrip(" ,;:") + "…"


def sentences(text: str) -> list[Span]:
    """Spans that cover the whole text, each ending with a sentence or a line."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    return [(start, end) for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if start < end]


def passages(text: str, chars: int) -> list[Span]:
    """Spans of similar length, at most `chars` long, that cover the text and break between sentences."""
    if not text.isascii():
        # Other scripts take more of the encoder's window for each character.
        chars = max(chars * len(text) // len(text.encode()), 1)
    if len(text) <= chars:
        return [(0, len(text))]
    even = len(text) / -(-len(text) // chars)
    spans: list[Span] = []
    for start, end in (piece for span in sentences(text) for piece in _at_most(text, span, chars)):
        if spans and end - spans[-1][0] <= chars and start - spans[-1][0] < even:
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
    return spans


def _at_most(text: str, span: Span, chars: int) -> list[Span]:
    start, end = span
    pieces = []
    while end - start > chars:
        space = text.rfind(" ", start + chars // 2, start + chars)
        pieces.append((start, cut := space + 1 if space > 0 else start + chars))
        start = cut
    return [*pieces, (start, end)]


def make_title(text: str) -> str:
    """The opening of the text, on one line and without code fences."""
    start = text[: _TITLE_CHARS * 4]
    opening = _WRAP.sub(" ", _SHAPE_FENCE.sub("", start)).strip() or start
    for _, end in sentences(opening):
        title = one_line(_MARKUP.sub("", opening[:end])).rstrip(".:。")
        if len(title) >= _TITLE_CHARS // 4:
            break
    return clip(title or one_line(opening), _TITLE_CHARS)


def make_key(title: str) -> str:
    words = re.findall(r"[^\W_]+", fold(title).replace("'s ", " ").replace("'", ""))
    telling = [word for word in words if word not in STOP_WORDS or word in ("no", "not")] or words
    return "-".join(telling[:_KEY_WORDS])[:_KEY_CHARS].strip("-") or "memory"


# Joins the lines of hard-wrapped prose. Lists, code, tables and lines that each say their own thing stay apart.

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
