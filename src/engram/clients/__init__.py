"""The coding clients: one module for each, with all that is particular to it, behind `protocol.Client`.

To add one, write `clients/NAME.py` and give it a line in `CLIENTS`. Hooks import this file on every event, so it loads
next to nothing, and a client's module only when that client is asked for.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from engram.clients.protocol import Client

CLIENTS = {
    "claude": ("$CLAUDE_CONFIG_DIR", "~/.claude"),
    "codex": ("$CODEX_HOME", "~/.codex"),
    "gemini": ("$GEMINI_CLI_HOME/.gemini", "~/.gemini"),
    "cursor": ("~/.cursor",),
    "opencode": ("$OPENCODE_CONFIG_DIR", "$XDG_CONFIG_HOME/opencode", "~/.config/opencode"),
    "copilot": ("$COPILOT_HOME", "~/.copilot"),
    "openclaw": ("$OPENCLAW_STATE_DIR", "$OPENCLAW_HOME/.openclaw", "~/.openclaw"),
}
"""Every client, and where it keeps its settings: the first place whose variable is set, or else the last."""
BARE_VARIABLES = {"claude": "CLAUDE_CODE_DISABLE_CLAUDE_MDS"}
"""With this variable set, the client loads no instruction file."""
GUESTS = {"claude": {"cursor": "cursor_version", "copilot": "timestamp"}}
"""The clients that also run another's hooks, each with a field of its payloads. Without that it is not loaded."""
_HOSTS = {"OPENCLAW_MCP_TOKEN": "openclaw"}
"""The variables that a client sets when it runs another as its model."""


def is_driven(name: str) -> bool:
    """Whether another client runs this one. That one tells of the events, and alone knows who is speaking."""
    return any(variable in os.environ and host != name for variable, host in _HOSTS.items())


def client_named(name: str, folder: str = "") -> "Client":
    """With its settings in `folder`, or where this process's environment says. An unknown name gets the defaults."""
    from importlib import import_module

    module = import_module(f"engram.clients.{name if name in CLIENTS else 'protocol'}")
    client: Client = module.CLIENT(name, folder or folder_of(name))
    return client


def all_clients() -> "list[Client]":
    return [client_named(name) for name in CLIENTS]


def guest_behind(host: str, payload: "dict[str, object]") -> "Client | None":
    """The client that sent this payload through the hooks of `host`, if it is another."""
    likely = (client_named(name) for name, field in GUESTS.get(host, {}).items() if field in payload)
    return next((client for client in likely if client.has_sent(payload)), None)


def folder_of(name: str) -> str:
    """Where the client keeps its settings, going by this process's environment."""
    *_, folder = CLIENTS.get(name, ("~",))
    for variable, below in _variables(name):
        if value := os.environ.get(variable):
            folder = os.path.join(value, below)
            break
    try:
        return os.path.abspath(os.path.expanduser(folder))
    except OSError:  # relative to a current folder that was deleted
        return folder


def folder_variables(name: str) -> list[str]:
    return [variable for variable, _ in _variables(name)]


def usual_folder(name: str) -> str:
    """The folder's own name where no variable moves it, as in ".claude"."""
    return os.path.basename(CLIENTS[name][-1])


def instruction_names() -> set[str]:
    """What clients call the instruction file of a folder, in lower case, as in "agents.md"."""
    names = {name.lower() for client in all_clients() for name in client.project_notes}
    return {name for name in names if name.endswith(".md") and "/" not in name}


def is_project_memory(path: "Path") -> bool:
    """Whether this is, or lies in, the memory that a client keeps of one project."""
    patterns = [f"{usual_folder(each.name)}/{each.project_memory}" for each in all_clients() if each.project_memory]
    return any(folder.match(pattern) for folder in (path, *path.parents) for pattern in patterns)


def _variables(name: str) -> list[tuple[str, str]]:
    return [place[1:].partition("/")[::2] for place in CLIENTS.get(name, ()) if place.startswith("$")]
