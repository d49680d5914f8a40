"""The latest faults of hooks and the resident. Neither may disturb a client, so `doctor` tells of them."""

import json
import os
import time
from contextlib import suppress

from engram.core import plain_files
from engram.core.errors import EngramError
from engram.language.secrets import redact

_KEPT = 20
_CHARS = 400


def faults_file() -> str:
    return os.path.join(plain_files.data_folder(), "run", "faults.jsonl")


def note(source: str, fault: str | BaseException) -> None:
    if not isinstance(fault, str | EngramError):
        fault = f"{type(fault).__name__}: {fault}. If this recurs, run `engram stop` and report it."
    message = " ".join(redact(str(fault))[0].split())[:_CHARS]
    line = json.dumps({"at": time.time(), "source": source, "message": message}).encode()
    with suppress(OSError):
        earlier = plain_files.read(faults_file()).splitlines()[1 - _KEPT :]
        plain_files.write_private(faults_file(), b"\n".join([*earlier, line, b""]))
