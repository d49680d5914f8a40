"""The parts of a client's wiring. Each knows how to put itself into a file's text, and how to take itself out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from engram.hooks.events import HOOKS
from engram.setup import block_text, commands
from engram.setup.clients import Client
from engram.setup.documents import Document, JsonDocument, Keys, TomlDocument, as_stored
from engram.setup.jsonc import Dialect
from engram.setup.ledger import Install
from engram.setup.textfile import Malformed
from engram.setup.wiring import CARRIED, Wiring, is_our_hook

_DIALECTS = {"codex": Dialect.STRICT, "opencode": Dialect.TRAILING_COMMAS, "openclaw": Dialect.JSON5}
_SERVER_TABLES: dict[str, Keys] = {"codex": ("mcp_servers",), "opencode": ("mcp",), "openclaw": ("mcp", "servers")}
# Written once; after that they are the user's to change.
_SERVER_DEFAULTS: dict[str, dict[str, Any]] = {
    "claude": {"type": "stdio", "alwaysLoad": True},
    # Codex does not wait for a server unless it is required, and passes on only the variables that are named.
    "codex": {
        "required": True,
        "startup_timeout_sec": 30,
        "env_vars": [
            *("ENGRAM_TOKEN", "ENGRAM_OFF", "ENGRAM_RESIDENT", "ENGRAM_MEILISEARCH_KEY", "XDG_RUNTIME_DIR"),
            *("CODEX_HOME", "HF_HUB_OFFLINE", "HF_ENDPOINT", "HTTPS_PROXY", "NO_PROXY"),
        ],
    },
    "opencode": {"type": "local", "enabled": True},
    "copilot": {"type": "local", "tools": ["*"]},
}
# The setting, and whether the memory is on without it.
OWN_MEMORY: dict[str, tuple[Keys, bool]] = {
    "claude": (("autoMemoryEnabled",), True),
    "codex": (("features", "memories"), False),
    "gemini": (("experimental", "autoMemory"), False),
}
_CLAUDE_GRANT = (("permissions", "allow"), "mcp__engram")
_SERVER_GRANTS: dict[str, tuple[str, Any]] = {
    "codex": ("default_tools_approval_mode", "approve"),
    "gemini": ("trust", True),
}
_CURSOR_HEADER = "---\ndescription: Engram memory\nalwaysApply: true\n---\n"


@dataclass(frozen=True)
class Part:
    name: str
    path: Path
    add: Callable[[str], str]
    remove: Callable[[str], str]


def parts_of(client: Client, install: Install, block: str) -> list[Part]:
    def part(name: str, path: Path, add: Callable[[Document], None], remove: Callable[[Document], None]) -> Part:
        return Part(name, path, partial(_edited, client, path, add), partial(_edited, client, path, remove))

    parts = []
    if client.hooks:
        parts.append(part("hooks", client.hooks, partial(_add_hooks, client.name, install.wiring), _remove_hooks))
    if client.servers:
        add, remove = partial(_add_server, install), partial(_remove_server, client.name)
        parts.append(part("MCP server", client.servers, add, remove))
    if client.name == "opencode":
        listed = (("instructions",), as_stored(install.instructions))
        parts.append(part("instructions", settings_of(client), partial(_list, *listed), partial(_unlist, *listed)))
    if client.name == "claude" and install.allowed_tools:
        grant, revoke = partial(_list, *_CLAUDE_GRANT), partial(_unlist, *_CLAUDE_GRANT)
        parts.append(part("tools allowed", settings_of(client), grant, revoke))
    if install.own_memory_off:
        off, back = partial(_own_memory_off, install), partial(_own_memory_back, install)
        parts.append(part("own memory off", settings_of(client), off, back))
    parts += [_whole_file(path, text) for path, text in commands.files_of(client).items()]
    header = _CURSOR_HEADER if client.name == "cursor" else ""
    instructions = partial(_add_block, header, block), partial(_remove_block, header)
    return [*parts, Part("instructions and invariants", Path(install.instructions), *instructions)]


def settings_of(client: Client) -> Path:
    """The file with the client's general settings."""
    path = client.hooks if client.name == "claude" else client.servers
    assert path
    return path


def document_of(client: Client, path: Path, text: str) -> Document:
    if path.suffix == ".toml":
        return TomlDocument(text)
    return JsonDocument(text, _DIALECTS.get(client.name, Dialect.COMMENTS))


def server_keys(client: str) -> Keys:
    return (*_SERVER_TABLES.get(client, ("mcpServers",)), "engram")


