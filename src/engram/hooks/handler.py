"""Answers events and stores them, on any `Engram`: in the resident, or without it in the hook's own process."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path

from engram.api import Engram
from engram.clients.common.hooks import Answer, Hook, Moment
from engram.core import plain_files
from engram.core.caller import Caller, ProjectRef
from engram.core.checkouts import UNPLACED, project_of_work, worktree_of
from engram.core.errors import InvalidInput, SettingsError
from engram.core.settings import Settings, UserSettings
from engram.core.settings_file import load_settings
from engram.core.times import local_zone_name, zone_named
from engram.hooks import faults
from engram.hooks.answers import Contexts, Responder, may_answer
from engram.hooks.events import Event, Record, Sender, Spool

_BATCH = 200
_CONNECT_SECONDS = 1.0
_BUSY_SECONDS = 0.3
_FRESH_SECONDS = 60
_Key = tuple[str, int]


class Handler:
    def __init__(self, memory: Engram, learn_soon: Callable[[str, bool], None] = lambda *_: None) -> None:
        self._memory, self._learn_soon = memory, learn_soon
        self._settings = memory.settings.hooks
        self._callers = _Callers(memory.settings.user)
        self._sessions: dict[str, threading.Lock] = {}
        self.contexts = Contexts(memory.store)
        self.spool = Spool(memory.store)

    def memory_of(self, sender: Sender) -> Engram:
        return self._memory.acting_as(self._callers.of(sender))

    def keep(self, event: Event) -> str | None:
        return self.spool.keep(event, self._settings.never_log, self._settings.turn_chars)

    def answer(self, event: Event) -> bytes:
        """What the hook prints."""
        if not may_answer(event):
            return b""
        with self._sessions.setdefault(event.session, threading.Lock()):
            before = self.contexts.load(event)
            responder = Responder(event, replace(before), lambda: self.memory_of(event.sender), self._learn_soon)
            answer = responder.answer()
            if responder.was_compacted:
                self.keep(event._replace(hook=Hook(event.hook.event, Moment.COMPACT)))
            if responder.given != before:
                self.contexts.save(event, responder.given)
        return _printed(event, answer)

    def drain(self) -> set[str]:
        """Store a batch from the spool, and return the agents that it was for. A `StoreError` leaves the rest there."""
        waiting = [(path, self.spool.read(path)) for path in self.spool.waiting()[:_BATCH]]
        agents = set()
        for sender, group in groupby(waiting, lambda pair: pair[1] and pair[1].sender):
            if not sender:
                for path, _ in group:
                    self._set_aside(path, "It is damaged.")
            elif self._store_each(sender, {path: record for path, record in group if record}):
                agents.add(sender.agent)
        return agents

    def _store_each(self, sender: Sender, records: dict[str, Record]) -> bool:
        try:
            # Events are spooled even while the settings cannot be read.
            if not plain_files.is_within(sender.folder, self._settings.never_log):
                self._store(sender, records.values())
        except InvalidInput as error:
            if len(records) > 1:  # one that can never be stored must not take the others with it
                return sum(self._store_each(sender, {path: record}) for path, record in records.items()) > 0
            self._set_aside(next(iter(records)), str(error))
            return False
        for path in records:
            plain_files.remove(path)
        return True

    def _store(self, sender: Sender, records: Iterable[Record]) -> None:
        memory, turns = self.memory_of(sender), []
        for each in records:
            at = datetime.fromtimestamp(each.at, UTC)
            if each.mark:
                memory.mark_session(each.session, each.mark, client=sender.client, at=at)
            else:
                said = {"text": each.text, "role": each.role, "origin": each.origin, "speaker": each.speaker}
                turns.append(said | {"session": each.session, "at": at, "event": each.id})
        if turns:
            memory.log_many(turns, embed=False)

    def _set_aside(self, path: str, reason: str) -> None:
        try:
            os.replace(path, f"{path}.refused")
        except FileNotFoundError:  # another process has stored it
            return
        faults.note("spool", f"An event cannot be stored. {reason} It is kept as {path}.refused")


def handle_alone(event: Event, store: str, write: Callable[[bytes], None]) -> None:
    """Without the resident, and so on keywords alone."""
    try:
        usual = without_retries(load_settings())
    except SettingsError as error:
        if event.moment in (Moment.START, Moment.PROMPT):  # else the user would only notice that nothing is recalled
            line = f"Engram is off until its settings are mended. {error}"
            write(_printed(event, Answer(notice=line) if event.shows_notices else Answer(f"Tell the user: {line}")))
        raise
    hasty = replace(
        usual, encoder=replace(usual.encoder, model="none"), store=replace(usual.store, busy_seconds=_BUSY_SECONDS)
    )
    with Engram(event.sender.agent, store=store, settings=hasty) as memory:
        handler = Handler(memory)
        write(handler.answer(event))
        handler.drain()
        handler.contexts.prune()


def _printed(event: Event, answer: Answer) -> bytes:
    return event.client.printed(event.payload, answer).encode()


def without_retries(settings: Settings) -> Settings:
    """A prompt must not wait for a server that is away. The spool keeps what could not be sent."""
    connect_seconds = min(settings.client.connect_seconds, _CONNECT_SECONDS)
    return replace(settings, client=replace(settings.client, retry_seconds=0, connect_seconds=connect_seconds))


class _Callers:
    """From a sender to a `Caller`. Asking git takes longer than the rest of a hook, so projects are remembered."""

    def __init__(self, settings: UserSettings) -> None:
        self._settings = settings
        self._projects: dict[_Key, tuple[float, ProjectRef | None]] = {}
        self._detecting: dict[_Key, threading.Lock] = {}

    def of(self, sender: Sender) -> Caller:
        return Caller(
            agent=sender.agent,
            project=self._project(sender.folder),
            worktree=worktree_of(sender.folder) if sender.folder else None,
            timezone=self._zone(sender.timezone),
        )

    def _project(self, folder: str) -> ProjectRef | None:
        if not folder:
            return UNPLACED
        key = (folder, _repository_inode(folder))
        with self._detecting.setdefault(key, threading.Lock()):
            if key not in self._projects:
                self._detect(key)
            detected_at, project = self._projects[key]
            if time.monotonic() - detected_at > _FRESH_SECONDS:
                self._projects[key] = (time.monotonic(), project)
                threading.Thread(target=self._detect, args=[key], daemon=True).start()
        return project

    def _detect(self, key: _Key) -> None:
        self._projects[key] = (time.monotonic(), project_of_work(Path(key[0]), self._settings.projects))

    def _zone(self, variable: str) -> str:
        if self._settings.timezone:
            return self._settings.timezone
        with suppress(InvalidInput):
            if (name := variable.lstrip(":")) and zone_named(name):
                return name
        return self._local_zone

    @cached_property
    def _local_zone(self) -> str:
        return local_zone_name()


def _repository_inode(folder: str) -> int:
    """Changes when the folder becomes a repository, or another clone takes its place."""
    try:
        return os.stat(os.path.join(folder, ".git")).st_ino
    except (OSError, ValueError):
        return 0
