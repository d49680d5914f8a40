"""Turns a file into text, however it was saved.

Not by charset-normalizer, which misreads without a word. At its best (`cp_isolation`, no threshold) it got 17 of 451
UTF-8 texts wrong, and 423 of 444 that had one line added in Windows-1252. This reads them all.
"""

import codecs
import re
from pathlib import Path

from engram.core import checks, limits
from engram.core.errors import InvalidInput

_SAMPLE_BYTES = 8192
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# Colours and cursor movements; titles and links; the choice of a character set.
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-2AB])")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def read_text(path: Path) -> str:
    return decode_text(_read_bytes(path), path)


def decode_text(content: bytes, path: Path | str) -> str:
    """Return the file's text, with no byte order mark or terminal codes, and with `\\n` ending each line."""
    try:
        text = without_terminal_codes(_decode(content))
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is cut short or in an unknown encoding. Save it as UTF-8 and try again.") from None
    if 0 < text.count("\0") < 3 and not _is_binary(text.replace("\0", "")):
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InvalidInput(f"{path} has a NUL character on line {line}. Remove it and try again.")
    if content.startswith(b"%PDF-") or _is_binary(text):
        raise InvalidInput(f"{path} is a binary file, not text. Export it as Markdown or JSON Lines and import that.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(start: bytes) -> str:
    """Which of the Unicode encodings a file has that starts with these bytes."""
    marked = (encoding for mark, encoding in _MARKS if start.startswith(mark))
    return next(marked, None) or _unmarked_wide_encoding(start[:_SAMPLE_BYTES]) or "utf-8-sig"


def without_terminal_codes(text: str) -> str:
    return _TERMINAL_CODE.sub("", text)


def _read_bytes(path: Path) -> bytes:
    try:
        return checks.read_file(path, limits.FILE_BYTES, "Split it into smaller files.")
    except FileNotFoundError:
        raise InvalidInput(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from None


def _decode(content: bytes) -> str:
    if (encoding := encoding_of(content)) != "utf-8-sig":
        return content.decode(encoding)
    # Byte by byte, so that one line pasted from an old Windows file does not garble the UTF-8 around it.
    text = content.decode("utf-8", "surrogateescape")
    if _is_binary(text):
        return text
    if re.search("[\udc80-\udcff]{5}", text):  # Western text has no such runs of accents; Cyrillic or GBK does.
        return content.decode("utf-8")
    return _STRAY_BYTE.sub(lambda stray: bytes([ord(stray[0]) - 0xDC00]).decode("cp1252"), text)


def _unmarked_wide_encoding(sample: bytes) -> str | None:
    """Of the encodings that give clean text, the right one finds the most spaces and line ends."""
    if b"\0" not in sample:
        return None
    scores: dict[str, tuple[int, int]] = {}
    for encoding in _WIDE_ENCODINGS:
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(sample)
        except UnicodeDecodeError:
            continue
        blanks, plain = sum(map(text.count, " \n\r")), sum(map(str.isascii, text))
        # A lone NUL in UTF-8 also decodes as UTF-16, but to hardly any ASCII.
        if not _is_binary(text) and (plain * 10 > len(text) or blanks > 1):
            scores[encoding] = blanks, plain
    return max(scores, key=scores.__getitem__, default=None)


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE_BYTES]
    return "\0" in text or len(_CONTROL.findall(sample)) * 20 > len(sample)
