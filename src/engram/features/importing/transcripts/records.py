"""The JSON objects of a transcript, one at a time, however the file was saved."""

import io
import json
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from engram.clients.common.json_values import Record, objects_in
from engram.clients.common.transcripts import zstandard
from engram.core import limits
from engram.core.decode import decode_text, encoding_of, read_text
from engram.core.errors import InvalidInput
from engram.features.importing.claims import LineCounter

Complain = Callable[[int, str], None]
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# Each break costs a count of the lines before it.
_MOST_BREAKS = 50
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_PADDING = "\ufeff\0\x1a \t\n"


def records_in(
    path: Path, complain: Complain, progress: Callable[[int, int], None] | None = None
) -> Iterator[tuple[int, Record]]:
    """Each with its line. `complain` hears of the lines that cannot be read, and `progress` of the bytes."""
    for number, line in _lines(path, complain, progress):
        if number == 1 and line in ("{", "["):
            yield from _of_one_document(path, complain)
            return
        try:
            record = json.loads(repaired(line, path), strict=False)
        except (ValueError, RecursionError, InvalidInput) as error:
            complain(number, _cause(line, error))
            continue
        if number == 1 and objects_in(record):
            yield from ((number, each) for each in objects_in(record))
        elif not isinstance(record, dict):
            complain(number, "It is not a JSON object. Remove the line.")
        else:
            yield number, record


def _lines(path: Path, complain: Complain, progress: Callable[[int, int], None] | None) -> Iterator[tuple[int, str]]:
    most = limits.TRANSCRIPT_LINE_CHARS
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InvalidInput(f"{path} is not an ordinary file. Name the transcript's own file.")
        with path.open("rb") as raw, _unpacked(raw, path) as content:
            encoding, size = encoding_of(content.peek()), path.stat().st_size
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            with io.TextIOWrapper(content, encoding, errors) as file:
                for number, line in enumerate(iter(lambda: file.readline(most), ""), 1):
                    if len(line) == most and not line.endswith("\n"):
                        _skip_rest(file, f"{path}:{number}")
                        complain(number, f"It is longer than {most // limits.MB} MB. Shorten or remove the line.")
                    elif line := line.strip(_PADDING):
                        yield number, line
                    if progress and raw.seekable():
                        progress(raw.tell(), size)
    except FileNotFoundError:
        raise InvalidInput(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from None


def _skip_rest(file: TextIO, place: str) -> None:
    for _ in range((limits.ANY_LINE_CHARS - limits.TRANSCRIPT_LINE_CHARS) // limits.MB):
        if not (rest := file.readline(limits.MB)) or rest.endswith("\n"):
            return
    most = limits.ANY_LINE_CHARS // limits.MB
    raise InvalidInput(f"{place}: The line is longer than {most} MB, so reading stops here. Remove the line.")


def repaired(line: str, path: Path) -> str:
    if line.isascii() or not _STRAY_BYTE.search(line):
        return line
    return decode_text(line.encode("utf-8", "surrogateescape"), path)


def _cause(line: str, error: Exception) -> str:
    if isinstance(error, InvalidInput):
        return "It is cut off or in an unknown encoding. Save the file as UTF-8."
    if line.startswith("{") and (not line.endswith("}") or getattr(error, "pos", 0) >= len(line)):
        return "It is cut off. If the session is still running, import it again later."
    return f"It is not valid JSON ({getattr(error, 'msg', 'nested too deeply')}). Correct or remove the line."


def _of_one_document(path: Path, complain: Complain) -> Iterator[tuple[int, Record]]:
    """Indented JSON: a client's older files, or any transcript after `jq .` or `jq -s .`."""
    text, decoder, end, breaks = read_text(path), json.JSONDecoder(strict=False), 0, 0
    lines = LineCounter(text)
    while (start := text.find("{", end)) >= 0:
        line = lines.line_at(start)
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            if (breaks := breaks + 1) > _MOST_BREAKS:
                complain(line, "The JSON is broken too often, so reading stops here. Correct it and import again.")
                return
            complain(getattr(error, "lineno", line), "The JSON is cut off or broken here. Correct it and import again.")
            if not (end := text.find("\n{", start) + 1):
                return
        else:
            yield line, record


@contextmanager
def _unpacked(raw: io.BufferedReader, path: Path) -> Iterator["io.BufferedReader[Any]"]:
    """The file as it is, or if its client has packed it, what it holds."""
    if not raw.peek().startswith(_ZSTANDARD):
        yield raw
        return
    with io.BufferedReader(_Unpacker(raw, path)) as content:
        yield content


class _Unpacker(io.RawIOBase):
    def __init__(self, raw: io.BufferedReader, path: Path) -> None:
        self._zstd = zstandard()
        self._content, self._path = self._zstd.open(raw), path
        self._room = max(limits.FILE_BYTES, limits.UNPACKED_TIMES * os.fstat(raw.fileno()).st_size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object, /) -> int:
        try:
            count: int = self._content.readinto1(buffer)
        except (EOFError, self._zstd.ZstdError):
            raise InvalidInput(f"{self._path} is cut off or damaged, so reading stops here. Copy it again.") from None
        self._room -= count
        if self._room < 0:
            raise InvalidInput(
                f"{self._path} unpacks to over {limits.UNPACKED_TIMES:,} times its size. Unpack it, and import that."
            )
        return count
