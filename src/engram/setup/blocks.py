"""Keeping the invariants current in the blocks that set-up installed."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from engram.core.caller import Caller
from engram.core.errors import EngramError
from engram.core.kinds import Layer, Origin, Status
from engram.hooks.loaded import loaded_everywhere
from engram.setup import block_text, clients, ledger, textfile
from engram.setup.ledger import Install
from engram.setup.textfile import Malformed, TextFile
from engram.setup.wiring import located

if TYPE_CHECKING:
    from engram.api import Engram

logger = logging.getLogger("engram")
_FOR_ONE_READER = ("claude", "codex", "gemini", "cursor", "opencode", "copilot")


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
            if install.wiring.store == located(memory.store) and _refresh(memory, install, installs):
                changed.append(Path(install.instructions))
        except (EngramError, OSError) as error:
            logger.warning("The invariants in %s may be out of date. %s", install.instructions, error)
    return changed


def invariants_in_block(client: str, profile: str) -> set[str]:
    """The ids that the block in this profile of the client carries now."""
    if not profile:
        return set()
    try:
        return block_text.ids_in(textfile.read(clients.instructions_in(client, Path(profile))).text)
    except EngramError:
        return set()


def block_for(memory: Engram | None, install: Install, installs: list[Install]) -> str:
    """`memory` is None where there is no store yet. Among `installs`, some may share the file through a link."""
    if memory is None:
        return block_text.render([], install.wiring.owner, 0)
    reader = memory.acting_as(Caller(agent=install.wiring.agent))
    loaded = tuple(f"{file}:" for file in loaded_everywhere(install.client, Path(install.instructions)))
    invariants = [
        each
        for each in reader.list(layer=Layer.INVARIANT, audience="private" if _private(install, installs) else "group")
        if each.origin != Origin.UNTRUSTED and each.status == Status.OPEN
        if not (each.origin == Origin.IMPORT and (each.source or "").startswith(loaded))
    ]
    invariants.sort(key=lambda each: -each.importance)
    return block_text.render(invariants, install.wiring.owner, memory.settings.setup.block_bytes)


def _private(install: Install, installs: list[Install]) -> bool:
    """What is personal stays out of git, where dotfiles often live, and of agents that may join group chats."""
    file = textfile.real(Path(install.instructions))
    readers = [install, *(each for each in installs if textfile.real(Path(each.instructions)) == file)]
    in_git = any(os.path.lexists(folder / ".git") for folder in file.parents)
    return not in_git and all(each.client in _FOR_ONE_READER for each in readers)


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
    if block_text.owner_of(file.text) != install.wiring.owner:
        return None
    try:
        text = block_text.with_block(file.text, block_for(memory, install, installs))
    except Malformed as reason:
        raise textfile.unusable(file.path, reason) from None
    return None if text == file.text else (file, text)
