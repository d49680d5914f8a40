"""The commands that clients run, and what they carry so as to reach the same memory from any environment."""

import hashlib
import os
import re
import shlex
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from engram.core.caller import checked_agent
from engram.core.credentials import token_for, usual_agent
from engram.core.errors import InvalidInput
from engram.core.paths import default_store
from engram.core.settings_file import load_settings
from engram.setup.clients import absolute

_FOLDERS = ("ENGRAM_HOME", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
_XDG_DEFAULTS = {"XDG_DATA_HOME": "~/.local/share", "XDG_CONFIG_HOME": "~/.config"}
CARRIED = (*_FOLDERS, *_XDG_DEFAULTS, "ENGRAM_STORE", "ENGRAM_AGENT")
_OUR_HOOK = re.compile(r"""(?:^|[\s/\\'"])engram(?:\.exe)?['"]? hook (?:claude|codex|gemini)\s*$""")


@dataclass(frozen=True)
class Wiring:
    program: list[str]
    environment: dict[str, str]
    store: str
    agent: str

    @property
    def owner(self) -> str:
        """Marks a block as this memory's, without saying where that is."""
        return hashlib.blake2b(os.fsencode(f"{self.store}\0{self.agent}"), digest_size=4).hexdigest()

    @property
    def store_exists(self) -> bool:
        """Opening a file store creates it, which looking must not do."""
        return "://" in self.store or Path(self.store).exists()

    @property
    def server(self) -> list[str]:
        return [*self.program, "mcp"]

    def hook(self, client: str) -> str:
        if os.name == "nt" and client != "claude":  # Claude Code uses Git Bash there, the others PowerShell
            variables = "".join(f"$env:{name}={_quoted(value)}; " for name, value in self.environment.items())
            return f"{variables}& {' '.join(map(_quoted, self.program))} hook {client}"
        variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in self.environment.items())
        return (f"env {variables} " if variables else "") + shlex.join([*self.program, "hook", client])


def current_wiring(store: str | None = None, agent: str | None = None) -> Wiring:
    """For this installation and environment. It opens nothing, and never carries a token."""
    environment = {name: str(absolute(os.environ[name])) for name in _FOLDERS if os.environ.get(name)}
    if "ENGRAM_HOME" not in environment:
        for name, default in _XDG_DEFAULTS.items():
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


def is_our_hook(command: object) -> bool:
    return isinstance(command, str) and _OUR_HOOK.search(command) is not None


def _program() -> list[str]:
    """By its full path, since a client started from a desktop has another PATH."""
    script = Path(sysconfig.get_path("scripts"), "engram.exe" if os.name == "nt" else "engram")
    # -P keeps a folder called engram in the user's project from being imported.
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "engram"]


def _quoted(word: str) -> str:
    return "'" + re.sub("['‘’]", r"\g<0>\g<0>", word) + "'"
