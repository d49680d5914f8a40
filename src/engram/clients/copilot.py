"""GitHub Copilot, as a CLI and in VS Code. Both read the hooks and skills in its folder.

The CLI's transcripts are `session-state/SESSION/events.jsonl`. VS Code gives its hooks a file of the same form, and
keeps its own history in `workspaceStorage/WORKSPACE/chatSessions`.
"""

import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from engram.clients.common.documents import SettingsFile
from engram.clients.common.hooks import Answer, Hook, Moment
from engram.clients.common.json_values import Record, name_in, object_in, objects_in, parsed, string_in, texts_in
from engram.clients.common.parts import Install, Part, Wiring, mcp_server
from engram.clients.common.plugins import signed_file
from engram.clients.common.textfile import (
    from_uri_path,
    matching,
    path_in_variable,
    peek_text,
    up_to_repository,
)
from engram.clients.common.transcripts import Records, Step, Transcripts, Waiting
from engram.clients.protocol import Client, Command, OwnMemory
from engram.core import limits
from engram.core.kinds import Role
from engram.language.tool_calls import ToolCall, as_patch, text_in, usable_paths

_EVENTS = "events.jsonl"
# The CLI's hooks get the names on the right, and its transcripts and VS Code have those on the left.
_TOOLS = {"view": "Read", "read_file": "Read", "create": "Write", "create_file": "Write", "task": "Agent"}
_TOOLS |= dict.fromkeys(("bash", "powershell", "run_in_terminal"), "Bash")
_TOOLS |= dict.fromkeys(("edit", "apply_patch", "str_replace_editor"), "Edit")
_WRITTEN_SECONDS = 1.5
_SIGN = " hook copilot "
_FAILED = re.compile(r"(?:completed with exit code|exited with (?:exit )?code) -?[1-9]\d*>?\s*\Z")
_GUIDANCE = "Additional guidance from postToolUse hooks:"
_SKILL = re.compile(r'The user explicitly invoked the "(/[^"\n]+)" skill\.')
_NOT_TYPED = re.compile(r"\s*(?:<system_notification>|<skill-context|\[Terminal [\w-]+ notification:)")


