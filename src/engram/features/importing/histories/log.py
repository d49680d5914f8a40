"""An export's conversations, into the log: none until all are read, and then the oldest first."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from engram.core import wire
from engram.core.checks import storable
from engram.core.decode import without_terminal_codes
from engram.core.errors import InvalidInput
from engram.core.folder import listing
from engram.core.kinds import Origin, Role
from engram.core.memory_marks import CHAT_SESSIONS
from engram.core.requests import Entry
from engram.features.importing.histories.files import Damaged, conversations_in, parts_in
from engram.features.importing.histories.services import Conversation, read_conversation
from engram.features.importing.reports import Imported, ImportedFile
from engram.features.importing.transcripts.past import EVENT_PREFIX, log_past
from engram.features.importing.transcripts.reading import moment_in
from engram.handle import Handle
from engram.language.frame import as_typed, without_frames
from engram.language.secrets import redact
from engram.language.shape import counted
from engram.language.tool_calls import shortened

_BATCH = 200


def import_history(memory: Handle, path: Path, *, dry_run: bool) -> Imported:
    """`path` is a zip, a folder or one file. A chat belongs to no project, unless this `Engram` was given one."""
    if memory.detects_project:
        memory = memory.acting_as(replace(memory.caller, project=None, worktree=None))
    history, new = History(path, memory.settings.hooks.turn_chars), 0
    for entries in history.oldest_first():
        before = new
        for start in range(0, len(entries), _BATCH):
            new += memory.run(log_past, entries[start : start + _BATCH], dry_run, new > before).turns
    skipped = [f"{path}: {counted(count, 'conversation')} {why}." for why, count in history.left_out.items()]
    if path.is_dir() or path.suffix.lower() == ".zip":
        skipped.append(f"{path}: All but the conversations, such as attachments, projects and saved memories.")
    file = ImportedFile(path=storable(str(path)), format=f"{history.service} export", turns=new)
    return Imported(files=[file], skipped=skipped, warnings=history.warnings, redacted=sorted(history.redacted))


class History:
    """What was left out or changed is known once `oldest_first` has given its first conversation."""

    def __init__(self, path: Path, turn_chars: int) -> None:
        self._path, self._turn_chars = path, turn_chars
        self._events: set[str] = set()
        self.service = "empty"
        self.left_out = Counter[str]()
        self.warnings: list[str] = []
        self.redacted: set[str] = set()

    def oldest_first(self) -> Iterator[list[Entry]]:
        """Exports have the newest first, and what was said later must replace what was said before."""
        try:
            with TemporaryFile() as spool:
                for _, offset in sorted(self._spooled(spool)):
                    spool.seek(offset)
                    yield wire.from_json(json.loads(spool.readline()), list[Entry])
        except OSError as error:
            raise InvalidInput(
                f"{self._path} cannot be sorted in a temporary file: {error.strerror}. Make room, and import it again."
            ) from None

    def _spooled(self, spool: IO[bytes]) -> Iterator[tuple[str, int]]:
        path = self._path
        files = parts_in(path, [each.name for each in listing(path).values()]) if path.is_dir() else []
        for place, record in conversations_in(files or [path]):
            try:
                conversation = read_conversation(record)
            except ValueError as cause:
                raise Damaged(place, str(cause)) from None
            self.service = conversation.service
            if conversation.is_private:
                self.left_out["that you told the service not to remember"] += 1
            elif entries := list(self._entries(conversation, place)):
                yield str(entries[0].at), spool.tell()
                spool.write(json.dumps(wire.to_json(entries)).encode() + b"\n")

    def _entries(self, conversation: Conversation, place: str) -> Iterator[Entry]:
        service, at = conversation.service, moment_in(conversation.started)
        name = storable(conversation.id).strip() or _digest(conversation.started, conversation.messages[:1])
        session, ref = CHAT_SESSIONS[service] + name, storable(os.path.basename(place))[-150:]  # noqa: PTH119
        for role, id_, time, said in conversation.messages:
            at = (own := moment_in(time)) or at or self._undated(place)
            # A chat that was branched off repeats the messages of the first, with their ids and times.
            event = EVENT_PREFIX + _digest(service, role, id_, int(own.timestamp()) if own else session)
            plain = storable(without_terminal_codes(said))
            whole, labels = redact(as_typed(plain) if role is Role.USER else without_frames(plain))
            self.redacted.update(labels)
            if (text := shortened(whole.strip(), self._turn_chars)) and event not in self._events:
                self._events.add(event)
                when = at.astimezone(UTC).isoformat()
                yield Entry(text=text, session=session, role=role, at=when, ref=ref, origin=Origin.IMPORT, event=event)

    def _undated(self, place: str) -> datetime:
        if not self.warnings:
            self.warnings.append(f"{place}: A conversation has no date that can be read, so it gets the file's.")
        return datetime.fromtimestamp(self._path.stat().st_mtime, UTC)


def _digest(*names: object) -> str:
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:24]
