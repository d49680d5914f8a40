"""Codex packs the transcripts that it has not touched for a week with Zstandard."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from engram.core import limits
from engram.core.errors import InvalidInput

_MAGIC = b"\x28\xb5\x2f\xfd"


@contextmanager
def unpacked(raw: io.BufferedReader, path: Path) -> Iterator["io.BufferedReader[Any]"]:
    """The file as it is, or if it is packed, what it holds."""
    if not raw.peek().startswith(_MAGIC):
        yield raw
        return
    with io.BufferedReader(_Unpacker(raw, path)) as content:
        yield content


class _Unpacker(io.RawIOBase):
    def __init__(self, raw: io.BufferedReader, path: Path) -> None:
        self._zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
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
