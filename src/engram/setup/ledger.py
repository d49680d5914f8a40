"""How clients reach this Engram, and the ledger of what set-up has done, which holds no memory's text."""

import json
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from engram.clients.common import textfile
from engram.clients.common.parts import FOLDER_VARIABLES, XDG_DEFAULTS, Install, Wiring
from engram.clients.common.textfile import absolute
from engram.core.caller import checked_agent
from engram.core.credentials import token_for, usual_agent
from engram.core.errors import InvalidInput, SettingsError
from engram.core.paths import data_folder, default_store
from engram.core.settings_file import load_settings

_LOCK_SECONDS = 2  # how long a change to a client's files waits for another


@dataclass
class Ledger:
    installs: dict[str, Install] = field(default_factory=dict)
    originals: dict[str, str | None] = field(default_factory=dict)
    """For each changed file, the backup from before Engram was in it; None if set-up created it."""
    folders: list[str] = field(default_factory=list)
    """Those that set-up created."""

    def save(self) -> None:
        # Encoded as file names are, so that its paths hold under any locale.
        textfile.write_bytes(_file(), os.fsencode(json.dumps(asdict(self), indent=2, ensure_ascii=False)))


def load() -> Ledger:
    if not (file := textfile.read(_file())).exists:
        return Ledger()
    try:
        saved = json.loads(os.fsdecode(file.encoded(file.text)))
        installs = {
            key: Install(**each | {"wiring": Wiring(**each["wiring"])}) for key, each in saved["installs"].items()
        }
        return Ledger(installs, dict(saved["originals"]), list(saved["folders"]))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise SettingsError(f"{file.path} is damaged. Delete it and run `engram setup` again.") from None


@contextmanager
def locked() -> Iterator[None]:
    """Held while clients' files are written."""
    from filelock import FileLock, Timeout

    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(data_folder() / "setup.lock", timeout=_LOCK_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise SettingsError("Another Engram is changing the clients' files. Try again when it has finished.") from None


def current_wiring(store: str | None = None, agent: str | None = None) -> Wiring:
    """For this installation and environment. It opens nothing, and never carries a token."""
    environment = {name: str(absolute(os.environ[name])) for name in FOLDER_VARIABLES if os.environ.get(name)}
    if "ENGRAM_HOME" not in environment:
        for name, default in XDG_DEFAULTS.items():
            if (folder := absolute(os.environ.get(name) or default)) != absolute(default):
                environment[name] = str(folder)
    usual = located(load_settings().store.location or str(default_store()))
    store = located(store or os.environ.get("ENGRAM_STORE") or usual)
    if store != usual:
        environment["ENGRAM_STORE"] = store
    agent = checked_agent(agent or usual_agent(token_for(store)))
    if agent != "default":
        environment["ENGRAM_AGENT"] = agent
    return Wiring(_program(), environment, store, agent)


def check_no_secret(wiring: Wiring) -> None:
    address = wiring.environment.get("ENGRAM_STORE", "").partition("://")[2]
    if re.match(r"[^/:]*+:.*@|.*[?&](?:password|token)=", address):
        raise InvalidInput(
            "The store's address holds a password, which would show in the clients' settings. "
            "Give it as store.location in Engram's settings file instead."
        )


def located(store: str) -> str:
    """The store's name from any folder."""
    return store if "://" in store else str(absolute(store))


def _program() -> list[str]:
    """By its full path, since a client started from a desktop has another PATH."""
    script = Path(sysconfig.get_path("scripts"), "engram.exe" if os.name == "nt" else "engram")
    # -P keeps a folder called engram in the user's project from being imported.
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "engram"]


def _file() -> Path:
    return data_folder() / "setup.json"
