"""Folders that mirror the store: a vault, and a repository's `.memory/`."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from engram.api.connection import Connection
from engram.core import mirrors
from engram.core.errors import EngramError, InvalidInput, NotAllowed
from engram.core.kinds import Origin
from engram.core.mirrors import RECEIVING, SHARING, VAULT, Mirror
from engram.features.sync.store import Synced
from engram.features.verify.verify import checkout_of
from engram.lazy import LazyModule
from engram.remote import credentials

if TYPE_CHECKING:
    from engram.features.sync import repository, vault
    from engram.features.sync import store as sync_store
else:
    repository = LazyModule("engram.features.sync.repository")
    vault = LazyModule("engram.features.sync.vault")
    vault = LazyModule("engram.features.sync.vault")
    sync_store = LazyModule("engram.features.sync.store")

logger = logging.getLogger("engram")
Place = str | os.PathLike[str]


class MirroringMethods(Connection):
    def vault(self, folder: Place) -> Synced:
        """Keep a note for each memory, of every project, in this folder. The jobs keep it current from now on."""
        mirror = self._mirror(folder, VAULT)
        with mirrors.locked():
            report = vault.sync_vault(self._side, mirror.folder, create=True)
            mirrors.register(mirror)
        return report

    def stop_vault(self, folder: Place) -> None:
        """Stop keeping this vault current. Its files stay, out of the reach of `forget`."""
        self._stop(self._mirror(folder, VAULT), f"No vault is kept in {folder}. `engram vault` lists them.")

    def vaults(self) -> list[str]:
        """The folders of this agent's vaults on this machine."""
        return [each.folder for each in self._mirrors() if each.agent == self.caller.agent and each.sort == VAULT]

    def share(self) -> Synced:
        """Keep this project's memories that are not personal in the checkout's `.memory/`. Committing is up to you."""
        mirror = self._mirror(self._required_checkout(), SHARING)
        with mirrors.locked():
            shared = repository.Repository(self._side, mirror)
            mirrors.register(mirror)
            return shared.sync(create=True)

    def stop_sharing(self) -> None:
        """Stop writing to this checkout. Its files stay."""
        mirror = self._mirror(self._required_checkout(), SHARING)
        self._stop(mirror, "This checkout is not shared. `engram share` turns that on.")

    def sync_folders(self, folder: Place | None = None) -> list[Synced]:
        """Take edits back and bring the files up to date: in this vault, or in all and in this checkout's `.memory/`.

        What conflicts, was deleted or came through git waits in the inbox.
        """
        if folder is not None:
            mirror = self._mirror(folder, VAULT)
            with mirrors.locked():
                report = vault.sync_vault(self._side, mirror.folder, create=False)
                mirrors.register(mirror)
            return [report]
        places, root = [self._mirror(each, VAULT) for each in self.vaults()], self._checkout()
        if root and (sharing := self._mirror(root, SHARING)) in self._mirrors():
            places.append(sharing)
        elif root and os.path.lexists(root / repository.FOLDER):
            places.append(self._mirror(root, RECEIVING))
        with mirrors.locked():
            return [self._sync_one(each) for each in places]

    def _sync_one(self, mirror: Mirror) -> Synced:
        try:
            if mirror.sort == VAULT:
                return vault.sync_vault(self._side, mirror.folder, create=False)
            return repository.Repository(self._side, mirror).sync()
        except InvalidInput as error:
            return Synced(folder=mirror.folder, problems=[str(error)])

    def _erase_from_mirrors(self) -> None:
        """After an erasure, whichever agent's folder held the memory. A server's tokens leave that to the job."""
        try:
            is_remote = credentials.is_server(self.store)
            found = [each for each in self._mirrors() if each.agent == self.caller.agent or not is_remote]
            if found and self.caller.holds_store:
                with mirrors.locked():
                    for problem in (line for each in found for line in self._erase_from(each)):
                        logger.warning("Erased from the store, but a file may still hold it. %s", problem)
        except (EngramError, OSError) as error:
            logger.warning("Erased from the store, but a file may still hold it until `engram sync`. %s", error)

    def _erase_from(self, mirror: Mirror) -> list[str]:
        side = self.acting_as(replace(self.caller, agent=mirror.agent))._side
        if mirror.sort == VAULT:
            return vault.refresh_vault(mirror.folder, side.look).problems
        try:
            return repository.Repository(side, mirror).erase_forgotten().problems
        except InvalidInput as error:
            return [str(error)]

    @property
    def _side(self) -> sync_store.StoreSide:
        return sync_store.StoreSide(self.caller, self._run)

    def _mirrors(self) -> list[Mirror]:
        return mirrors.registered(mirrors.store_name(self.store))

    def _mirror(self, folder: Place, sort: str) -> Mirror:
        if self.caller.trust is not Origin.USER or not self.caller.holds_store:
            raise NotAllowed("Only the user can sync a folder. They can run `engram sync`.")
        if not isinstance(folder, str | os.PathLike) or not str(folder).strip() or "\0" in str(folder):
            raise InvalidInput(f"{folder!r} cannot name a folder. Give its path.")
        path = os.path.realpath(os.path.expanduser(folder))  # noqa: PTH111
        return Mirror(mirrors.store_name(self.store), self.caller.agent, path, sort)

    def _stop(self, mirror: Mirror, otherwise: str) -> None:
        with mirrors.locked():
            if mirror not in self._mirrors():
                raise InvalidInput(otherwise)
            mirrors.register(mirror, remove=True)

    def _checkout(self) -> Path | None:
        checkout = checkout_of(self._folder, self.caller.project, self.settings)
        return checkout.root if checkout else None

    def _required_checkout(self) -> Path:
        if not (root := self._checkout()):
            raise InvalidInput("This is not a checkout of the project. Run it inside the project's git repository.")
        return root
