"""Setting up one client, or undoing that. Every file is read and checked before any is written."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from engram.setup import blocks, changes, clients, ledger, parts, standing, textfile
from engram.setup.changes import Change
from engram.setup.clients import Client
from engram.setup.ledger import Install, Ledger
from engram.setup.wiring import Wiring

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

    def _install(self, record: Ledger) -> Install:
        client = self.client
        fresh = Install(client.name, str(client.instructions), self.wiring)
        install = record.installs.get(client.key, fresh)
        if self.remove:
            return install
        install = replace(install, instructions=fresh.instructions, wiring=self.wiring)
        if self.allow_tools and standing.tools_need_approval(client):
            install = replace(install, allowed_tools=True)
        if not standing.own_memory_is_on(client):
            return install
        # It is on, perhaps again by the user's hand, and only their word turns it off.
        was = standing.own_memory_setting(client)
        return replace(install, own_memory_off=self.own_memory_off, own_memory_was=was)

    def _changes(self, install: Install, record: Ledger) -> list[Change]:
        others = [each for key, each in record.installs.items() if key != self.client.key]
        wanted = parts.parts_of(self.client, install, blocks.block_for(self.memory, install, others))
        shared = {textfile.real(Path(each.instructions)) for each in others}
        if self.remove:
            found = changes.removing([part for part in wanted if textfile.real(part.path) not in shared], record)
        else:
            found = changes.adding(wanted)
            # The client may load another instruction file by now, and the old block would go stale.
            earlier = record.installs.get(self.client.key, install)
            if textfile.real(Path(earlier.instructions)) not in {*shared, textfile.real(self.client.instructions)}:
                found += changes.removing([replace(wanted[-1], path=Path(earlier.instructions))], record)
        for change in found:
            change.file.check_writable()
        return found


def known_clients() -> list[Client]:
    """Those on this machine, and the other agents' files that set-up was given."""
    installs = ledger.load().installs
    found = [client for client in map(clients.named, clients.NAMES) if client.is_installed() or client.key in installs]
    return found + [
        clients.other(Path(each.instructions)) for each in installs.values() if each.client == clients.OTHER
    ]
