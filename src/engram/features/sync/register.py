"""The register of the folders on this machine that mirror a store."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from engram.core import plain_files
from engram.core.errors import InvalidInput, StoreUnavailable
from engram.core.paths import data_folder

VAULT, SHARING, RECEIVING = "vault", "sharing", "receiving"
_LOCK_SECONDS = 120


@dataclass(frozen=True)
class Mirror:
    store: str
    agent: str
    folder: str
    sort: str
    """A checkout is `RECEIVING` until the user turns sharing on, and is only read."""


def registered(store: str | None = None) -> list[Mirror]:
    path = _file()
    try:
        found = [Mirror(**each) for each in json.loads(plain_files.read(path) or b"[]")]
    except (ValueError, TypeError):
        raise InvalidInput(f"{path} is damaged. Remove it, and run `engram vault` or `engram share` again.") from None
    return [each for each in found if store in (None, each.store)]


def enter(mirror: Mirror, *, remove: bool = False) -> None:
    """Call with the lock held. A vault mirrors one store; a checkout may serve several."""

    def is_same(other: Mirror) -> bool:
        if other.folder != mirror.folder or (other.sort == VAULT) != (mirror.sort == VAULT):
            return False
        return mirror.sort == VAULT or (other.store, other.agent) == (mirror.store, mirror.agent)

    kept = [each for each in registered() if not is_same(each)] + ([] if remove else [mirror])
    content = json.dumps([asdict(each) for each in kept], indent=1).encode()
    plain_files.write_private(_file(), content)


@contextmanager
def locked() -> Iterator[None]:
    """Read the store inside it, or a slow writer could put back what another has just erased."""
    from filelock import FileLock, Timeout

    plain_files.make_private_folder(str(folder := data_folder() / "mirrors"))
    try:
        with FileLock(folder / "lock", timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise StoreUnavailable("Another process is syncing a folder. Try again when it has finished.") from None


def _file() -> str:
    return str(data_folder() / "mirrors" / "folders.json")
