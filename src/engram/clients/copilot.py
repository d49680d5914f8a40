"""GitHub Copilot CLI: the MCP server and the instruction file."""

from engram.clients.common.parts import Install, Part, mcp_server
from engram.clients.protocol import Client


class Copilot(Client):
    title = "Copilot CLI"
    settings_file = "mcp-config.json"
    instructions_file = "copilot-instructions.md"
    is_private = True
    project_notes = (".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md")

    def parts(self, install: Install) -> list[Part]:
        return [mcp_server(self.settings, install.wiring, defaults={"type": "local", "tools": ["*"]})]


CLIENT = Copilot
