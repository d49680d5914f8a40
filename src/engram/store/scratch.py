"""Copies of a store in the making. One that a killed process left holds memories, so `forget` must find it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _DIGITS = ".partial-", 16


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _owned(path := folder / f"{_PREFIX}{secrets.token_hex(_DIGITS // 2)}"):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        yield path


def sweep(folder: Path) -> None:
    """Delete the copies whose makers have died."""
    for path in folder.glob(_PREFIX + "[0-9a-f]" * _DIGITS):
        with suppress(TimeoutError), _owned(path):
            pass


@contextmanager
def _owned(path: Path) -> Iterator[None]:
    """The lock is on a file of its own, since SQLite locks the copy. Everything of that name goes afterwards."""
    from filelock import FileLock

    lock = FileLock(f"{path}.lock", timeout=0, mode=0o600)
    lock.acquire()
    try:
        yield
    finally:
        try:
            for suffix in ("-wal", "-shm", "-journal", ""):  # a sweep looks for the last
                Path(f"{path}{suffix}").unlink(missing_ok=True)
        finally:
            lock.release()
            with suppress(OSError):
                Path(lock.lock_file).unlink()
