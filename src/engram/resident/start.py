"""The resident process's start. It takes the store's lock before the slow imports, so a needless one costs little."""

import os
import sys
import time
from contextlib import suppress

from filelock import FileLock, Timeout

from engram.core import plain_files
from engram.hooks import faults
from engram.remote.resident_link import Link

_SUCCESSION_SECONDS = 10


def main() -> None:
    link = Link(os.environ["ENGRAM_STORE"])
    lock = FileLock(link.lock, mode=0o600)
    try:
        if _take_over(link, lock):
            from engram.resident.server import Resident

            # A hook gives up the interpreter at each query, and would wait 5 ms each time behind a background job.
            sys.setswitchinterval(0.0005)
            Resident(link).serve()
        else:
            plain_files.remove(link.starting)
    except Exception as error:  # noqa: BLE001
        faults.note("resident", error)
        with suppress(OSError):
            plain_files.write_private(link.starting, type(error).__name__.encode())
    finally:
        # The lock goes with the process, so whoever waits for it knows that nothing is left.
        os._exit(0)


def _take_over(link: Link, lock: FileLock) -> bool:
    """Waits for a resident that is leaving, but not for one that serves."""
    deadline = time.monotonic() + _SUCCESSION_SECONDS
    while time.monotonic() < deadline:
        with suppress(Timeout):
            lock.acquire(timeout=0.1)
            return True
        with suppress(OSError):
            link.ask("status", b"", 1)
            return False
    return False


if __name__ == "__main__":
    main()