class Copilot(Client):
    title = "Copilot"
    instructions_file = "copilot-instructions.md"
    is_private = True
    own_memory = OwnMemory("memory", is_usually_on=True)
    off_switches = {"disableAllHooks": True}
    advice = "Copilot asks before using Engram's tools. For a headless run, pass it `--allow-tool=engram`."
    starts_after_compaction = False
    hooks = (*(Hook(moment.value, moment) for moment in Moment), Hook("PostToolUseFailure", Moment.TOOL))
    global_notes = ("instructions/**/*.instructions.md",)
    project_notes = (".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md")

    @property
    def _hooks_file(self) -> Path:
        return self.folder / "hooks" / "engram.json"

    def _editors(self) -> list[Path]:
        """The folders of VS Code's settings. It looks for hooks only in the usual place."""
        if self.folder != (home := Path.home()) / ".copilot":
            return []
        settings = {
            "win32": path_in_variable("APPDATA") or home / "AppData" / "Roaming",
            "darwin": home / "Library" / "Application Support",
        }.get(sys.platform, path_in_variable("XDG_CONFIG_HOME") or home / ".config")
        return [each for name in ("Code", "Code - Insiders") if os.path.isdir(each := settings / name / "User")]

    def is_installed(self) -> bool:
        has_chat = any(os.path.isdir(each / "globalStorage" / "github.copilot-chat") for each in self._editors())
        return has_chat or super().is_installed()

    def loads_instructions(self, payload: Record) -> bool:
        """VS Code may not read the CLI's file, and not every subagent does."""
        return not (_is_from_editor(payload) or payload.get("agent_id"))

    def loaded_in(self, folder: Path) -> list[Path]:
        return [up_to_repository(folder)[-1] / ".github" / "copilot-instructions.md"]

    def parts(self, install: Install) -> list[Part]:
        wiring = install.wiring
        handler = {"type": "command", "powershell" if wiring.is_on_windows else "bash": self.hook_command(wiring)}
        hooks = {hook.event: [handler | {"timeoutSec": hook.timeout}] for hook in self.hooks}
        servers = SettingsFile(self.folder / "mcp-config.json")
        return [
            signed_file(self._hooks_file, json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n", _SIGN),
            mcp_server(servers, wiring, defaults={"type": "local", "tools": ["*"]}),
            *(
                mcp_server(SettingsFile(each / "mcp.json"), wiring, keys=("servers", "engram"), fixed={"type": "stdio"})
                for each in self._editors()
            ),
        ]

    def command_files(self, command: Command) -> dict[Path, str]:
        return command.as_skill(self.folder)

    def hook_command(self, wiring: Wiring) -> str:
        """It denies a tool call whose hook fails, so this succeeds even when Engram is gone."""
        line = super().hook_command(wiring)
        return f"try {{ {line} }} catch {{}}; exit 0" if wiring.is_on_windows else f"{line} || true"

    def has_sent(self, payload: Record) -> bool:
        file = PureWindowsPath(string_in(payload.get("transcript_path")))  # which reads either sort of separator
        return file.name in ("", _EVENTS) or file.parent.name == "transcripts"

    def has_own_hooks(self) -> bool:
        return _SIGN in peek_text(self._hooks_file)

    def read_payload(self, payload: Record) -> Record:
        unnamed = "SubagentStart" if "agentName" in payload else None
        event = payload.get("hook_event_name") or payload.get("hookEventName") or unnamed or payload["hook_event_name"]
        transcript = string_in(payload.get("transcript_path"))
        if event in ("UserPromptSubmit", "Stop") and _is_between_agents(payload, transcript):
            event = ""
        return payload | {
            "hook_event_name": event,
            "session_id": payload.get("parent_agent_id") or payload.get("session_id") or payload.get("sessionId"),
            "prompt": _as_typed(string_in(payload.get("prompt"))),
            "source": "startup",  # a resumed session has lost what it was given at its start
            "last_assistant_message": _last_reply(transcript) if event == "Stop" else "",
            "tool_response": object_in(payload.get("tool_result")).get("text_result_for_llm")
            or payload.get("tool_response"),
        }

    def read_call(self, payload: Record) -> ToolCall:
        call = super().read_call(payload)
        given, name = call.given, re.sub("^engram-", "mcp__engram__", _TOOLS.get(call.name, call.name))
        if name == "Bash":
            output = text_in(payload.get("tool_response"))
            failure = output[: end.start()].rpartition("\n")[0] or end[0] if (end := _FAILED.search(output)) else ""
            return call._replace(name=name, failure=call.failure or failure)
        if name == "Edit" and (patch := string_in(given.get("input") if given else payload.get("tool_input"))):
            return as_patch(call._replace(name=name), patch)
        named = [each.get("filePath") for each in (given, *objects_in(given.get("replacements")))]
        paths = call.paths + usable_paths(texts_in([named, given.get("files")]))
        return call._replace(name=name, given=given | {"command": ""}, paths=paths)

    def printed(self, payload: Record, answer: Answer) -> str:
        """VS Code reads the usual fields. The CLI wants them at the top, and a notice as a line of progress."""
        if not (output := self.output(payload, answer)):
            return ""
        notice = {"type": "progress", "message": answer.notice}
        lines = [notice] if answer.notice and not _is_from_editor(payload) else []
        at_top = {
            name: value for name, value in output.get("hookSpecificOutput", {}).items() if name != "hookEventName"
        }
        return "\n".join(map(json.dumps, [*lines, output | at_top]))

    def transcripts(self) -> Transcripts:
        return Transcripts((f"session-state/*/{_EVENTS}",), _recognises, _steps)

    def transcript_files(self) -> list[Path]:
        chats = ("workspaceStorage/*/chatSessions/*.json*", "globalStorage/emptyWindowChatSessions/*.json*")
        return super().transcript_files() + [path for each in self._editors() for path in matching(each, *chats)]


CLIENT = Copilot


def _is_from_editor(payload: Record) -> bool:
    return "cwd" not in payload or not (string_in(payload.get("transcript_path")) or _EVENTS).endswith(_EVENTS)


def _is_between_agents(payload: Record, transcript: str) -> bool:
    """VS Code does not mark a subagent's prompt, but its transcript has the call that gave it."""
    prompt = string_in(payload.get("prompt"))
    if payload.get("agent_id") or _NOT_TYPED.match(prompt):
        return True
    calls = objects_in(_last_message(transcript).get("toolRequests")) if prompt else []
    return any(parsed(call.get("arguments")).get("prompt") == prompt for call in calls)


def _as_typed(prompt: str) -> str:
    """The CLI's hook gets a slash command with the skill's text in it, which the user did not say."""
    if not (skill := _SKILL.match(prompt)):
        return prompt
    arguments = prompt.partition("\n\nARGUMENTS: ")[2].rpartition("</skill-context>")[0]
    return f"{skill[1]} {arguments}".strip()


def _last_reply(transcript: str) -> str:
    """The transcript is written a moment later, so it may still end with the last tool call."""
    latest = time.monotonic() + _WRITTEN_SECONDS
    while not (message := _last_message(transcript)) or message.get("toolRequests"):
        if not transcript or time.monotonic() > latest:
            return ""
        time.sleep(_WRITTEN_SECONDS / 50)
    return string_in(message.get("content"))


def _last_message(transcript: str) -> Record:
    """The main agent's, unless the user has spoken since."""
    if not os.path.isfile(transcript):
        return {}
    with suppress(OSError), Path(transcript).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - limits.MB))
        for record in (parsed(line.decode(errors="replace")) for line in reversed(file.readlines())):
            if record.get("type") in ("user.message", "assistant.message") and not _is_subagents(record):
                return object_in(record.get("data")) if record["type"] == "assistant.message" else {}
    return {}


