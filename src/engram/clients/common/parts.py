"""The parts of a client's set-up. Each knows how to put itself into a file's text, and how to take itself out."""

import hashlib
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from engram.clients.common.documents import Document, Keys, SettingsFile, as_stored
from engram.clients.common.hooks import Hook
from engram.clients.common.textfile import Malformed

HOOKS = "hooks"
"""The name of the part that registers them, whatever its shape."""
MARK = "# Kept by `engram setup`. Delete this line to make the file your own.\n"
FOLDER_VARIABLES = ("ENGRAM_HOME", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
XDG_DEFAULTS = {"XDG_DATA_HOME": "~/.local/share", "XDG_CONFIG_HOME": "~/.config"}
_CARRIED = (*FOLDER_VARIABLES, *XDG_DEFAULTS, "ENGRAM_STORE", "ENGRAM_AGENT")
SECRET_VARIABLES = (
    *("ENGRAM_TOKEN", "ENGRAM_MEILISEARCH_KEY", "PGPASSWORD", "PGSSLKEY", "PGSSLCERT", "PGSSLROOTCERT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "HF_TOKEN"),
)
"""What the MCP server, or a resident that it starts, may need, and a client withholds unless its entry names them."""
_OUR_HOOK = re.compile(r"""(?:^|[\s/\\'"])engram(?:\.exe)?['"]? hook \w+(?:; exit 0)?\s*$""")


@dataclass(frozen=True)
class Wiring:
    """The command that clients run, and the variables by which it reaches the same memory from any environment."""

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
    def is_on_windows(self) -> bool:
        return self.program[0].lower().endswith(".exe")

    def shell_line(self, *arguments: str, powershell: bool = False) -> str:
        if powershell:
            variables = "".join(f"$env:{name}={_for_powershell(value)}; " for name, value in self.environment.items())
            return f"{variables}& {' '.join([*map(_for_powershell, self.program), *arguments])}"
        variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in self.environment.items())
        return (f"env {variables} " if variables else "") + shlex.join([*self.program, *arguments])


@dataclass(frozen=True)
class Install:
    """How one client was set up. The ledger stores these fields under their names."""

    client: str
    instructions: str
    wiring: Wiring
    allowed_tools: bool = False
    """Whether set-up granted the tools, as opposed to the user in the client."""
    own_memory_off: bool = False
    own_memory_was: Any = None


class Part(NamedTuple):
    name: str
    path: Path
    add: Callable[[str], str]
    remove: Callable[[str], str]
    is_whole_file: bool = False


def whole_file(name: str, path: Path, text: str) -> Part:
    """A file that is Engram's alone, such as a plugin."""
    return Part(name, path, lambda _: text, lambda _: "", is_whole_file=True)


def in_settings(
    name: str, file: SettingsFile, add: Callable[[Document], None], remove: Callable[[Document], None]
) -> Part:
    return Part(name, file.path, lambda text: file.edited(text, add), lambda text: file.edited(text, remove))


def list_item(name: str, file: SettingsFile, keys: Keys, value: str) -> Part:
    value = as_stored(value)

    def add(document: Document) -> None:
        if value not in document.items(*keys):
            document.append(keys, value)

    def remove(document: Document) -> None:
        if value in (values := document.items(*keys)):
            document.delete((*keys, values.index(value)))

    return in_settings(name, file, add, remove)


def hook_groups(file: SettingsFile, hooks: tuple[Hook, ...], command: str, **fields: str) -> Part:
    """In the shape `{"hooks": {EVENT: [{"matcher": ..., "hooks": [HANDLER]}]}}`. Each handler also gets `fields`."""
    ours = {"command": command, **fields}

    def add(document: Document) -> None:
        _remove_hooks(document, keeping=[hook.event for hook in hooks])
        for hook in hooks:
            # One that is there is updated where it stands, because a client may keep its approvals by position.
            if present := our_hooks(document, hook.event):
                for name, value in ours.items():
                    document.set((*present[0], name), value)
            else:
                handler = {"type": "command", **ours, "timeout": hook.timeout}
                matcher = {"matcher": hook.matcher} if hook.matcher else {}
                document.append(("hooks", hook.event), matcher | {"hooks": [handler]})

    return in_settings(HOOKS, file, add, lambda document: _remove_hooks(document, keeping=[]))


def our_hooks(document: Document, event: str) -> list[Keys]:
    return [
        ("hooks", event, group, "hooks", number)
        for group, each in enumerate(document.items("hooks", event))
        if isinstance(each, dict) and isinstance(each.get("hooks"), list)
        for number, handler in enumerate(each["hooks"])
        if isinstance(handler, dict) and is_our_hook(handler.get("command"))
    ]


def is_our_hook(command: object) -> bool:
    return isinstance(command, str) and _OUR_HOOK.search(command) is not None


def mcp_server(
    file: SettingsFile,
    wiring: Wiring,
    *,
    keys: Keys = ("mcpServers", "engram"),
    fixed: dict[str, Any] | None = None,
    defaults: dict[str, Any] | None = None,
    variables: str = "env",
    has_args: bool = True,
    amend: Callable[[Document], None] = lambda _: None,
) -> Part:
    """`fixed` fields are kept current. `defaults` are written once, and after that are the user's to change.

    `amend` is called once the entry is there.
    """
    words = [*wiring.program, "mcp"]
    ours = ({"command": words[0], "args": words[1:]} if has_args else {"command": words}) | (fixed or {})

    def add(document: Document) -> None:
        if not (present := document.table(*keys)):
            document.set(
                keys, ours | (defaults or {}) | ({variables: wiring.environment} if wiring.environment else {})
            )
        elif not _is_our_server(present):
            raise Malformed("another MCP server in it is called engram, and needs a different name")
        for name, value in ours.items():
            document.set((*keys, name), value)
        for name in _CARRIED:
            if name in wiring.environment:
                document.set((*keys, variables, name), wiring.environment[name])
            else:
                document.delete((*keys, variables, name))
        amend(document)

    def remove(document: Document) -> None:
        if _is_our_server(document.table(*keys)):
            document.delete(keys)

    return in_settings("MCP server", file, add, remove)


def _remove_hooks(document: Document, keeping: list[str]) -> None:
    """All but the first for each of the events in `keeping`."""
    for event in [name for name, groups in document.table("hooks").items() if isinstance(groups, list)]:
        for keys in reversed(our_hooks(document, event)[event in keeping :]):
            document.delete(keys if len(document.items(*keys[:-1])) > 1 else keys[:3])


def _is_our_server(entry: dict[str, Any]) -> bool:
    given = (entry.get("command"), entry.get("args"))
    words = [str(word) for each in given if each for word in (each if isinstance(each, list) else [each])]
    return len(words) > 1 and words[-1] == "mcp" and Path(words[-2]).stem == "engram"


def _for_powershell(word: str) -> str:
    return "'" + re.sub("['‘’]", r"\g<0>\g<0>", word) + "'"
