"""OpenClaw: the MCP server and its workspace's instructions. It may join group chats, so it gets nothing personal."""

from pathlib import Path

from engram.clients.common.documents import SettingsFile
from engram.clients.common.jsonc import Dialect
from engram.clients.common.parts import Install, Part, mcp_server
from engram.clients.common.textfile import holds_notes, matching, path_in_variable, size_of
from engram.clients.protocol import Client, Notes

_LOADED = ("AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md")
_LOADED_WHOLE_BYTES = 15_000


class OpenClaw(Client):
    title = "OpenClaw"

    @property
    def settings(self) -> SettingsFile:
        return SettingsFile(path_in_variable("OPENCLAW_CONFIG_PATH") or self.folder / "openclaw.json", Dialect.JSON5)

    @property
    def instructions(self) -> Path:
        return (path_in_variable("OPENCLAW_WORKSPACE_DIR") or self.folder / "workspace") / "AGENTS.md"

    def loaded_everywhere(self, instructions: Path) -> list[Path]:
        return [path for path in map(instructions.with_name, _LOADED) if size_of(path) <= _LOADED_WHOLE_BYTES]

    def parts(self, install: Install) -> list[Part]:
        return [mcp_server(self.settings, install.wiring, keys=("mcp", "servers", "engram"))]

    def notes(self, repository: Path | None) -> list[Notes]:
        workspace = self.instructions.parent
        return [Notes(workspace)] if any(map(holds_notes, matching(workspace, "*.md"))) else []


CLIENT = OpenClaw
