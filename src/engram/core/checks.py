"""Checks on what callers pass in, and reading a file that may be endless."""

import json
import os
import re
import select
import stat
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from engram.core import limits
from engram.core.errors import InvalidInput

T = TypeVar("T")
ANY_SIZE = limits.BATCH_CHARS
"""For a client: sizes are the store's to judge."""
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NO_WAIT = getattr(os, "O_NONBLOCK", 0)


def checked_text(value: object, name: str, limit: int) -> str:
    """A string that every database and file format can hold."""
    if not isinstance(value, str):
        raise InvalidInput(f"The {name} must be a string, not {type(value).__name__}. Pass text.")
    if len(value) > limit:
        raise InvalidInput(f"The {name} has {len(value):,} characters; the limit is {limit:,}. Shorten or split it.")
    if bad := _UNSTORABLE.search(value):
        what = "a NUL character" if bad[0] == "\0" else "a lone surrogate (invalid Unicode)"
        raise InvalidInput(f"The {name} has {what} at position {bad.start()}. Remove it, or check the text's encoding.")
    return value


def required_text(value: object, name: str, limit: int = limits.NAME_CHARS) -> str:
    if not (text := checked_text(value, name, limit).strip()):
        raise InvalidInput(f"The {name} is empty. Give it at least one word.")
    return text


def optional_text(value: object, name: str, limit: int = limits.NAME_CHARS) -> str | None:
    return None if value is None else checked_text(value, name, limit).strip() or None


def storable(text: str) -> str:
    """For text that must never be refused, such as a query: blank out what `checked_text` rejects."""
    return _UNSTORABLE.sub(" ", text)


def checked_fraction(value: object, name: str, default: float) -> float:
    if value is None:
        return default
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InvalidInput(f"The {name} cannot be {value!r}. Use a number from 0 to 1.")
    return float(value)


def checked_count(value: object, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value < 2**31:
        raise InvalidInput(f"The {name} cannot be {value!r}. Use a whole number from {least} up to two billion.")
    return value


def free_text(value: object, name: str) -> str:
    """A prompt, a query or a plan, which may be empty and of any length."""
    if not isinstance(value, str):
        raise InvalidInput(f"The {name} must be a string, not {type(value).__name__}. Pass text.")
    return storable(value)


def checked_list(items: Iterable[T], name: str, most: int = limits.LIST_ITEMS) -> list[T]:
    """It stops reading at the limit, so an endless iterator is refused too."""
    if len(listed := list(islice(items, most + 1))) > most:
        raise InvalidInput(f"There are more {name} than the limit of {most:,}. Pass fewer at a time.")
    return listed


def checked_data(value: object, limit: int) -> dict[str, Any]:
    """A copy of a memory's `data`, as JSON would give it back."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InvalidInput(f"The data must be a dict, not {type(value).__name__}. Wrap it, as in {{'steps': ...}}.")
    _check_nested(value, limit)
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"The data is not JSON ({error}). Use strings, numbers, lists and dicts.") from None
    copy: dict[str, Any] = json.loads(checked_text(encoded, "data", limit))
    return copy


def _check_nested(value: object, limit: int) -> None:
    """Before it is written out: a small value that holds one part many times over may be huge as JSON."""
    size = 0
    for count, each in enumerate(_parts(value, limits.DATA_LEVELS), 1):
        if count > limits.DATA_VALUES:
            raise InvalidInput(f"The data has more than {limits.DATA_VALUES:,} values. Shorten or split it.")
        if isinstance(each, str) and (size := size + len(checked_text(each, "data", limit))) > limit:
            raise InvalidInput(f"The data has more characters than the limit of {limit:,}. Shorten or split it.")


def _parts(value: object, depth: int) -> Iterator[object]:
    if depth == 0:
        raise InvalidInput(f"The data is nested more than {limits.DATA_LEVELS} deep. Flatten it.")
    yield value
    if isinstance(value, dict | list | tuple):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _parts(inner, depth - 1)


def with_strings(value: Any, change: Callable[[str], str], *, keys: bool = False) -> Any:
    """A copy of some JSON in which every string is changed."""
    if isinstance(value, dict):
        return {change(key) if keys else key: with_strings(each, change, keys=keys) for key, each in value.items()}
    if isinstance(value, list):
        return [with_strings(each, change, keys=keys) for each in value]
    return change(value) if isinstance(value, str) else value


def checked_literal(text: str) -> str:
    """Text to erase wherever it stands, also inside other words."""
    if sum(1 if letter.isascii() else 2 for letter in text if not letter.isspace()) < 4:
        raise InvalidInput(f"{text!r} is too short to erase everywhere: it is part of other words. Give more of it.")
    return text


def read_stream(stream: BinaryIO, most: int, name: object, remedy: str) -> bytes:
    """In pieces, since one read would set aside room for `most` bytes."""
    pieces, size = [], 0
    while piece := stream.read(limits.MB):
        if (size := size + len(piece)) > most:
            raise InvalidInput(f"{name} is larger than {most // limits.MB} MB. {remedy}")
        pieces.append(piece)
    return b"".join(pieces)


def read_file(path: Path, most: int, remedy: str) -> bytes:
    """An ordinary file, or a pipe that some program writes to. What the system refuses stays an `OSError`."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise InvalidInput(f"{path} is a folder. Name a file inside it.")
    if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
        raise InvalidInput(f"{path} is a device or a socket. Name an ordinary file.")
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _NO_WAIT)) as file:
        start = _start_of_pipe(file.fileno(), path) if _NO_WAIT and stat.S_ISFIFO(mode) else b""
        return start + read_stream(file, most, path, remedy)


def _start_of_pipe(descriptor: int, path: Path) -> bytes:
    """Waits for a writer, and leaves the pipe so that reads wait for its text."""
    waiting = select.poll()
    waiting.register(descriptor, select.POLLIN)
    is_ready = waiting.poll(limits.PIPE_SECONDS * 1000)
    try:
        if not (start := os.read(descriptor, 1)) and not is_ready:
            raise InvalidInput(
                f"{path} is a pipe that no program opened within {limits.PIPE_SECONDS} seconds. Name an ordinary file."
            )
    except BlockingIOError:  # there is a writer, who has yet to write
        start = b""
    os.set_blocking(descriptor, True)
    return start
