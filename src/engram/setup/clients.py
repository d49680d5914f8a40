"""The clients that set-up knows, and where each keeps its files. None is ever run."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from engram.core.errors import InvalidInput
from engram.core.profiles import profile_folder

OTHER = "other"


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    folder: Path
    instructions: Path
    """The global instruction file that the client loads now."""
    servers: Path | None = None
    hooks: Path | None = None
    programs: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """One client can have several profiles, each in its own folder."""
        return f"{self.name}:{self.instructions if self.name == OTHER else self.folder}"

    def is_installed(self) -> bool:
        return os.path.isdir(self.folder) or any(map(shutil.which, self.programs))  # noqa: PTH112 (never raises)


def instructions_in(client: str, profile: Path) -> Path:
    """The global instruction file that a client with hooks loads from this profile."""
    if client == "codex":
        return _in_use(profile / "AGENTS.override.md") or profile / "AGENTS.md"
    return profile / ("GEMINI.md" if client == "gemini" else "CLAUDE.md")


def _claude() -> Client:
    folder = Path(profile_folder("claude"))
    servers, hooks = (_variable("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json", folder / "settings.json"
    return Client("claude", "Claude Code", folder, instructions_in("claude", folder), servers, hooks, ("claude",))


def _codex() -> Client:
    folder = Path(profile_folder("codex"))
    instructions = instructions_in("codex", folder)
    return Client("codex", "Codex", folder, instructions, folder / "config.toml", folder / "hooks.json", ("codex",))


def _gemini() -> Client:
    folder = Path(profile_folder("gemini"))
    settings = folder / "settings.json"
    return Client("gemini", "Gemini CLI", folder, instructions_in("gemini", folder), settings, settings, ("gemini",))


def _cursor() -> Client:
    folder = Path.home() / ".cursor"
    rules = folder / "rules" / "engram.mdc"
    return Client("cursor", "Cursor", folder, rules, folder / "mcp.json", None, ("cursor", "cursor-agent"))


def _opencode() -> Client:
    folder = _variable("OPENCODE_CONFIG_DIR") or (_variable("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"
    settings = _variable("OPENCODE_CONFIG") or _in_use(folder / "opencode.jsonc") or folder / "opencode.json"
    # Not AGENTS.md: creating that would hide the user's CLAUDE.md, which OpenCode falls back on.
    return Client("opencode", "OpenCode", folder, folder / "engram.md", settings, None, ("opencode",))


def _copilot() -> Client:
    folder = _variable("COPILOT_HOME") or Path.home() / ".copilot"
    instructions = folder / "copilot-instructions.md"
    return Client("copilot", "Copilot CLI", folder, instructions, folder / "mcp-config.json", None, ("copilot",))


def _openclaw() -> Client:
    folder = _variable("OPENCLAW_STATE_DIR") or Path.home() / ".openclaw"
    settings = _variable("OPENCLAW_CONFIG_PATH") or folder / "openclaw.json"
    workspace = _variable("OPENCLAW_WORKSPACE_DIR") or folder / "workspace"
    return Client("openclaw", "OpenClaw", folder, workspace / "AGENTS.md", settings, None, ("openclaw",))


_CLIENTS = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "cursor": _cursor,
    "opencode": _opencode,
    "copilot": _copilot,
    "openclaw": _openclaw,
}
NAMES = tuple(_CLIENTS)


def named(name: str) -> Client:
    plain = name.lower().removesuffix("-code").removesuffix("-cli")
    if plain not in _CLIENTS:
        raise InvalidInput(f"There is no client {name!r}. Use one of {', '.join(NAMES)}, or --instructions FILE.")
    return _CLIENTS[plain]()


def installed() -> list[Client]:
    return [client for client in map(named, NAMES) if client.is_installed()]


def other(instructions: Path) -> Client:
    """Any agent that reads an instruction file."""
    return Client(OTHER, "Other agent", instructions.parent, instructions)


def absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 (keeps links, and never raises)


def _variable(name: str) -> Path | None:
    return absolute(value) if (value := os.environ.get(name)) else None


def _in_use(path: Path) -> Path | None:
    try:
        return path if path.stat().st_size else None
    except OSError:
        return None
