"""Cursor, the editor and its CLI. Its transcripts are under `projects/FOLDER/agent-transcripts`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from engram.clients.common.documents import Document, Keys, SettingsFile
from engram.clients.common.hooks import Answer, Hook, Moment
from engram.clients.common.json_values import Record, object_in, objects_in, parsed, string_in, texts_in
from engram.clients.common.parts import HOOKS, Install, Part, in_settings, is_our_hook, mcp_server
from engram.clients.common.textfile import from_uri_path, peek_text
from engram.clients.common.transcripts import Records, Step, Transcripts
from engram.clients.protocol import Client, Command
from engram.core.kinds import Role
from engram.language.tool_calls import ToolCall, text_in

_TRANSCRIPTS = "agent-transcripts"
_TIME = re.compile(r"\s*<timestamp>\w+, (\w+ \d+, \d+, \d+:\d+ [AP]M) \(UTC(?:([+-]\d\d?)(?::(\d\d))?)?\)</timestamp>")


class Cursor(Client):
    title = "Cursor"
    other_programs = ("cursor-agent",)
    settings_file = "mcp.json"
    instructions_file = "rules/engram.mdc"
    instructions_header = "---\ndescription: Engram memory\nalwaysApply: true\n---\n"
    is_private = True
    starts_after_compaction = False
    hooks = (
        Hook("sessionStart", Moment.START),
        Hook("beforeSubmitPrompt", Moment.PROMPT, adds_context=False),
        Hook("preToolUse", Moment.BEFORE_TOOL, matcher="Shell|Read|Write|Delete", adds_context=False),
        Hook("postToolUse", Moment.TOOL),
        Hook("postToolUseFailure", Moment.TOOL, adds_context=False),
        Hook("afterAgentResponse", Moment.REPLY),
        Hook("preCompact", Moment.COMPACT),
        Hook("sessionEnd", Moment.END),
    )
    global_notes = ("rules/*.mdc",)
    project_notes = (".cursorrules", ".cursor/rules/*.mdc")

    @property
    def _hooks_file(self) -> SettingsFile:
        return SettingsFile(self.folder / "hooks.json")

    def loads_instructions(self, payload: Record) -> bool:
        """Its manual promises rule files only in a project."""
        return False

    def parts(self, install: Install) -> list[Part]:
        command = self.hook_command(install.wiring)

        def add(document: Document) -> None:
            if document.get("version") is None:
                document.set(("version",), 1)
            _remove_hooks(document, keeping=[hook.event for hook in self.hooks])
            for hook in self.hooks:
                if present := _our_hooks(document, hook.event):
                    document.set((*present[0], "command"), command)
                else:
                    matcher = {"matcher": hook.matcher} if hook.matcher else {}
                    document.append(("hooks", hook.event), {"command": command, "timeout": hook.timeout} | matcher)

        hooks = in_settings(HOOKS, self._hooks_file, add, lambda document: _remove_hooks(document, keeping=[]))
        return [hooks, mcp_server(self.settings, install.wiring)]

    def command_files(self, command: Command) -> dict[Path, str]:
        return command.as_skill(self.folder)

    def has_own_hooks(self) -> bool:
        return f" hook {self.name}" in peek_text(self._hooks_file.path)

    def read_payload(self, payload: Record) -> Record:
        is_subagent = bool(payload.get("parent_agent_id"))
        if is_subagent and payload["hook_event_name"] in ("beforeSubmitPrompt", "afterAgentResponse"):
            return {"hook_event_name": ""}  # an agent speaks to an agent
        if payload.get("failure_type") == "permission_denied":
            return {"hook_event_name": ""}  # it did not run, and the error may quote a rule
        # A hook starts in the folder of its settings, which is no project.
        folders = texts_in([payload.get("cwd"), payload.get("workspace_roots"), str(self.folder.parent)])
        return payload | {
            "session_id": payload.get("conversation_id") or payload.get("session_id"),
            "turn_id": payload.get("generation_id"),
            "cwd": from_uri_path(folders[0]),
            "last_assistant_message": payload.get("text"),
            "error": payload.get("error_message") or _failure(parsed(payload.get("tool_output"))),
        }

    def read_call(self, payload: Record) -> ToolCall:
        """MCP calls are left out: a hook is not told whose tool it is, and Engram's own must not be logged."""
        return super().read_call({} if "mcp" in string_in(payload.get("tool_name")).lower() else payload)

    def output(self, payload: Record, answer: Answer) -> Record:
        """Never "allow", which might stand in for the user's approval."""
        if answer.refusal:
            return {"permission": "deny", "user_message": answer.refusal, "agent_message": answer.refusal}
        return {"additional_context": answer.context} if answer.context else {}

    def transcripts(self) -> Transcripts:
        files = (f"projects/*/{_TRANSCRIPTS}/*.jsonl", f"projects/*/{_TRANSCRIPTS}/*/*.jsonl")
        return Transcripts(files, _recognises, _steps)


