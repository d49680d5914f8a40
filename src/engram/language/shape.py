"""Cutting and measuring text: sentences, passages, titles, keys, tokens."""

import re
import unicodedata

from engram.language.words import STOP_WORDS, fold

BYTES_PER_TOKEN = 4
Span = tuple[int, int]
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[DM]r)[.!?][\"')\]*]{0,3}(?=\s)|[。！？]|\n")
_MARKUP = re.compile(r"^(?:#{1,6}|[-*>]|\[ \])\s+|\*\*", re.MULTILINE)
# A long line that stops in mid-sentence was only wrapped.
_WRAP = re.compile(r"(?<=[^\n]{50}[\w,])\n *+(?=[a-z(])")
_FENCE = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[^`\n]*+$", re.MULTILINE)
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
    start, title = text.lstrip()[: _TITLE_CHARS * 4], ""
    opening = _WRAP.sub(" ", _FENCE.sub("", start)).strip() or start
    for _, end in sentences(opening):
        title = one_line(_MARKUP.sub("", opening[:end])).rstrip(".:。")
        if len(title) >= _TITLE_CHARS // 4:
            break
    return clip(title or one_line(opening), _TITLE_CHARS)


def make_key(title: str) -> str:
    words = re.findall(r"[^\W_]+", fold(title).replace("'s ", " ").replace("'", ""))
    telling = [word for word in words if word not in STOP_WORDS or word in ("no", "not")] or words
    return "-".join(telling[:_KEY_WORDS])[:_KEY_CHARS].strip("-") or "memory"