def our_hooks(document: Document, event: str) -> list[Keys]:
    return [
        ("hooks", event, group, "hooks", number)
        for group, each in enumerate(document.items("hooks", event))
        if isinstance(each, dict) and isinstance(each.get("hooks"), list)
        for number, handler in enumerate(each["hooks"])
        if isinstance(handler, dict) and is_our_hook(handler.get("command"))
    ]


def tools_are_allowed(client: str, settings: Document) -> bool:
    if client == "claude":
        return any(str(rule).startswith(_CLAUDE_GRANT[1]) for rule in settings.items(*_CLAUDE_GRANT[0]))
    name, value = _SERVER_GRANTS[client]
    return bool(settings.get(*server_keys(client), name) == value)


def _edited(client: Client, path: Path, edit: Callable[[Document], None], text: str) -> str:
    document = document_of(client, path, text)
    untouched = document.text
    edit(document)
    return text if document.text == untouched else document.text


def _add_hooks(client: str, wiring: Wiring, document: Document) -> None:
    """One that is there is updated where it stands, because Codex keeps its approvals by position."""
    _remove_hooks(document, keeping=tuple(hook.event for hook in HOOKS[client]))
    for hook in HOOKS[client]:
        if present := our_hooks(document, hook.event):
            document.set((*present[0], "command"), wiring.hook(client))
            continue
        handler = {"type": "command", "command": wiring.hook(client), "timeout": hook.timeout}
        matcher = {"matcher": hook.matcher} if hook.matcher else {}
        document.append(("hooks", hook.event), matcher | {"hooks": [handler]})


def _remove_hooks(document: Document, keeping: tuple[str, ...] = ()) -> None:
    """All but the first for each of the events in `keeping`."""
    for event in [name for name, groups in document.table("hooks").items() if isinstance(groups, list)]:
        for keys in reversed(our_hooks(document, event)[event in keeping :]):
            document.delete(keys if len(document.items(*keys[:-1])) > 1 else keys[:3])


def _add_server(install: Install, document: Document) -> None:
    client, wiring, keys = install.client, install.wiring, server_keys(install.client)
    if (present := document.table(*keys)) and not _is_our_server(present):
        raise Malformed("another MCP server in it is called engram, and needs a different name")
    program, *arguments = wiring.server
    is_opencode = client == "opencode"
    ours: dict[str, Any] = {"command": wiring.server} if is_opencode else {"command": program, "args": arguments}
    variables = "environment" if is_opencode else "env"
    if install.allowed_tools and client in _SERVER_GRANTS:
        ours.update([_SERVER_GRANTS[client]])
    if not present:
        environment = {variables: wiring.environment} if wiring.environment else {}
        return document.set(keys, ours | _SERVER_DEFAULTS.get(client, {}) | environment)
    for name, value in ours.items():
        document.set((*keys, name), value)
    for name in CARRIED:
        if name in wiring.environment:
            document.set((*keys, variables, name), wiring.environment[name])
        else:
            document.delete((*keys, variables, name))
    return None


def _remove_server(client: str, document: Document) -> None:
    if _is_our_server(document.table(*server_keys(client))):
        document.delete(server_keys(client))


def _is_our_server(entry: dict[str, Any]) -> bool:
    given = (entry.get("command"), entry.get("args"))
    words = [str(word) for each in given if each for word in (each if isinstance(each, list) else [each])]
    return len(words) > 1 and words[-1] == "mcp" and Path(words[-2]).stem == "engram"


def _list(keys: Keys, value: str, document: Document) -> None:
    if value not in document.items(*keys):
        document.append(keys, value)


def _unlist(keys: Keys, value: str, document: Document) -> None:
    if value in (values := document.items(*keys)):
        document.delete((*keys, values.index(value)))


def _own_memory_off(install: Install, document: Document) -> None:
    document.set(OWN_MEMORY[install.client][0], False)


def _own_memory_back(install: Install, document: Document) -> None:
    keys = OWN_MEMORY[install.client][0]
    if document.get(*keys) is not False:
        return
    if install.own_memory_was is None:
        document.delete(keys)
    else:
        document.set(keys, install.own_memory_was)


def _whole_file(path: Path, text: str) -> Part:
    return Part(commands.PART, path, lambda _: text, lambda _: "")


def _add_block(header: str, block: str, text: str) -> str:
    return block_text.with_block(text or header, block)


def _remove_block(header: str, text: str) -> str:
    rest = block_text.without_block(text)
    return "" if rest == header else rest