def _is_subagents(record: Record) -> bool:
    return bool(record.get("agentId") or object_in(record.get("data")).get("parentToolCallId"))


def _recognises(record: Record, _: Path) -> bool:
    is_start = record.get("type") == "session.start" and "sessionId" in object_in(record.get("data"))
    return is_start or bool(_chat_in(record))


def _steps(records: Records, path: Path) -> Iterator[Step]:
    waiting, step = Waiting(), Step(role=Role.TOOL, line=0)
    for line, record in records:
        if chat := _chat_in(record):
            yield from _chat_steps(_replayed(chat, records), path)
            return
        sort, data = record.get("type"), object_in(record.get("data"))
        step = replace(step, line=line, time=record.get("timestamp"), id=name_in(record.get("id")))
        text = "" if _is_subagents(record) else string_in(data.get("content"))
        if sort in ("session.start", "session.resume", "session.context_changed"):
            folder = string_in(object_in(data.get("context") or data).get("cwd")) or step.folder
            step = replace(step, session=step.session or string_in(data.get("sessionId")), folder=folder)
        elif sort == "user.message" and text:
            is_typed = data.get("source") in (None, "user") and not data.get("isAutopilotContinuation")
            yield replace(step, role=Role.USER, text=text if is_typed and not _NOT_TYPED.match(text) else "")
        elif sort == "assistant.message" and text:
            yield replace(step, role=Role.ASSISTANT, text=text)
        elif sort == "tool.execution_start":
            waiting.add(data.get("toolCallId"), data.get("toolName"), data.get("arguments"))
        elif sort == "tool.execution_complete":
            output, guided, _ = string_in(object_in(data.get("result")).get("content")).partition(_GUIDANCE)
            result = {"tool_response": output.rpartition("\n\n")[0] if guided else output, "error": data.get("error")}
            call = waiting.take(data.get("toolCallId")) | result
            yield replace(step, call={} if object_in(data.get("error")).get("code") == "denied" else call)


def _chat_in(record: Record) -> Record:
    """VS Code's history is one object, or that and a line for each change to it."""
    chat = object_in(record.get("v")) if record.get("kind") == 0 else record
    return chat if "responderUsername" in chat and isinstance(chat.get("requests"), list) else {}


def _replayed(chat: Record, changes: Records) -> Record:
    for _, change in changes:
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            *way, last = change["k"]
            parent: Any = chat
            for key in way:
                parent = parent[key]
            if change["kind"] == 1:
                parent[last] = change["v"]
            elif change["kind"] == 2:  # cuts a list at `i`, and adds to it
                kept = parent.get(last, [])
                parent[last] = [*kept[: change.get("i")], *change.get("v", [])]
    return chat


def _chat_steps(chat: Record, path: Path) -> Iterator[Step]:
    from urllib.parse import unquote  # which a hook does not need

    workspace = string_in(parsed(peek_text(path.absolute().parent.parent / "workspace.json")).get("folder"))
    folder = from_uri_path(unquote(workspace.removeprefix("file://"))) if workspace.startswith("file:///") else ""
    session = Step(role=Role.TOOL, line=1, session=string_in(chat.get("sessionId")), folder=folder, is_time_rough=True)
    for request in objects_in(chat.get("requests")):
        name, typed = name_in(request.get("requestId")), text_in(request.get("message"))
        step, reply = replace(session, time=request.get("timestamp"), id=name), ""
        is_typed = not (request.get("isSystemInitiated") or _NOT_TYPED.match(typed))
        yield replace(step, role=Role.USER, text=typed if is_typed else "")
        for number, part in enumerate(objects_in(request.get("response"))):
            if part.get("kind") in ("toolInvocationSerialized", "textEditGroup"):
                yield replace(step, id=name and f"{name} {number}", call=_chat_call(part))
                reply = ""
            elif part.get("kind") == "inlineReference":
                target = object_in(part.get("inlineReference"))
                reply += string_in(target.get("name")) or string_in(target.get("path")).rpartition("/")[2]
            elif "kind" not in part:
                reply += string_in(part.get("value"))
        yield replace(step, role=Role.ASSISTANT, text=reply)


def _chat_call(part: Record) -> Record:
    if command := object_in(object_in(part.get("toolSpecificData")).get("commandLine")).get("original"):
        return {"tool_name": "Bash", "tool_input": {"command": command}}
    return {
        "tool_name": "Edit",
        "tool_input": {"path": from_uri_path(string_in(object_in(part.get("uri")).get("path")))},
    }