CLIENT = Cursor


def _our_hooks(document: Document, event: str) -> list[Keys]:
    entries = enumerate(document.items("hooks", event))
    return [("hooks", event, number) for number, each in entries if is_our_hook(object_in(each).get("command"))]


def _remove_hooks(document: Document, keeping: list[str]) -> None:
    """All but the first for each of the events in `keeping`."""
    for event in [name for name, entries in document.table("hooks").items() if isinstance(entries, list)]:
        for keys in reversed(_our_hooks(document, event)[event in keeping :]):
            document.delete(keys)


def _failure(result: Record) -> str:
    if not (code := result.get("exitCode")):
        return ""
    return f"Exit code {code}\n{text_in([result.get(name) for name in ('output', 'stdout', 'stderr')]).strip()}"


def _recognises(record: Record, _: Path) -> bool:
    return record.keys() == {"role", "message"} and isinstance(object_in(record["message"]).get("content"), list)


def _steps(records: Records, path: Path) -> Iterator[Step]:
    """It keeps no results of tools, and the time only of a prompt, to the minute."""
    above = next((each for each in path.absolute().parents[:3] if each.name == _TRANSCRIPTS), None)
    folder = _folder_spelled(_dashed(above.parent.name), Path(above.anchor)) if above else ""
    step = Step(role=Role.TOOL, line=0, session=path.stem, folder=folder, is_time_rough=True)
    is_spoken = path.parent.name != "subagents"
    for line, record in records:
        content = object_in(record.get("message")).get("content")
        text, step = "\n\n".join(texts_in(content)), replace(step, line=line, id=f"{path.stem} {line}")
        if record.get("role") == "user":
            step = replace(step, time=_time(text) or step.time)
            # Outside this element are rules, attached files and what Cursor says in the user's name.
            typed = text.partition("<user_query>")[2].rpartition("</user_query>")[0]
            yield replace(step, role=Role.USER, text=typed if is_spoken else "")
        elif record.get("role") == "assistant":
            if is_spoken and (reply := text.removesuffix("[REDACTED]").strip()):  # which stands for its thoughts
                yield replace(step, role=Role.ASSISTANT, text=reply)
            for number, block in enumerate(objects_in(content)):
                if block.get("type") == "tool_use":
                    call = {"tool_name": block.get("name"), "tool_input": block.get("input")}
                    yield replace(step, id=f"{step.id} {number}", call=call)


def _time(text: str) -> str:
    if found := _TIME.match(text):
        with suppress(ValueError):
            zone = f"{(found[2] or '+')[0]}{abs(int(found[2] or 0)):02}{found[3] or '00'}"
            return datetime.strptime(f"{found[1]} {zone}", "%b %d, %Y, %I:%M %p %z").isoformat()
    return ""


def _dashed(name: str) -> str:
    return "".join(f"{word}-" for word in re.findall(r"[a-z0-9]+", name.lower()))


def _folder_spelled(dashed: str, top: Path) -> str:
    """It names a project's folder after the path, in a way that only the disk can reverse."""
    if os.name == "nt" and dashed[1:2] == "-":
        dashed, top = dashed[2:], Path(f"{dashed[0].upper()}:/")
    return next(_folders_below(top, dashed), "")


def _folders_below(folder: Path, rest: str) -> Iterator[str]:
    if not rest:
        yield str(folder)
        return
    with suppress(OSError):
        for each in sorted(folder.iterdir(), key=lambda each: (len(each.name), each.name)):
            if (start := _dashed(each.name)) and rest.startswith(start) and os.path.isdir(each):
                yield from _folders_below(each, rest.removeprefix(start))
