"""What a hook tells the model and the user: the briefing, reminders, rules and notices, each once in a context."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from engram.api import Engram
from engram.clients.common.hooks import Answer, Moment
from engram.core import plain_files
from engram.core.corrections import Corrections
from engram.core.errors import EngramError, SettingsError, StoreError
from engram.hooks import faults
from engram.hooks.events import Event
from engram.language import tool_calls
from engram.language.frame import framed
from engram.language.secrets import redact
from engram.language.shape import BYTES_PER_TOKEN
from engram.remote.resident_link import Link
from engram.setup import block

_KEPT_SECONDS = 30 * 86_400
_MOST_LINES = 2
_SUBAGENTS_SHARE = 5


@dataclass
class Given:
    """What a model's context has had since it was last compacted. It holds ids and paths, never text."""

    briefed: bool = False
    is_cut: bool = False
    """Whether it was compacted with no start to follow, so that a briefing is owed."""
    memories: list[str] = field(default_factory=list)
    corrections: list[str] = field(default_factory=list)
    """Shown at a tool call. One that the briefing had is shown there all the same."""
    obeyed: list[str] = field(default_factory=list)
    """Rules that a call obeyed before it ran. Some clients are told afterwards, when a commit has left no evidence."""
    lines: int = 0
    """How often the agent was asked to save a rule. Unlike the rest, it outlasts a compaction."""
    offers: int = 0
    loaded: list[str] = field(default_factory=list)
    """The files that the client has loaded by itself."""
    transcript_bytes: int | None = None
    """How much of the transcript has been looked through for a compaction."""

    def clear(self) -> None:
        self.briefed, self.is_cut, self.memories, self.corrections = False, False, [], []

    def notice_compaction(self, transcript: str, line: re.Pattern[bytes]) -> bool:
        """Whether the transcript has gained such a line."""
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
        return bool(line.search(added))


class Contexts:
    """Keeps each `Given` in a file, from one event to the next."""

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
        reader = event.field("agent_id") if event.audience == "private" else event.audience
        name = json.dumps([event.sender.agent, event.session, reader])
        return os.path.join(self._folder, hashlib.sha256(name.encode()).hexdigest()[:24])


