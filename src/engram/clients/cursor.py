"""Cursor: the MCP server and a rule file."""

from engram.clients.common.parts import Install, Part, mcp_server
from engram.clients.protocol import Client


class Cursor(Client):
    title = "Cursor"
    other_programs = ("cursor-agent",)
    settings_file = "mcp.json"
    instructions_file = "rules/engram.mdc"
    instructions_header = "---\ndescription: Engram memory\nalwaysApply: true\n---\n"
    is_private = True
    advice = "If Cursor does not list the rule, add `--instructions AGENTS.md` in each project."
    global_notes = ("rules/*.mdc",)
    project_notes = (".cursorrules", ".cursor/rules/*.mdc")

    def parts(self, install: Install) -> list[Part]:
        return [mcp_server(self.settings, install.wiring)]


CLIENT = Cursor
