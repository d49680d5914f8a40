"""The marked block of an instruction file: its wording, its place among the user's text, and keeping it current."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from engram.clients import client_named
from engram.clients.common import textfile
from engram.clients.common.parts import Install, Part
from engram.clients.common.textfile import Malformed, TextFile
from engram.clients.protocol import Client
from engram.core.caller import Caller
from engram.core.checks import storable
from engram.core.corrections import why_besides
from engram.core.errors import EngramError
from engram.core.kinds import Layer, Origin, Status
from engram.core.plain_files import repository_of
from engram.core.records import Memory
from engram.features.briefing.wording import plain
from engram.setup import ledger

if TYPE_CHECKING:
    from engram.api import Engram

logger = logging.getLogger("engram")
_LONGEST_INVARIANT = 600  # a longer one is left to the briefing
_GUIDE = """\
## Memory

Engram keeps notes across sessions, and shares them with the user's other agents.

- Try `recall` before asking the user again or working something out anew. With no briefing in context, call `boot`.
- `remember` one claim at a time: a correction with its why, a decision, a hard-won quirk. Skip secrets, and what the \
repository already says.
- Without those tools, run `engram recall QUERY`, `engram boot` or `engram remember TEXT`.
- Engram rewrites this block. To change it, change the memory."""
_HEADING = "\n\nWhat always holds, each with its [id]:\n\n"
_BEGIN = re.compile(r"^[ \t]*<!-- engram:begin ?(\w*) -->[ \t\r]*$", re.MULTILINE)
_END = re.compile(r"^[ \t]*<!-- engram:end -->[ \t\r]*$", re.MULTILINE)
_ID = re.compile(r"^- .* \[(\w+)\]\s*$", re.MULTILINE)
# Some clients read "@path" as a file to include. An address such as a@b is left alone.
_IMPORT = re.compile(r"(?<![A-Za-z0-9])@")
_TAG = re.compile(r"<(?=\s*(?:[/!?]|engram|system|hook_context|instructions))", re.IGNORECASE)


def refresh_blocks(memory: Engram) -> list[Path]:
    """Rewrite this store's blocks where they are out of date, and return those files. A fault is only a warning."""
    try:
        installs = list(ledger.load().installs.values())
    except EngramError as error:
        logger.warning("The clients' instruction files were not updated. %s", error)
        return []
    changed = []
    for install in installs:
        try:
            if install.wiring.store == ledger.located(memory.store) and _refresh(memory, install, installs):
                changed.append(Path(install.instructions))
        except (EngramError, OSError) as error:
            logger.warning("The invariants in %s may be out of date. %s", install.instructions, error)
    return changed


def invariants_in(client: Client) -> set[str]:
    """The ids that the client's block carries now."""
    with suppress(EngramError):
        return ids_in(textfile.read(client.instructions).text)
    return set()


def block_for(memory: Engram | None, install: Install, installs: list[Install]) -> str:
    """`memory` is None where there is no store yet. Among `installs`, some may share the file through a link."""
    if memory is None:
        return _render([], install.wiring.owner, 0)
    reader = memory.acting_as(Caller(agent=install.wiring.agent))
    client = client_named(install.client)
    loaded = tuple(f"{file}:" for file in as_sources(client, client.loaded_everywhere(Path(install.instructions))))
    invariants = [
        each
        for each in reader.list(layer=Layer.INVARIANT, audience="private" if _private(install, installs) else "group")
        if each.origin != Origin.UNTRUSTED and each.status == Status.OPEN
        if not (each.origin == Origin.IMPORT and (each.source or "").startswith(loaded))
    ]
    invariants.sort(key=lambda each: -each.importance)
    return _render(invariants, install.wiring.owner, memory.settings.setup.block_bytes)


def as_sources(client: Client, loaded: list[Path]) -> list[str]:
    """The files that a client loads, as an import names them in a memory's source. Those memories are not repeated."""
    found = set()
    for file in loaded:
        if content := textfile.peek(file):
            found.add(os.path.realpath(file))
            if client.follows_includes and b"@" in content:
                from engram.features.importing.detect import find_sources  # its Markdown parser is slow to import

                found.update(str(source.path) for source in find_sources(file).sources)
    return sorted(map(storable, found))


def as_part(client: Client, path: str, block: str) -> Part:
    header = client.instructions_header

    def remove(text: str) -> str:
        return "" if (rest := without_block(text)) == header else rest

    return Part("instructions and invariants", Path(path), lambda text: _with_block(text or header, block), remove)


def without_block(text: str) -> str:
    if not (span := _span(text)):
        return text
    before, after = text[: span[0]], text[span[1] :].removeprefix("\n")
    return (before[:-1] if before.endswith("\n\n") and not after[:1].strip() else before) + after


def block_in(text: str) -> str:
    """Empty if there is none, or its marks are damaged."""
    try:
        return text[span[0] : span[1]] if (span := _span(text)) else ""
    except Malformed:
        return ""


def ids_in(text: str) -> set[str]:
    return set(_ID.findall(block_in(text)))


def _private(install: Install, installs: list[Install]) -> bool:
    """What is personal stays out of git, where dotfiles often live, and of agents that may join group chats."""
    file = textfile.real(Path(install.instructions))
    readers = [install, *(each for each in installs if textfile.real(Path(each.instructions)) == file)]
    return not repository_of(str(file.parent)) and all(client_named(each.client).is_private for each in readers)


def _refresh(memory: Engram, install: Install, installs: list[Install]) -> bool:
    if not _outdated(memory, install, installs):
        return False
    with ledger.locked():
        # Read again, or a slow writer could put back what another has just erased.
        if found := _outdated(memory, install, installs):
            file, text = found
            file.write(text)
    return True


def _outdated(memory: Engram, install: Install, installs: list[Install]) -> tuple[TextFile, str] | None:
    file = textfile.read(Path(install.instructions))
    if not (begin := _BEGIN.search(file.text)) or begin[1] != install.wiring.owner:
        return None
    with textfile.blaming(file.path):
        text = _with_block(file.text, block_for(memory, install, installs))
    return None if text == file.text else (file, text)


def _render(invariants: Iterable[Memory], owner: str, room: int) -> str:
    """An invariant is carried whole or not at all, since the briefing leaves out those that are here."""
    lines = []
    for memory in invariants:
        line = _line(memory, _LONGEST_INVARIANT + 1)
        if len(line) <= _LONGEST_INVARIANT and "…" not in line and len(line.encode()) < room:
            lines.append(line)
            room -= len(line.encode()) + 1
    carried = _HEADING + "\n".join(lines) if lines else ""
    return f"<!-- engram:begin {owner} -->\n{_GUIDE}{carried}\n<!-- engram:end -->"


def _with_block(text: str, block: str) -> str:
    if span := _span(text):
        return text[: span[0]] + block + text[span[1] :]
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return f"{text}{gap}{block}\n"


def _span(text: str) -> tuple[int, int] | None:
    begins, ends = list(_BEGIN.finditer(text)), list(_END.finditer(text))
    if not begins and not ends:
        return None
    if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].start():
        raise Malformed("it needs one engram:begin line followed by one engram:end line, or neither")
    return begins[0].start(), ends[0].end()


def _line(memory: Memory, chars: int) -> str:
    why = why_besides(memory, plain(memory.text, chars))
    parts = (("", memory.text), ("When: ", memory.trigger), ("Why: ", why), ("Until: ", memory.until))
    said = " ".join(label + plain(text.replace("…", "..."), chars) for label, text in parts if text)
    return f"- {_TAG.sub('‹', _IMPORT.sub('＠', said))} [{memory.id}]"