@dataclass
class Responder:
    """Works out the answer to one event, and notes in `given` what it says."""

    event: Event
    given: Given
    open_memory: Callable[[], Engram]
    """As the event's sender. That may ask git, which many a tool call can do without."""
    learn_soon: Callable[[str, bool], None]
    was_compacted: bool = False
    """Whether the transcript showed a compaction that no event told of."""

    @cached_property
    def _memory(self) -> Engram:
        return self.open_memory()

    def answer(self) -> Answer:
        match self.event.moment:
            case Moment.START:
                return Answer(self._opening(), notice=self._notices())
            case Moment.SUBAGENT:
                return Answer(self._opening())
            case Moment.PROMPT:
                return self._at_prompt()
            case Moment.BEFORE_TOOL:
                return self._before_tool()
            case Moment.TOOL if self.event.hook.adds_context:
                return self._after_tool()
            case Moment.REPLY:
                return Answer(notice=self._notices())
            case Moment.COMPACT:  # the session may end, and be resumed, before it is briefed again
                self.given.briefed = False
                if not self.event.client.starts_after_compaction:
                    self.given.clear()
                    self.given.is_cut = True
        return Answer()

    def _opening(self) -> str:
        event, given = self.event, self.given
        if event.field("source") != "resume":
            given.clear()
            given.transcript_bytes = None
        if event.moment is Moment.START:
            try:
                block.refresh_blocks(self._memory)
            except (EngramError, OSError) as error:  # the briefing then carries what the block lacks
                faults.note(event.client.name, error)
        if event.hook.adds_context:
            return self._briefing(was_cut=event.field("source") == "compact")
        given.briefed = False  # also when resumed: the earlier briefing may be compacted away after the prompt
        return ""

    def _late_briefing(self) -> str:
        """For a client that takes none at the start, or has no event for a compaction."""
        client, given = self.event.client, self.given
        if client.compaction_line and given.notice_compaction(self.event.transcript, client.compaction_line):
            given.clear()
            self.was_compacted = True
        if given.is_cut:
            given.is_cut = False
            return self._briefing(was_cut=True)
        is_due = self.was_compacted or not (given.briefed or client.adds_context_at(Moment.START))
        return self._briefing(was_cut=self.was_compacted) if is_due else ""

    def _briefing(self, *, was_cut: bool) -> str:
        event, given, client = self.event, self.given, self.event.client
        files = _loaded_files(event)
        has_block, is_subagent = client.instructions in files, event.moment is Moment.SUBAGENT
        given.loaded = block.as_sources(client, files)
        in_block = sorted(block.invariants_in(client)) if has_block else []
        settings = self._memory.settings
        budget = settings.hooks.briefing_tokens
        if is_subagent:  # with the block's room too, if the invariants have to come this way
            for_block = 0 if has_block else settings.setup.block_bytes // BYTES_PER_TOKEN
            budget = min(budget, budget // _SUBAGENTS_SHARE + for_block)
        briefing = self._memory.boot(
            budget=budget,
            audience=event.audience,
            without=in_block,
            session=event.session if was_cut else None,
            loaded=given.loaded,
            subagent=is_subagent,
        )
        # A resumed session has the earlier briefing in its context.
        is_known = given.briefed and {*briefing.shown, *in_block} <= set(given.memories)
        given.briefed, given.memories = True, sorted({*given.memories, *briefing.shown, *in_block})
        return "" if is_known else briefing.text

    def _at_prompt(self) -> Answer:
        event, given, adds_context = self.event, self.given, self.event.hook.adds_context
        prompt, parts = redact(event.prompt)[0], [self._late_briefing()] if adds_context else []
        if event.prompt and adds_context:
            reminders = self._memory.remind(
                prompt, without=given.memories, loaded=given.loaded, audience=event.audience
            )
            given.memories = [*given.memories, *(reminders.shown if event.client.keeps_reminders else ())]
            parts.append(reminders.text)
        may_teach = event.prompt and not event.is_untrusted
        if not may_teach or plain_files.is_within(event.sender.folder, self._memory.settings.hooks.never_log):
            return Answer(_joined(*parts))
        heard = self._memory.heed(prompt, session=event.session, given=given.memories)
        if heard.may_teach:
            self.learn_soon(event.sender.agent, heard.is_declared)
        if event.audience == "group":  # the line and the offer may quote what was said elsewhere
            return Answer(_joined(*parts))
        line = heard.line if adds_context and given.lines < _MOST_LINES else ""
        offer = heard.offer if given.offers < _MOST_LINES else ""
        given.lines, given.offers = given.lines + bool(line), given.offers + bool(offer)
        return Answer(_joined(*parts, line and framed(line)), notice=offer)

    def _before_tool(self) -> Answer:
        found = self._corrections(self.given.corrections)
        if found.refusal:
            return Answer(refusal=found.refusal)
        if self.event.hook.adds_context:
            briefing = self._late_briefing() if self.given.is_cut else ""
            return Answer(_joined(briefing, self._shown(found)))
        self.given.obeyed = sorted({*self.given.obeyed, *found.obeyed} - {*found.shown})
        return Answer()

    def _after_tool(self) -> Answer:
        parts = [self._late_briefing()]
        if error := tool_calls.error_of(self.event.call):
            parts.append(self._shown(self._corrections(self.given.corrections, error)))
        if not self.event.client.adds_context_at(Moment.BEFORE_TOOL):
            parts.append(self._shown(self._corrections([*self.given.corrections, *self.given.obeyed])))
        return Answer(_joined(*parts))

    def _corrections(self, without: list[str], error: str = "") -> Corrections:
        event = self.event
        command, files = tool_calls.reached(event.call, event.sender.folder)
        if not (command or files or error):
            return Corrections(text="", tokens=0, omitted=0, shown=())
        return self._memory.corrections_for(
            redact(command)[0],
            files=files,
            without=without,
            error=error,
            session=event.session,
            reading=event.call.is_reading,
            folder=event.sender.folder,
            audience=event.audience,
        )

    def _shown(self, found: Corrections) -> str:
        given = self.given
        given.corrections = [*given.corrections, *found.shown]
        given.memories = [*given.memories, *(each for each in found.shown if each not in given.memories)]
        return found.text

    def _notices(self) -> str:
        """Each is given once, so they keep for a client that can show them."""
        try:
            return "\n".join(self._memory.notices()) if self.event.shows_notices else ""
        except StoreError:  # a locked store must not cost the briefing, and the notices keep
            return ""


def may_answer(event: Event) -> bool:
    """Most events are calls that went well, whose rules were shown before they ran."""
    if event.moment is Moment.TOOL and event.client.adds_context_at(Moment.BEFORE_TOOL):
        return bool(tool_calls.error_of(event.call))
    return bool(event.client.hooks) and event.moment is not Moment.END


def _loaded_files(event: Event) -> list[Path]:
    """Those that the model is sure to have from its client."""
    client, folder = event.client, Path(event.sender.folder)
    if event.sender.is_bare or not client.loads_instructions(event.payload):
        return []
    files = client.loaded_everywhere(client.instructions)
    files += client.loaded_in(folder) if event.sender.folder else []
    files += client.loaded_memory(Path(event.transcript)) if event.transcript else []
    try:
        return [each for each in files if not client.may_skip(each, folder)]
    except SettingsError:
        return []


def _joined(*parts: str) -> str:
    return "\n".join(filter(None, parts))
