"""A large catalog in a file beside a SQLite store, so that a new process need not read every row.

The file holds numbers and no text. It counts only while the store's `meta` has the hash of its first line, and that
line has the checksum of the rest. So one that is damaged or from another history of the store is never used.
"""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from engram.core import plain_files
from engram.db import meta
from engram.db.database import Connection

Arrays = Iterable[NDArray[Any]]
_LONGEST_HEADER = 2**24


def save(db: Connection, file: Path, about: dict[str, Any], arrays: Arrays) -> None:
    """Call in a write. An erasure then comes wholly before it, or after it and deletes the file."""
    parts = [each.data for each in arrays]
    header = json.dumps([about, _checksum(parts)]).encode() + b"\n"
    plain_files.write_private(str(file), b"".join([header, *parts]))
    meta.put(db, f"snapshot {file.name}", _hash(header))


def load(db: Connection, file: Path, room_for: Callable[[dict[str, Any]], Arrays | None]) -> bool:
    """Fills the arrays that `room_for` gives, unless it declines. A file that is of no use is deleted."""
    with suppress(OSError):
        with file.open("rb") as opened:
            header = opened.readline(_LONGEST_HEADER)
            if _hash(header) == meta.get(db, f"snapshot {file.name}"):
                about, checksum = json.loads(header)
                parts = [each.data for each in room_for(about) or ()]
                if parts and all(opened.readinto(it) == it.nbytes for it in parts) and _checksum(parts) == checksum:
                    return True
        file.unlink()
    return False


def named(folder: Path, agent: str) -> Path:
    return folder / _hash(agent.encode())


def _hash(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def _checksum(parts: list[memoryview]) -> int:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum
