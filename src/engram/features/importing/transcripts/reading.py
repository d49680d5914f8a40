"""From a transcript to the turns that hooks would have logged: prompts, tool calls, and each reply's last message."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from engram.clients import all_clients, client_named
from engram.clients.common.json_values import Record, name_in
from engram.clients.common.transcripts import OWN_RUNS, Step
from engram.core import switch
from engram.core.caller import ProjectRef
from engram.core.checkouts import project_of_work
from engram.core.checks import storable
from engram.core.decode import without_terminal_codes
from engram.core.errors import InvalidInput
from engram.core.kinds import Origin, Role
from engram.core.plain_files import LONGEST_PATH, usable
from engram.core.requests import Entry
from engram.core.settings import HookSettings
from engram.core.times import parse_time
from engram.features.importing.transcripts import chats
from engram.features.importing.transcripts.past import EVENT_PREFIX, ROUGH_PREFIX
from engram.features.importing.transcripts.records import records_in
from engram.language import tool_calls
from engram.language.frame import as_typed, without_frames
from engram.language.secrets import redact
from engram.language.tool_calls import ToolCall

_SNIFFED = 20
_MOST_PROBLEMS = 100
_RECENT_EVENTS = 1000


class PastTurn(NamedTuple):
    entry: Entry
    folder: str
    """Where the client was working. Empty if the transcript does not say."""


class _NoTranscript(Exception):
    pass


def transcript_format(path: str | os.PathLike[str]) -> str | None:
    """Whose transcript this is, going by its first records: a client's name, or "markdown"."""

    def give_up_soon(line: int, _: str) -> None:
        if line > _SNIFFED:
            raise _NoTranscript

    try:
        # A pipe can be read only once, and Markdown may well quote a transcript.
        if Path(path).is_file():
            if Path(path).suffix.lower() in (".md", ".mdc", ".markdown"):
                return chats.NAME if chats.is_chat(Path(path)) else None
            readers = {each.name: reader for each in all_clients() if (reader := each.transcripts())}
            for _, record in chain([(0, Record())], islice(records_in(Path(path), give_up_soon), _SNIFFED)):
                for name, reader in readers.items():
                    if reader.recognises(record, Path(path)):
                        return name
    except (InvalidInput, OSError, _NoTranscript):
        pass
    return None


