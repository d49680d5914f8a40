"""Answers events and stores them, on any `Engram`: in the resident, or without it in the hook's own process."""

import json
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby

from engram.api import Engram
from engram.core import plain_files
from engram.core.corrections import Corrections
from engram.core.errors import EngramError, InvalidInput, StoreError
from engram.core.settings import Settings
from engram.hooks import faults
from engram.hooks.callers import Callers
from engram.hooks.context import Contexts, Given
from engram.hooks.events import HOOKS
from engram.hooks.loaded import loaded_in_session
from engram.hooks.payload import Event, Moment, records_of
from engram.hooks.spool import Record, Sender, Spool
from engram.language import tool_calls
from engram.language.frame import framed
from engram.language.secrets import redact
from engram.setup.blocks import invariants_in_block, refresh_blocks

_BATCH = 200
_MOST_LINES = 2
_SUBAGENTS_SHARE = 5
_CONNECT_SECONDS = 1.0


class Handler:
    def __init__(self, memory: Engram, learn_soon: Callable[[str, bool], None] = lambda *_: None) -> None:
        self._memory, self._learn_soon = memory, learn_soon
        self._settings = memory.settings.hooks
        self._callers = Callers(memory.settings.user)
        self._sessions: dict[str, threading.Lock] = {}
        self.contexts = Contexts(memory.store)
        self.spool = Spool(memory.store)

    def keep(self, event: Event) -> str | None:
        """Spool what is to be stored of the event, and return the last file."""
        records = records_of(event, self._settings.never_log, self._settings.turn_chars)
        return [None, *map(self.spool.add, records)][-1]

    def answer(self, event: Event) -> bytes:
        """What the hook prints. Codex drops the whole of it for one key that it does not know."""
        if not may_answer(event) and event.moment is not Moment.COMPACT:
            return b""
        with self._sessions.setdefault(event.session, threading.Lock()):
            given = self.contexts.load(event)
            before = replace(given)
            is_before_tool = event.moment is Moment.BEFORE_TOOL
            text, refusal = self._before_tool(event, given) if is_before_tool else (self._injection(event, given), "")
            line, notice = self._learning(event, given)
            text = "\n".join(filter(None, [text, line]))
            if given != before:
                with suppress(OSError):  # on a full disk, saying it twice is better than not at all
                    self.contexts.save(event, given)
        if refusal and event.sender.client == "gemini":
            return json.dumps({"decision": "deny", "reason": refusal}).encode()
        denial = {"permissionDecision": "deny", "permissionDecisionReason": refusal}
        said = denial if refusal else {"additionalContext": text}
        output = {"hookEventName": event.field("hook_event_name"), **said}
        answer = ({"hookSpecificOutput": output} if text or refusal else {}) | (
            {"systemMessage": notice} if notice else {}
        )
        return json.dumps(answer).encode() if answer else b""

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
        memory, turns = self._memory.acting_as(self._callers.of(sender)), []
        for each in records:
            at = datetime.fromtimestamp(each.at, UTC)
            if each.mark:
                memory.mark_session(each.session, each.mark, client=sender.client, at=at)
            else:
                turns.append(
                    {"text": each.text, "session": each.session, "role": each.role, "at": at, "event": each.id}
                )
        if turns:
            memory.log_many(turns, embed=False)

    def _set_aside(self, path: str, reason: str) -> None:
        try:
            os.replace(path, f"{path}.refused")
        except FileNotFoundError:  # another process has stored it
            return
        faults.note("spool", f"An event cannot be stored. {reason} It is kept as {path}.refused")

    def _injection(self, event: Event, given: Given) -> str:
        is_gemini = event.sender.client == "gemini"
        if event.moment is Moment.REPLY:
            return ""
        if event.moment is Moment.COMPACT:  # the session may end, and be resumed, before it is briefed again
            given.briefed = False
            return ""
        if event.moment in (Moment.START, Moment.SUBAGENT):
            return self._opening(event, given)
        if was_cut := is_gemini and given.notice_compression(event.transcript):
            given.briefed, given.memories, given.corrections = False, [], []
            self.keep(event._replace(moment=Moment.COMPACT))
        parts = [self._briefing(event, given, was_cut=was_cut)] if is_gemini and not given.briefed else []
        if event.moment is Moment.PROMPT and event.prompt:
            parts.append(self._reminders(event, given))
        if event.moment is Moment.TOOL and (error := tool_calls.error_of(event.payload)):
            parts.append(_given(given, self._corrections(event, given.corrections, error)))
        if event.moment is Moment.TOOL and is_gemini:
            parts.append(_given(given, self._corrections(event, [*given.corrections, *given.obeyed])))
        return "\n".join(filter(None, parts))

    def _learning(self, event: Event, given: Given) -> tuple[str, str]:
        """A line for the agent, and a notice for the user."""
        if event.moment not in (Moment.START, Moment.PROMPT, Moment.REPLY):
            return "", ""
        memory = self._memory.acting_as(self._callers.of(event.sender))
        if event.moment is not Moment.PROMPT:
            try:
                return "", "\n".join(memory.notices())
            except StoreError:  # a locked store must not cost the briefing, and the notices keep
                return "", ""
        if not event.prompt or plain_files.is_within(event.sender.folder, self._settings.never_log):
            return "", ""
        heard = memory.heed(redact(event.prompt)[0], session=event.session, given=given.memories)
        if heard.may_teach:
            self._learn_soon(event.sender.agent, heard.is_declared)
        line, offer = heard.line * (given.lines < _MOST_LINES), heard.offer * (given.offers < _MOST_LINES)
        given.lines, given.offers = given.lines + bool(line), given.offers + bool(offer)
        return line and framed(line), offer

    def _opening(self, event: Event, given: Given) -> str:
        if event.field("source") != "resume":
            given.briefed, given.memories, given.corrections, given.transcript_bytes = False, [], [], None
        if event.moment is Moment.START:
            self._refresh_blocks(event)
        # Gemini CLI glues text from this event to the first prompt, and then loses that prompt on resuming.
        if event.sender.client == "gemini":
            given.briefed = False  # also when resumed: it may compress the earlier briefing away after the prompt
            return ""
        return self._briefing(event, given, was_cut=event.field("source") == "compact")

    def _refresh_blocks(self, event: Event) -> None:
        try:
            refresh_blocks(self._memory.acting_as(self._callers.of(event.sender)))
        except (EngramError, OSError) as error:  # the briefing then carries what the block lacks
            faults.note(event.sender.client, error)

    def _briefing(self, event: Event, given: Given, *, was_cut: bool) -> str:
        memory = self._memory.acting_as(self._callers.of(event.sender))
        in_block = sorted(invariants_in_block(event.sender.client, event.sender.profile))
        session = event.session if was_cut else None
        given.loaded = loaded_in_session(
            event.sender.client, event.sender.profile, event.sender.folder, event.transcript
        )
        is_subagent = event.moment is Moment.SUBAGENT
        budget = self._settings.briefing_tokens // (_SUBAGENTS_SHARE if is_subagent else 1)
        briefing = memory.boot(
            budget=budget, without=in_block, session=session, loaded=given.loaded, subagent=is_subagent
        )
        # A resumed session has the earlier briefing in its context.
        is_known = given.briefed and {*briefing.shown, *in_block} <= set(given.memories)
        given.briefed, given.memories = True, sorted({*given.memories, *briefing.shown, *in_block})
        return "" if is_known else briefing.text

    def _reminders(self, event: Event, given: Given) -> str:
        memory = self._memory.acting_as(self._callers.of(event.sender))
        reminders = memory.remind(redact(event.prompt)[0], without=given.memories, loaded=given.loaded)
        given.memories = [*given.memories, *reminders.shown]
        return reminders.text

    def _before_tool(self, event: Event, given: Given) -> tuple[str, str]:
        """The text to add, and the reason to stop the call."""
        found = self._corrections(event, given.corrections)
        if found.refusal:
            return "", found.refusal
        if event.sender.client != "gemini":
            return _given(given, found), ""
        given.obeyed = sorted({*given.obeyed, *found.obeyed} - {*found.shown})
        return "", ""

    def _corrections(self, event: Event, without: list[str], error: str = "") -> Corrections:
        command, files = tool_calls.reached(event.payload, event.sender.folder)
        if not (command or files or error):
            return Corrections(text="", tokens=0, omitted=0, shown=())
        return self._memory.acting_as(self._callers.of(event.sender)).corrections_for(
            redact(command)[0],
            files=files,
            without=without,
            error=error,
            session=event.session,
            reading=tool_calls.is_reading(event.payload),
            folder=event.sender.folder,
        )


def _given(given: Given, found: Corrections) -> str:
    given.corrections = [*given.corrections, *found.shown]
    given.memories = [*given.memories, *(each for each in found.shown if each not in given.memories)]
    return found.text


def without_retries(settings: Settings) -> Settings:
    """A prompt must not wait for a server that is away. The spool keeps what could not be sent."""
    connect_seconds = min(settings.client.connect_seconds, _CONNECT_SECONDS)
    return replace(settings, client=replace(settings.client, retry_seconds=0, connect_seconds=connect_seconds))


def may_answer(event: Event) -> bool:
    if event.moment is Moment.TOOL and event.sender.client != "gemini" and not tool_calls.error_of(event.payload):
        return False
    answered = (Moment.START, Moment.SUBAGENT, Moment.PROMPT, Moment.BEFORE_TOOL, Moment.TOOL, Moment.REPLY)
    return event.sender.client in HOOKS and event.moment in answered
