"""OpenCode. One plugin, `opencode.js`, serves 1.x and 2.x. Each has its own tables in the database of sessions."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from engram.clients.common import databases
from engram.clients.common.documents import SettingsFile
from engram.clients.common.hooks import Hook, Moment
from engram.clients.common.json_values import Record, name_in, object_in, objects_in, parsed, string_in
from engram.clients.common.jsonc import Dialect
from engram.clients.common.parts import MARK, Install, Part, list_item, mcp_server
from engram.clients.common.plugins import plugin, read_result
from engram.clients.common.textfile import in_use, matching, path_in_variable
from engram.clients.common.transcripts import Records, Step, Transcripts
from engram.clients.protocol import Client, Command
from engram.core.kinds import Role
from engram.language.tool_calls import ToolCall, usable_paths

_COMMANDS = "engram-commands"
_PARTS = """
    SELECT s.id, s.directory, s.parent_id, p.id, p.time_created, m.data, p.data
    FROM session s JOIN message m ON m.session_id = s.id JOIN part p ON p.message_id = m.id
    ORDER BY s.time_created, s.id, m.time_created, m.id, p.id"""
_MESSAGES = """
    SELECT s.id, s.directory, s.parent_id, m.id, m.time_created, m.type, m.data
    FROM {sessions} s JOIN session_message m ON m.session_id = s.id ORDER BY s.time_created, s.id, m.seq"""


class OpenCode(Client):
    title = "OpenCode"
    # Not AGENTS.md: creating that would hide the user's CLAUDE.md, which OpenCode falls back on.
    instructions_file = "engram.md"
    is_private = True
    global_notes = project_notes = ("AGENTS.md",)
    off_switches = {"mcp.engram.enabled": False}
    hooks = (
        *(Hook(each.value, each) for each in (Moment.START, Moment.SUBAGENT, Moment.PROMPT, Moment.TOOL)),
        *(Hook(each.value, each, adds_context=False) for each in (Moment.BEFORE_TOOL, Moment.REPLY, Moment.COMPACT)),
        Hook("PostToolUseFailure", Moment.TOOL, adds_context=False),
    )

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
        return [
            server,
            list_item("instructions", self.settings, ("instructions",), install.instructions),
            plugin(self.name, self.folder / "plugins/engram.js", install.wiring, commands=str(self.folder / _COMMANDS)),
        ]

    def command_files(self, command: Command) -> dict[Path, str]:
        """For the plugin. In a command file of OpenCode's own, the user's words could run a shell command."""
        return {self.folder / _COMMANDS / f"{command.name}.md": f"{MARK}{command.description}\n\n{command.prompt}\n"}

    def read_call(self, payload: Record) -> ToolCall:
        call = read_result(payload, object_in(payload.get("tool_response")).get("exit"), patch="patchText")
        return call._replace(paths=call.paths or usable_paths([string_in(call.given.get("filePath"))]))

    def transcripts(self) -> Transcripts:
        return Transcripts((), _recognises, _steps)

    def transcript_files(self) -> list[Path]:
        data = path_in_variable("XDG_DATA_HOME") or Path(os.path.expanduser("~/.local/share"))
        return matching(data / "opencode", "opencode*.db")


CLIENT = OpenCode


def _recognises(record: Record, path: Path) -> bool:
    tables = set() if record else databases.tables_in(path)
    return {"project", "session", "message", "part"} <= tables or {"project", "session_message"} <= tables


def _steps(_: Records, path: Path) -> Iterator[Step]:
    tables = databases.tables_in(path)
    queries = [_PARTS] if "part" in tables else []
    if "session_message" in tables:
        queries.append(_MESSAGES.format(sessions="session_v2" if "session_v2" in tables else "session"))
    seen: dict[object, str] = {}  # 2.x takes over the sessions of 1.x, and leaves the old tables
    for query in queries:
        for line, (session, folder, parent, name, time, about, data) in enumerate(databases.rows(path, query), 1):
            if seen.setdefault(session, query) == query:
                step = Step(role=Role.TOOL, line=line, time=time, session=name_in(parent or session), id=name_in(name))
                found = _said(replace(step, folder=string_in(folder)), about, parsed(data))
                yield from (each for each in found if each.role is Role.TOOL or not parent)


def _said(step: Step, about: object, data: Record) -> Iterator[Step]:
    """In 1.x `data` is a part and `about` its message; in 2.x they are a message and its type."""
    if message := parsed(about):
        role, parts = None if message.get("summary") is True else message.get("role"), [data]
    else:
        role, parts = about, objects_in(data.get("content")) or [{"type": "text", "text": data.get("text")}]
    for number, part in enumerate(parts if role in ("user", "assistant") else []):
        each, state = replace(step, id=f"{step.id} {number}"), object_in(part.get("state"))
        if part.get("type") == "text" and not part.get("synthetic"):
            yield replace(each, role=Role(str(role)), text=string_in(part.get("text")))
        elif state.get("status") in ("completed", "error"):
            output = state.get("output") or state.get("content")
            result = {"content": output, "exit": object_in(state.get("metadata")).get("exit")}
            call = {"tool_name": part.get("tool") or part.get("name"), "tool_input": state.get("input")}
            yield replace(each, call=call | {"tool_response": result, "error": state.get("error")})
