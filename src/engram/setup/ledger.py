"""What set-up has done, so that it can be kept current and undone. It holds no memory's text."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from engram.core.errors import SettingsError
from engram.core.paths import data_folder
from engram.setup import textfile
from engram.setup.wiring import Wiring

_LOCK_SECONDS = 2  # how long a change to a client's files waits for another


@dataclass(frozen=True)
class Install:
    client: str
    instructions: str
    wiring: Wiring
    allowed_tools: bool = False
    """Whether set-up granted the tools, as opposed to the user in the client."""
    own_memory_off: bool = False
    own_memory_was: Any = None


@dataclass
class Ledger:
    installs: dict[str, Install] = field(default_factory=dict)
    originals: dict[str, str | None] = field(default_factory=dict)
    """For each changed file, the backup from before Engram was in it; None if set-up created it."""
    folders: list[str] = field(default_factory=list)
    """Those that set-up created."""

    def save(self) -> None:
        # Encoded as file names are, so that its paths hold under any locale.
        textfile.write_bytes(_file(), os.fsencode(json.dumps(asdict(self), indent=2, ensure_ascii=False)))


def load() -> Ledger:
    if not (file := textfile.read(_file())).exists:
        return Ledger()
    try:
        saved = json.loads(os.fsdecode(file.encoded(file.text)))
        installs = {
            key: Install(**each | {"wiring": Wiring(**each["wiring"])}) for key, each in saved["installs"].items()
        }
        return Ledger(installs, dict(saved["originals"]), list(saved["folders"]))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise SettingsError(f"{file.path} is damaged. Delete it and run `engram setup` again.") from None


@contextmanager
def locked() -> Iterator[None]:
    """Held while clients' files are written."""
    from filelock import FileLock, Timeout

    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(data_folder() / "setup.lock", timeout=_LOCK_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise SettingsError("Another Engram is changing the clients' files. Try again when it has finished.") from None


def _file() -> Path:
    return data_folder() / "setup.json"
