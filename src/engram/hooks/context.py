"""What a model's context has been given since it was last compacted. It holds ids and paths, never text."""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from engram.core import plain_files
from engram.hooks.payload import Event
from engram.remote.resident_link import Link

_KEPT_SECONDS = 30 * 86_400


@dataclass
class Given:
    briefed: bool = False
    memories: list[str] = field(default_factory=list)
    corrections: list[str] = field(default_factory=list)
    """Shown at a tool call. One that the briefing had is shown there all the same."""
    obeyed: list[str] = field(default_factory=list)
    """Rules that a call obeyed before it ran. Gemini CLI is told afterwards, when a commit has left no evidence."""
    lines: int = 0
    """How often the agent was asked to save a rule. Unlike the rest, it outlasts a compaction."""
    offers: int = 0
    loaded: list[str] = field(default_factory=list)
    """The files that the client has loaded by itself."""
    transcript_bytes: int | None = None
    """How much of the transcript has been looked through for a compression."""

    def notice_compression(self, transcript: str) -> bool:
        """Gemini CLI has no event for a compression, but its transcript gains a line that removes messages."""
        if not os.path.isfile(transcript):
            return False
        try:
            with open(transcript, "rb") as file:
                size = os.fstat(file.fileno()).st_size
                start = file.seek(size if self.transcript_bytes is None else min(self.transcript_bytes, size))
                added = file.read()
        except OSError:
            return False
        self.transcript_bytes = start + added.rfind(b"\n") + 1
        # Inside a message the quotation marks would be escaped.
        return any(b'"$patch"' in line and b'"removeIds"' in line for line in added.splitlines())


class Contexts:
    def __init__(self, store: str) -> None:
        self._folder = os.path.join(Link(store).agent_folder, "contexts")

    def load(self, event: Event) -> Given:
        try:
            return Given(**json.loads(plain_files.read(self._path(event))))
        except (ValueError, TypeError):
            return Given()

    def save(self, event: Event, given: Given) -> None:
        with suppress(OSError):  # at worst something is injected again
            plain_files.write_private(self._path(event), json.dumps(asdict(given)).encode())

    def prune(self) -> None:
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                    plain_files.remove(entry.path)

    def _path(self, event: Event) -> str:
        name = json.dumps([event.sender.agent, event.session, event.field("agent_id")])
        return os.path.join(self._folder, hashlib.sha256(name.encode()).hexdigest()[:24])
