"""The latest faults of hooks and the resident. Neither may disturb a client, so `doctor` tells of them."""

import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from engram.core import plain_files
from engram.core.errors import EngramError
from engram.language.secrets import redact

_KEPT = 20
_CHARS = 400


class Fault(NamedTuple):
    at: float
    source: str
    """A client's name, or "resident"."""
    message: str
    """One line, with the remedy."""


def note(source: str, fault: str | BaseException) -> None:
    if not isinstance(fault, str | EngramError):
        fault = f"{type(fault).__name__}: {fault}. If this recurs, run `engram stop` and report it."
    message = " ".join(redact(str(fault))[0].split())[:_CHARS]
    line = json.dumps(Fault(time.time(), source, message)._asdict()).encode()
    with suppress(OSError):
        earlier = plain_files.read(_file()).splitlines()[1 - _KEPT :]
        plain_files.write_private(_file(), b"\n".join([*earlier, line, b""]))


def latest() -> list[Fault]:
    """Oldest first."""
    found = []
    for line in plain_files.read(_file()).splitlines():
        with suppress(ValueError, LookupError, TypeError):
            noted = json.loads(line)
            found.append(Fault(float(noted["at"]), noted["source"], noted["message"]))
    return found


def _file() -> str:
    return os.path.join(plain_files.data_folder(), "run", "faults.jsonl")
