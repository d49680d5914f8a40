"""Where an export has its conversations, in a zip, a folder or a file, and their JSON, one conversation at a time."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO, TextIO

from engram.clients.common.json_values import Record, objects_in
from engram.core import limits
from engram.core.decode import encoding_of
from engram.core.errors import InvalidInput
from engram.features.importing.transcripts.records import repaired

_PART = re.compile(r"conversations(?:[-_](\d{1,6}))?\.(json|zip)", re.IGNORECASE)
_TELLTALE = re.compile(r'"mapping"\s*+:\s*+\{|"chat_messages"\s*+:\s*+\[')
_OPENING_CHARS = 200_000
_VALUE_START = re.compile(r"[^\s,\ufeff\x1a]")
_DECODER = json.JSONDecoder(strict=False)
_LONGEST_TOKEN = 16
# zipfile raises RuntimeError for a password or an unknown compression, and the others for damage.
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError, ValueError)


class Damaged(InvalidInput):
    def __init__(self, place: object, cause: str, remedy: str = "Download the export again.") -> None:
        super().__init__(f"{place}: {cause}. Nothing was imported. {remedy}")


def is_history(path: Path) -> bool:
    """Whatever its name, and even if it is damaged. No other import takes a zip."""
    if path.suffix.lower() == ".zip":
        return True
    start = opening(path)
    if start.startswith(("[", "{")) and _TELLTALE.search(start):
        with suppress(InvalidInput):
            return any(map(_is_conversation, next(_of_file(path), ("", {}))[1:]))
        return start.startswith("[") or bool(_PART.fullmatch(path.name))
    return False


def opening(path: Path) -> str:
    """Enough to tell a file's format. Nothing of a pipe, which can be read only once."""
    with suppress(OSError, UnicodeError):
        if path.is_file():
            with path.open("rb") as raw, _as_text(raw) as text:
                return text.read(_OPENING_CHARS).lstrip()
    return ""


def parts_in(folder: Path, names: list[str]) -> list[Path]:
    """Of a folder's files, those with an export's conversations. If one has some, the others cannot hide damage."""
    parts = [folder / name for name in sorted(names) if _PART.fullmatch(name) and not (folder / name).is_symlink()]
    return parts if any(map(is_history, parts)) else []


def conversations_in(files: list[Path]) -> Iterator[tuple[str, Record]]:
    """Each with its file and line."""
    _check_numbers(files[0].parent, [each.name for each in files])
    for path in files:
        yield from _of_zip(path) if path.suffix.lower() == ".zip" else _of_file(path)


def _is_conversation(value: object) -> bool:
    return isinstance(value, dict) and not {"mapping", "chat_messages"}.isdisjoint(value) and "text" not in value


def _check_numbers(place: Path, names: list[str]) -> None:
    numbers = {int(found[1]) for name in names if (found := _PART.fullmatch(name)) and found[1]}
    if missing := set(range(min(numbers, default=0), max(numbers, default=0))) - numbers:
        remedy = "Download the export again, or name the other parts one by one."
        raise Damaged(place, f"The part of the conversations with the number {min(missing)} is missing", remedy)


def _of_file(path: Path) -> Iterator[tuple[str, Record]]:
    with _reading(path), path.open("rb") as raw, _as_text(raw) as text:
        yield from _Stream(text, path).conversations()


def _of_zip(path: Path) -> Iterator[tuple[str, Record]]:
    try:
        with _reading(path), zipfile.ZipFile(path) as packed:
            named = ((each, _PART.fullmatch(PurePosixPath(each.filename).name)) for each in packed.infolist())
            parts = {each.filename: each for each, found in named if found and found[2].lower() == "json"}
            if not parts:
                remedy = "If it holds notes or another zip, unpack it and import those."
                raise Damaged(path, "It has no conversations.json, as ChatGPT's and claude.ai's exports do", remedy)
            if sum(each.file_size for each in parts.values()) > limits.UNPACKED_TIMES * path.stat().st_size:
                cause = f"It unpacks to over {limits.UNPACKED_TIMES:,} times its size"
                raise Damaged(path, cause, "Unpack it, and import the folder.")
            _check_numbers(path, [PurePosixPath(name).name for name in parts])
            for name in sorted(parts):
                with packed.open(parts[name]) as raw, _as_text(raw) as text:
                    yield from _Stream(text, Path(f"{path}/{name}")).conversations()
    except InvalidInput:
        raise
    except _ZIP_FAULTS as error:
        if isinstance(error, RuntimeError):
            cause = "The zip has a password, or a compression that cannot be read"
            raise Damaged(path, cause, "Unpack it, and import the folder.") from None
        raise Damaged(path, "It is no zip, or is cut off or damaged") from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        if path.exists() and not path.is_file():
            raise Damaged(path, "It is no ordinary file", "Name the export's own file.")
        yield
    except UnicodeError:
        raise Damaged(path, "It is cut off or in an unknown encoding") from None
    except OSError as error:
        cause = f"It cannot be read: {error.strerror or error}"
        raise Damaged(path, cause, "Check the path and its permissions.") from None


def _as_text(raw: IO[bytes]) -> TextIO:
    encoding = encoding_of(raw.read(io.DEFAULT_BUFFER_SIZE))
    raw.seek(0)
    return io.TextIOWrapper(raw, encoding, "surrogateescape" if encoding.startswith("utf-8") else "strict")


class _Stream:
    """An array, or objects one after another. An export is one line, which may be too long to hold."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path = file, path
        self._text, self._at, self._line = "", 0, 1

    def conversations(self) -> Iterator[tuple[str, Record]]:
        if not self._next():
            raise Damaged(self._path, "The file is empty")
        is_open = False
        while mark := self._next():
            if mark == ("]" if is_open else "["):
                is_open = not is_open
                self._move(self._at + 1)
            elif mark != "{":
                raise Damaged(self._place(), "This is not JSON, or not a list of conversations")
            else:
                place, value = self._place(), self._value()
                yield from ((place, each) for each in objects_in(value.get("conversations")) or [value])
        if is_open:
            raise Damaged(self._place(), "The file is cut off")

    def _place(self) -> str:
        return f"{self._path}:{self._line}"

    def _next(self) -> str:
        """The first character of the next value, or nothing at the end."""
        while not (found := _VALUE_START.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._read_on():
                return ""
        self._move(found.start())
        return found[0]

    def _value(self) -> Record:
        while True:
            try:
                value: Record
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and error.pos < len(self._text) - _LONGEST_TOKEN:
                    self._move(error.pos)
                    raise Damaged(self._place(), f"The JSON is broken ({error.msg.removesuffix(' at')})") from None
                if not self._read_on():
                    raise Damaged(self._place(), "The file is cut off in this conversation") from None
            except (ValueError, RecursionError):
                raise Damaged(self._place(), "The JSON is nested too deeply, or a number is too long") from None
            else:
                written = self._text[self._at : end]
                self._move(end)
                return value if (mended := repaired(written, self._path)) is written else self._mended(mended)

    def _mended(self, written: str) -> Record:
        try:
            return dict(_DECODER.decode(written))
        except ValueError:
            raise Damaged(self._place(), "The text before this is in an unknown encoding") from None

    def _read_on(self) -> bool:
        """Twice as much each time, so that a long conversation is not parsed over and over."""
        if (held := len(self._text) - self._at) >= limits.ANY_LINE_CHARS:
            cause = f"This conversation is longer than {limits.ANY_LINE_CHARS // limits.MB} MB"
            raise Damaged(self._place(), cause, "Remove it from the file.")
        more = self._file.read(max(held, limits.MB))
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
