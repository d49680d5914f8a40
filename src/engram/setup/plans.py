"""Setting up one client, or undoing that. Every file is read and checked before any is written."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from engram.clients import CLIENTS, all_clients, client_named
from engram.clients.common import textfile
from engram.clients.common.documents import Document
from engram.clients.common.parts import HOOKS, Install, Part, Wiring, in_settings
from engram.clients.protocol import OTHER, Client, Other, OwnMemory
from engram.core.errors import InvalidInput, NotFound
from engram.setup import block, changes, commands, ledger
from engram.setup.changes import Change
from engram.setup.ledger import Ledger

if TYPE_CHECKING:
    from engram.api import Engram


@dataclass(frozen=True)
class Plan:
    client: Client
    wiring: Wiring
    memory: Engram | None
    """None where there is no store yet, or none is needed."""
    remove: bool = False
    allow_tools: bool = False
    own_memory_off: bool = False

    def preview(self) -> list[Change]:
        record = ledger.load()
        return self._changes(self._install(record), record)

    def carry_out(self) -> list[Change]:
        """Worked out afresh, since a running client may have written to its files after the preview."""
        with ledger.locked():
            record = ledger.load()
            install = self._install(record)
            found = self._changes(install, record)
            record.installs[self.client.key] = install
            for change in found:
                changes.make(change, record)
            if self.remove:
                del record.installs[self.client.key]
            record.save()
        return found

    def left_to_the_user(self, made: list[Change]) -> list[str]:
        client, again = self.client, f"engram setup {self.client.name}"
        obstacles = client.obstacles(hooks_changed=any(HOOKS in change.parts for change in made))
        steps = [f"{each.message} {each.fix}" for each in obstacles]
        steps += [f"{path} is your own, so Engram's command was not put there." for path in commands.users_own(client)]
        if client.advice:
            steps.append(client.advice)
        if client.asks_before_tools and not client.tools_are_allowed():
            grant = f"`{again} --allow-tools` allows them"
            steps.append(f"{client.title} asks before using Engram's tools, and goes without them headless; {grant}.")
        if client.own_memory_is_on():
            steps.append(f"Its own memory is on too; `{again} --own-memory-off` turns that off.")
        return steps

    def _install(self, record: Ledger) -> Install:
        client = self.client
        fresh = Install(client.name, str(client.instructions), self.wiring)
        install = record.installs.get(client.key, fresh)
        if self.remove:
            return install
        install = replace(install, instructions=fresh.instructions, wiring=self.wiring)
        if self.allow_tools and not client.tools_are_allowed():
            install = replace(install, allowed_tools=True)
        if not (client.own_memory and client.own_memory_is_on()):
            return install
        # It is on, perhaps again by the user's hand, and only their word turns it off.
        was = client.settings.get(*client.own_memory.setting.split("."))
        return replace(install, own_memory_off=self.own_memory_off, own_memory_was=was)

    def _changes(self, install: Install, record: Ledger) -> list[Change]:
        others = [each for key, each in record.installs.items() if key != self.client.key]
        text = block.block_for(self.memory, install, others)
        wanted = parts_of(self.client, install, text)
        shared = {textfile.real(Path(each.instructions)) for each in others}
        if self.remove:
            found = changes.removing([part for part in wanted if textfile.real(part.path) not in shared], record)
        else:
            found = changes.adding(wanted)
            # The client may load another instruction file by now, and the old block would go stale.
            earlier = record.installs.get(self.client.key, install)
            if textfile.real(Path(earlier.instructions)) not in {*shared, textfile.real(self.client.instructions)}:
                found += changes.removing([block.as_part(self.client, earlier.instructions, text)], record)
        for change in found:
            change.file.check_writable()
        return found


def parts_of(client: Client, install: Install, block_text: str) -> list[Part]:
    parts = client.parts(install)
    if client.own_memory and install.own_memory_off:
        parts.append(_own_memory_off(client, client.own_memory, install.own_memory_was))
    if client.writes_its_instructions and not Path(install.instructions).exists():
        return [*parts, *commands.as_parts(client)]
    return [*parts, *commands.as_parts(client), block.as_part(client, install.instructions, block_text)]


def known_clients() -> list[Client]:
    """Those on this machine, and the other agents' files that set-up was given."""
    installs = ledger.load().installs
    found = [client for client in all_clients() if client.is_installed() or client.key in installs]
    return found + [Other(Path(each.instructions)) for each in installs.values() if each.client == OTHER]


def chosen_clients(names: tuple[str, ...], instructions: str | None, *, may_be_none: bool) -> list[Client]:
    """Those that the user named, each once, or else all that are known."""
    chosen, listed = [], ", ".join(CLIENTS)
    for name in names:
        if (plain := name.lower().removesuffix("-code").removesuffix("-cli")) not in CLIENTS:
            raise InvalidInput(f"There is no client {name!r}. Use one of {listed}, or --instructions FILE.")
        chosen.append(client_named(plain))
    if instructions is not None:
        chosen.append(Other(textfile.absolute(instructions)))
    if not (chosen := chosen or known_clients()) and not may_be_none:
        raise NotFound(f"Found no coding client. Name one ({listed}), or give --instructions FILE.")
    return list({each.key: each for each in chosen}.values())


def _own_memory_off(client: Client, memory: OwnMemory, was: object) -> Part:
    keys = tuple(memory.setting.split("."))

    def put_back(document: Document) -> None:
        if document.get(*keys) is False:
            if was is None:
                document.delete(keys)
            else:
                document.set(keys, was)

    return in_settings("own memory off", client.settings, lambda document: document.set(keys, False), put_back)
