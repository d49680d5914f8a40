"""Reads what may be endless, or may never start."""

import os
import select
import stat
from pathlib import Path
from typing import BinaryIO

from engram.domain import limits
from engram.domain.errors import InvalidInput

_NO_WAIT = getattr(os, "O_NONBLOCK", 0)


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
