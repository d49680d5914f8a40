"""Events on their way into the store: one redacted file each, removed once it is stored."""

import json
import os
from typing import NamedTuple

from engram.core import plain_files
from engram.remote.resident_link import Link


class Sender(NamedTuple):
    """Whose event it is. The resident takes none of this from its own surroundings."""

    client: str
    agent: str
    folder: str
    timezone: str
    """The client's TZ variable, if it has one."""
    profile: str = ""
    """The folder of the client's own settings."""


class Record(NamedTuple):
    """A turn to log, or with `mark` a point in the session."""

    sender: Sender
    id: str
    at: float
    session: str
    role: str = ""
    text: str = ""
    mark: str = ""


class Spool:
    def __init__(self, store: str) -> None:
        self.folder = os.path.join(Link(store).agent_folder, "spool")

    def add(self, record: Record) -> str | None:
        """None if it could not be written, as on a full disk. The hook can still answer."""
        path = os.path.join(self.folder, f"{record.at:017.6f}-{record.id}.json")
        try:
            plain_files.write_private(path, json.dumps(record._asdict()).encode())
        except OSError as error:
            from engram.hooks import faults

            cause = f"An event was not logged: {self.folder}: {error.strerror}."
            faults.note(record.sender.client, f"{cause} `engram import` reads its transcript.")
            return None
        return path

    def waiting(self) -> list[str]:
        """The files, oldest first."""
        try:
            names = os.listdir(self.folder)
        except OSError:
            return []
        return [os.path.join(self.folder, name) for name in sorted(names) if name.endswith(".json")]

    def read(self, path: str) -> Record | None:
        """None if it is gone, or damaged."""
        try:
            fields = json.loads(plain_files.read(path))
            return Record(**{**fields, "sender": Sender(*fields["sender"]), "at": float(fields["at"])})
        except (ValueError, TypeError, LookupError):
            return None
