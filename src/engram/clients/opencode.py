"""OpenCode: the MCP server, and an instruction file that its settings list."""

from engram.clients.common.documents import SettingsFile
from engram.clients.common.jsonc import Dialect
from engram.clients.common.parts import Install, Part, list_item, mcp_server
from engram.clients.common.textfile import in_use, path_in_variable
from engram.clients.protocol import Client


class OpenCode(Client):
    title = "OpenCode"
    # Not AGENTS.md: creating that would hide the user's CLAUDE.md, which OpenCode falls back on.
    instructions_file = "engram.md"
    is_private = True
    global_notes = project_notes = ("AGENTS.md",)

    @property
    def settings(self) -> SettingsFile:
        usual = in_use(self.folder / "opencode.jsonc") or self.folder / "opencode.json"
        return SettingsFile(path_in_variable("OPENCODE_CONFIG") or usual, Dialect.TRAILING_COMMAS)

    def parts(self, install: Install) -> list[Part]:
        server = mcp_server(
            self.settings,
            install.wiring,
            keys=("mcp", "engram"),
            defaults={"type": "local", "enabled": True},
            variables="environment",
            has_args=False,
        )
        return [server, list_item("instructions", self.settings, ("instructions",), install.instructions)]


CLIENT = OpenCode
