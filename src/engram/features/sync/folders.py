"""Folders that mirror the store: a vault, and a repository's `.memory/`."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from engram.core import credentials, mirrors
from engram.core.errors import EngramError, InvalidInput, NotAllowed
from engram.core.kinds import Origin
from engram.core.mirrors import RECEIVING, SHARING, VAULT, Mirror
from engram.features.sync import repository
from engram.features.sync import store as sync_store
from engram.features.sync.store import Synced
from engram.features.sync.vault import refresh_vault, sync_vault
from engram.features.verify.verify import checkout_of
from engram.handle import Handle

logger = logging.getLogger("engram")
Place = str | os.PathLike[str]


def vault(memory: Handle, folder: Place) -> Synced:
    """Keep a note for each memory, of every project, in this folder. The jobs keep it current from now on."""
    mirror = _mirror(memory, folder, VAULT)
    with mirrors.locked():
        report = sync_vault(_side(memory), mirror.folder, create=True)
        mirrors.register(mirror)
    return report


def stop_vault(memory: Handle, folder: Place) -> None:
    """Stop keeping this vault current. Its files stay, out of the reach of `forget`."""
    _stop(memory, _mirror(memory, folder, VAULT), f"No vault is kept in {folder}. `engram vault` lists them.")


def vaults(memory: Handle) -> list[str]:
    """The folders of this agent's vaults on this machine."""
    return [each.folder for each in _mirrors(memory) if each.agent == memory.caller.agent and each.sort == VAULT]


def share(memory: Handle) -> Synced:
    """Keep this project's memories that are not personal in the checkout's `.memory/`. Committing is up to you."""
    mirror = _mirror(memory, _required_checkout(memory), SHARING)
    with mirrors.locked():
        shared = repository.Repository(_side(memory), mirror)
        mirrors.register(mirror)
        return shared.sync(create=True)


def stop_sharing(memory: Handle) -> None:
    """Stop writing to this checkout. Its files stay."""
    mirror = _mirror(memory, _required_checkout(memory), SHARING)
    _stop(memory, mirror, "This checkout is not shared. `engram share` turns that on.")


def sync_folders(memory: Handle, folder: Place | None = None) -> list[Synced]:
    """Take edits back and bring the files up to date: in this vault, or in all and in this checkout's `.memory/`.

    What conflicts, was deleted or came through git waits in the inbox.
    """
    if folder is not None:
        mirror = _mirror(memory, folder, VAULT)
        with mirrors.locked():
            report = sync_vault(_side(memory), mirror.folder, create=False)
            mirrors.register(mirror)
        return [report]
    places, root = [_mirror(memory, each, VAULT) for each in vaults(memory)], _checkout(memory)
    if root and (sharing := _mirror(memory, root, SHARING)) in _mirrors(memory):
        places.append(sharing)
    elif root and os.path.lexists(root / repository.FOLDER):
        places.append(_mirror(memory, root, RECEIVING))
    with mirrors.locked():
        return [_sync_one(memory, each) for each in places]


def _sync_one(memory: Handle, mirror: Mirror) -> Synced:
    try:
        if mirror.sort == VAULT:
            return sync_vault(_side(memory), mirror.folder, create=False)
        return repository.Repository(_side(memory), mirror).sync()
    except InvalidInput as error:
        return Synced(folder=mirror.folder, problems=[str(error)])


def erase_from_folders(memory: Handle) -> None:
    """After an erasure, whichever agent's folder held the memory. A server's tokens leave that to the job."""
    try:
        is_remote = credentials.is_server(memory.store)
        found = [each for each in _mirrors(memory) if each.agent == memory.caller.agent or not is_remote]
        if found and memory.caller.holds_store:
            with mirrors.locked():
                for problem in (line for each in found for line in _erase_from(memory, each)):
                    logger.warning("Erased from the store, but a file may still hold it. %s", problem)
    except (EngramError, OSError) as error:
        logger.warning("Erased from the store, but a file may still hold it until `engram sync`. %s", error)


def _erase_from(memory: Handle, mirror: Mirror) -> list[str]:
    side = _side(memory.acting_as(replace(memory.caller, agent=mirror.agent)))
    if mirror.sort == VAULT:
        return refresh_vault(mirror.folder, side.look).problems
    try:
        return repository.Repository(side, mirror).erase_forgotten().problems
    except InvalidInput as error:
        return [str(error)]


def _side(memory: Handle) -> sync_store.StoreSide:
    return sync_store.StoreSide(memory.caller, memory.run)


def _mirrors(memory: Handle) -> list[Mirror]:
    return mirrors.registered(mirrors.store_name(memory.store))


def _mirror(memory: Handle, folder: Place, sort: str) -> Mirror:
    if memory.caller.trust is not Origin.USER or not memory.caller.holds_store:
        raise NotAllowed("Only the user can sync a folder. They can run `engram sync`.")
    if not isinstance(folder, str | os.PathLike) or not str(folder).strip() or "\0" in str(folder):
        raise InvalidInput(f"{folder!r} cannot name a folder. Give its path.")
    path = os.path.realpath(os.path.expanduser(folder))  # noqa: PTH111
    return Mirror(mirrors.store_name(memory.store), memory.caller.agent, path, sort)


def _stop(memory: Handle, mirror: Mirror, otherwise: str) -> None:
    with mirrors.locked():
        if mirror not in _mirrors(memory):
            raise InvalidInput(otherwise)
        mirrors.register(mirror, remove=True)


def _checkout(memory: Handle) -> Path | None:
    checkout = checkout_of(memory.folder, memory.caller.project, memory.settings)
    return checkout.root if checkout else None


def _required_checkout(memory: Handle) -> Path:
    if not (root := _checkout(memory)):
        raise InvalidInput("This is not a checkout of the project. Run it inside the project's git repository.")
    return root
