"""What `doctor` needs to know of the hooks: the off switch, the spool and the latest faults."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from engram.core import plain_files, switch
from engram.hooks import faults
from engram.hooks.spool import Spool


@dataclass(frozen=True)
class Fault:
    at: datetime
    source: str
    """A client's name, or "resident"."""
    message: str
    """One line, with the remedy."""


@dataclass(frozen=True)
class HookHealth:
    paused_at: datetime | None
    off_by_variable: bool
    spooled: int
    """Events that are not in the store yet. The next hook stores them, if the store allows."""
    oldest_spooled_at: datetime | None
    spool_folder: str
    faults: list[Fault]
    """The latest twenty at most, oldest first."""


def hook_health(store: str) -> HookHealth:
    spool = Spool(store)
    waiting = spool.waiting()
    return HookHealth(
        paused_at=_written_at(switch.pause_file()),
        off_by_variable=switch.is_off_by_variable(),
        spooled=len(waiting),
        oldest_spooled_at=_written_at(waiting[0]) if waiting else None,
        spool_folder=spool.folder,
        faults=_faults(),
    )


def _faults() -> list[Fault]:
    found = []
    for line in plain_files.read(faults.faults_file()).splitlines():
        with suppress(ValueError, LookupError, TypeError):
            noted = json.loads(line)
            found.append(Fault(datetime.fromtimestamp(noted["at"], UTC), noted["source"], noted["message"]))
    return found


def _written_at(path: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(Path(path).stat().st_mtime, UTC)
    except OSError:
        return None
