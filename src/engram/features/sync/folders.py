"""What the user asks of the folders that mirror the store: a vault, and a repository's `.memory/`."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from engram.core import credentials
from engram.core.errors import EngramError, InvalidInput, NotAllowed
from engram.core.folder import located
from engram.core.kinds import Origin
from engram.core.paths import store_name
from engram.features.sync import register
from engram.features.sync.engine import Look, Synced
from engram.features.sync.register import RECEIVING, SHARING, VAULT, Mirror
from engram.features.sync.repository import FOLDER, Repository
from engram.features.sync.store import snapshot
from engram.features.sync.vault import Manifest, Vault
from engram.features.verify.checkout import root_of
from engram.features.verify.verify import checkout_of
from engram.handle import Handle

logger = logging.getLogger("engram")
Place = str | os.PathLike[str]


def vault(memory: Handle, folder: Place) -> Synced:
    """Keep a note for each memory, of every project, in this folder. The jobs keep it current from now on."""
    report = _sync_vault(memory, folder, Manifest(memory.caller.agent, memory.caller.timezone))
    if checkout := root_of(Path(report.folder)):
        report.warnings.insert(0, f"A vault holds personal memories, and this one is in the git repository {checkout}.")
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
    with register.locked():
        shared = Repository(mirror, _look(memory))
        register.enter(mirror)
        return shared.sync(memory, create=True)


def stop_sharing(memory: Handle) -> None:
    """Stop writing to this checkout. Its files stay."""
    mirror = _mirror(memory, _required_checkout(memory), SHARING)
    _stop(memory, mirror, "This checkout is not shared. `engram share` turns that on.")


def sync_folders(memory: Handle, folder: Place | None = None) -> list[Synced]:
    """Take edits back and bring the files up to date: in this vault, or in all and in this checkout's `.memory/`.

    What conflicts, was deleted or came through git waits in the inbox.
    """
    if folder is not None:
        return [_sync_vault(memory, folder)]
    places, root = [_mirror(memory, each, VAULT) for each in vaults(memory)], _checkout(memory)
    if root and (sharing := _mirror(memory, root, SHARING)) in _mirrors(memory):
        places.append(sharing)
    elif root and os.path.lexists(root / FOLDER):
        places.append(_mirror(memory, root, RECEIVING))
    with register.locked():
        return [_sync_one(memory, each) for each in places]


def erase_from_folders(memory: Handle) -> None:
    """After an erasure, whichever agent's folder held the memory. A server's tokens leave that to the job."""
    try:
        is_remote = credentials.is_server(memory.store)
        found = [each for each in _mirrors(memory) if each.agent == memory.caller.agent or not is_remote]
        if found and memory.caller.holds_store:
            with register.locked():
                for each in found:
                    owner = memory.acting_as(replace(memory.caller, agent=each.agent))
                    for problem in refresh(each, _look(owner)).problems:
                        logger.warning("Erased from the store, but a file may still hold it. %s", problem)
    except (EngramError, OSError) as error:
        logger.warning("Erased from the store, but a file may still hold it until `engram sync`. %s", error)


def refresh(mirror: Mirror, look: Look) -> Synced:
    """Call with the register's lock held."""
    try:
        return _opened(mirror, look).refresh()
    except InvalidInput as error:
        return Synced(folder=mirror.folder, problems=[str(error)])


def _sync_one(memory: Handle, mirror: Mirror) -> Synced:
    try:
        return _opened(mirror, _look(memory)).sync(memory)
    except InvalidInput as error:
        return Synced(folder=mirror.folder, problems=[str(error)])


def _sync_vault(memory: Handle, folder: Place, new: Manifest | None = None) -> Synced:
    mirror = _mirror(memory, folder, VAULT)
    with register.locked():
        report = Vault(mirror, _look(memory), new).sync(memory)
        register.enter(mirror)
    return report


def _opened(mirror: Mirror, look: Look) -> Vault | Repository:
    return Vault(mirror, look) if mirror.sort == VAULT else Repository(mirror, look)


def _look(memory: Handle) -> Look:
    return lambda *args, **kwargs: memory.run(snapshot, *args, **kwargs)


def _mirrors(memory: Handle) -> list[Mirror]:
    return register.registered(store_name(memory.store))


def _mirror(memory: Handle, folder: Place, sort: str) -> Mirror:
    if memory.caller.trust is not Origin.USER or not memory.caller.holds_store:
        raise NotAllowed("Only the user can sync a folder. They can run `engram sync`.")
    return Mirror(store_name(memory.store), memory.caller.agent, str(located(folder)), sort)


def _stop(memory: Handle, mirror: Mirror, otherwise: str) -> None:
    with register.locked():
        if mirror not in _mirrors(memory):
            raise InvalidInput(otherwise)
        register.enter(mirror, remove=True)


def _checkout(memory: Handle) -> Path | None:
    checkout = checkout_of(memory.folder, memory.caller.project, memory.settings)
    return checkout.root if checkout else None


def _required_checkout(memory: Handle) -> Path:
    if not (root := _checkout(memory)):
        raise InvalidInput("This is not a checkout of the project. Run it inside the project's git repository.")
    return root