class Transcript:
    """What was left out or changed is known once `turns` has been read to its end."""

    def __init__(self, path: Path, settings: HookSettings) -> None:
        if not (client := transcript_format(path)):
            next(records_in(path, lambda *_: None), None)  # says so if the file cannot be read at all
            titles = ", ".join(each.title for each in all_clients() if each.transcripts())
            raise InvalidInput(f"{path} is not a transcript of {titles} or SpecStory. Check the path.")
        self.path, self.client, self._settings = path, client, settings
        self._client = client_named(client)
        self.warnings: list[str] = []
        self.redacted: set[str] = set()
        self._problems: list[str] = []
        self._unreadable = 0
        self._pauses, self._is_paused, self._was_off = switch.pauses(), False, cache(switch.was_off)
        self._left_out = Counter[str]()
        self._last_time: datetime | None = None

    @property
    def problems(self) -> list[str]:
        more = self._unreadable - len(self._problems)
        return self._problems + ([f"{self.path}: {more:,} more lines cannot be read."] if more else [])

    @property
    def skipped(self) -> list[str]:
        return [f"{self.path}: {count:,} of its turns, {why}." for why, count in self._left_out.items()]

    def turns(self, progress: Callable[[int, int], None] | None = None) -> Iterator[PastTurn]:
        recent: dict[str | None, None] = {}  # a client may write a message several times
        records = records_in(self.path, self._complain, progress)
        steps = reader.steps(records, self.path) if (reader := self._client.transcripts()) else chats.steps(self.path)
        for step in _without_commentary(steps):
            if (turn := self._turn(step)) and turn.entry.event not in recent:
                recent[turn.entry.event] = None
                if len(recent) > _RECENT_EVENTS:
                    del recent[next(iter(recent))]
                yield turn

    def _complain(self, line: int, cause: str) -> None:
        self._unreadable += 1
        if self._unreadable <= _MOST_PROBLEMS:
            self._problems.append(f"{self.path}:{line}: {cause}")

    def _turn(self, step: Step) -> PastTurn | None:
        folder = "" if "\0" in (written := step.folder[:LONGEST_PATH]) else usable(written)
        call = self._client.read_call(step.call)
        if not (said := storable(_text(step, call, folder)).strip()):
            return None
        if why := self._reason_to_leave_out(step, call, folder):
            self._left_out[why] += 1
            return None
        whole, labels = redact(said)
        self.redacted.update(labels)
        if not (text := tool_calls.shortened(whole.strip(), self._settings.turn_chars)):
            return None
        session, at = storable(name_in(step.session)).strip() or storable(self.path.stem), self._time(step)
        names = [step.id] if step.id else [session, at.isoformat() if step.time else step.line, whole]
        prefix = ROUGH_PREFIX if step.is_time_rough else EVENT_PREFIX
        event = prefix + hashlib.sha256(json.dumps([self.client, step.role, *names]).encode()).hexdigest()[:24]
        ref = f"{storable(self.path.name)[-150:]}:{step.line}"
        origin = Origin.UNTRUSTED if step.is_untrusted else Origin.IMPORT
        entry = Entry(text=text, session=session, role=step.role, at=at, ref=ref, origin=origin, event=event)
        return PastTurn(entry, folder)

    def _reason_to_leave_out(self, step: Step, call: ToolCall, folder: str) -> str | None:
        if Path(folder).name.startswith(OWN_RUNS):
            return "because they are Engram's own questions to a model"
        if tool_calls.is_never_logged(call, folder, self._settings.never_log):
            return "because of the setting hooks.never_log"
        moment = moment_in(step.time)
        is_paused = bool(moment and any(start <= moment.timestamp() <= end for start, end in self._pauses))
        # What answers a prompt tends to repeat it, even once the pause is over.
        self._is_paused = is_paused or (self._is_paused and step.role is not Role.USER)
        if self._is_paused or self._was_off(name_in(step.session) or self.path.stem):
            return "because the hooks were paused or off"
        return None

    def _time(self, step: Step) -> datetime:
        if moment := moment_in(step.time):
            self._last_time = moment
            return moment
        if not self.warnings:
            self.warnings.append(
                f"{self.path}:{step.line}: The time is missing or not ISO 8601."
                " Such turns get the time of the turn before, or of the file."
            )
        return self._last_time or datetime.fromtimestamp(self.path.stat().st_mtime, UTC)


def _without_commentary(steps: Iterable[Step]) -> Iterator[Step]:
    """What the assistant says between tool calls is narration, which hooks do not see either."""
    reply = None
    for step in steps:
        if reply and (step.role is Role.USER or step.session != reply.session):
            yield reply
        reply = step if step.role is Role.ASSISTANT else None
        if not reply:
            yield step
    if reply:
        yield reply


def _text(step: Step, call: ToolCall, folder: str) -> str:
    if step.role is Role.TOOL:
        return tool_calls.summary(call, folder)
    text = without_terminal_codes(step.text)
    return as_typed(text) if step.role is Role.USER else without_frames(text)


def moment_in(written: object) -> datetime | None:
    try:
        if isinstance(written, int | float):
            return parse_time(datetime.fromtimestamp(written / 1000 if written > 1e11 else written, UTC), "a turn", UTC)
        return parse_time(name_in(written).upper(), "a turn", UTC)
    except (InvalidInput, ValueError, OverflowError, OSError):
        return None


class Projects:
    """The projects that the folders of one transcript belong to."""

    def __init__(self, named_folders: Mapping[str, str]) -> None:
        self._named = named_folders
        self._found: dict[str, ProjectRef | None] = {}

    def of(self, folder: str) -> ProjectRef | None:
        if folder not in self._found:
            self._found[folder] = self._around(folder) or project_of_work(Path(folder), self._named)
        return self._found[folder]

    def _around(self, folder: str) -> ProjectRef | None:
        """A folder that is gone, or on another machine, goes with the one above it in which the session worked."""
        gone = PureWindowsPath(folder)  # which reads either sort of separator
        above = (project for known, project in self._found.items() if project and gone.is_relative_to(known))
        return None if os.path.isdir(folder) else next(above, None)  # noqa: PTH112
