"""OpenClaw. Others than its owner talk to it, so its plugin, `openclaw.js`, says with each event who is there."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from engram.clients.common import databases
from engram.clients.common.documents import Document, SettingsFile
from engram.clients.common.hooks import Hook, Moment
from engram.clients.common.json_values import Record, name_in, object_in, objects_in, parsed, string_in, texts_in
from engram.clients.common.jsonc import Dialect
from engram.clients.common.parts import HOOKS, Install, Part, in_settings, mcp_server
from engram.clients.common.plugins import SIGN, plugin, read_result, signed_file
from engram.clients.common.textfile import absolute, holds_notes, matching, path_in_variable, peek_text, size_of
from engram.clients.common.transcripts import Records, Step, Transcripts, Waiting, zstandard
from engram.clients.protocol import Client, Command, Notes, Obstacle
from engram.core import limits
from engram.core.errors import EngramError, InvalidInput
from engram.core.kinds import Role
from engram.language.tool_calls import ToolCall

_LOADED = ("AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md")
_LOADED_WHOLE_BYTES = 15_000
_ENTRY = ("plugins", "entries", "engram")
_PACKAGE = {"name": "engram", "version": "1.0.0", "type": "module", "openclaw": {"extensions": ["./index.js"]}}
_MANIFEST = {
    "id": "engram",
    "activation": {"onStartup": True},
    "configSchema": {"type": "object"},
    "contracts": {"tools": ["engram_owner"], "agentToolResultMiddleware": ["openclaw", "codex"]},
}
_EVENTS = """
    SELECT * FROM transcript_events e
    ORDER BY (SELECT min(created_at) FROM transcript_events WHERE session_id = e.session_id AND seq = 0), 1, 2"""
_MARKER = "⟦openclaw:ctx⟧"
_TIME = re.compile(r"\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,40}\] *")
_SKILLS = "Use the following explicitly referenced skills"


class OpenClaw(Client):
    title = "OpenClaw"
    writes_its_instructions = True
    keeps_reminders = False
    off_switches = dict.fromkeys(
        ("plugins.enabled", "plugins.entries.engram.enabled", "plugins.entries.engram.hooks.allowPromptInjection"),
        False,
    )
    advice = "Restart OpenClaw's gateway. In a chat app, only those in its `commands.ownerAllowFrom` count as you."
    hooks = (
        *(Hook(each.value, each) for each in (Moment.START, Moment.PROMPT, Moment.TOOL)),
        *(Hook(each.value, each, adds_context=False) for each in (Moment.BEFORE_TOOL, Moment.REPLY, Moment.COMPACT)),
    )

    @property
    def settings(self) -> SettingsFile:
        return SettingsFile(path_in_variable("OPENCLAW_CONFIG_PATH") or self.folder / "openclaw.json", Dialect.JSON5)

    @property
    def instructions(self) -> Path:
        return (self._configured_workspace() or self._usual_workspace()) / "AGENTS.md"

    def _configured_workspace(self) -> Path | None:
        """That of its main agent."""
        agents = Record()
        with suppress(EngramError):  # set-up and doctor tell of a damaged file
            agents = object_in(self.settings.get("agents"))
        roster = {string_in(each.get("id")): each for each in objects_in(agents.get("list"))}
        roster |= {name: object_in(each) for name, each in object_in(agents.get("entries")).items()}
        chosen = [name for name, each in roster.items() if each.get("default") is True]
        name = min(chosen or roster, key=lambda each: each != "main", default="")
        if own := string_in(roster.get(name, {}).get("workspace")).strip():
            return absolute(own)
        root = string_in(object_in(agents.get("defaults")).get("workspace")).strip()
        if len(roster) > 1 and not chosen:
            return absolute(root) / name if root else self.folder / f"workspace-{name}"
        return absolute(root) if root else None

    def _usual_workspace(self) -> Path:
        profile = os.environ.get("OPENCLAW_PROFILE", "").strip()
        is_named = profile.lower() not in ("", "default") and not os.environ.get("OPENCLAW_STATE_DIR")
        state = Path(f"{self.folder}-{profile}") if is_named else self.folder
        return path_in_variable("OPENCLAW_WORKSPACE_DIR") or state / "workspace"

    def loaded_everywhere(self, instructions: Path) -> list[Path]:
        return [path for path in map(instructions.with_name, _LOADED) if size_of(path) <= _LOADED_WHOLE_BYTES]

    def parts(self, install: Install) -> list[Part]:
        def allow(document: Document) -> None:
            if document.get(*_ENTRY, "enabled") is None:
                document.set((*_ENTRY, "enabled"), True)
            document.set((*_ENTRY, "hooks", "allowConversationAccess"), True)

        def take_back(document: Document) -> None:
            if SIGN in (peek_text(manifest) or SIGN):
                document.delete(_ENTRY)

        folder = self.folder / "extensions" / "engram"
        manifest = folder / "openclaw.plugin.json"
        return [
            plugin(self.name, folder / "index.js", install.wiring),
            signed_file(folder / "package.json", json.dumps(_PACKAGE | {"description": SIGN})),
            signed_file(manifest, json.dumps(_MANIFEST | {"description": SIGN})),
            in_settings(HOOKS, self.settings, allow, take_back),
            mcp_server(self.settings, install.wiring, keys=("mcp", "servers", "engram")),
        ]

    def command_files(self, command: Command) -> dict[Path, str]:
        return command.as_skill(self.folder)

    def obstacles(self, *, hooks_changed: bool = False) -> Iterator[Obstacle]:
        yield from super().obstacles()
        with self.settings.opened() as document:
            allowed, denied = document.items("plugins", "allow"), document.items("plugins", "deny")
        if "engram" in denied or (allowed and "engram" not in allowed):
            message = "OpenClaw does not load Engram's plugin, so nothing keeps personal memories from a group."
            yield Obstacle(message, f"In {self.settings.path}, have engram in plugins.allow, and not in plugins.deny.")

    def read_payload(self, payload: Record) -> Record:
        return payload | {"prompt": _typed(string_in(payload.get("prompt"))), "cwd": self._work(payload.get("cwd"))}

    def _work(self, folder: object) -> str:
        """A workspace that OpenClaw made is a repository, but what is said there is about no one project."""
        path = Path(os.path.expanduser(string_in(folder) or "~"))
        is_its_own = path.name.startswith("workspace") and str(path.parent).startswith(str(self.folder))
        return os.path.expanduser("~") if is_its_own else str(path)

    def read_call(self, payload: Record) -> ToolCall:
        given, result = object_in(payload.get("tool_input")), object_in(payload.get("tool_response"))
        if payload.get("tool_name") == "tool_call":  # for the tools that the model has to search for
            payload = payload | {"tool_name": string_in(given.get("id")).rpartition(":")[2]}
            payload["tool_input"] = given.get("args")
        details = object_in(result.get("details"))
        error = details.get("reason" if details.get("status") == "blocked" else "error")
        return read_result({"error": error} | payload, details.get("exitCode"), patch="input")

    def notes(self, repository: Path | None) -> list[Notes]:
        workspace = self.instructions.parent
        return [Notes(workspace)] if any(map(holds_notes, matching(workspace, "*.md"))) else []

    def transcripts(self) -> Transcripts:
        files = ("agents/*/agent/openclaw-agent.sqlite", "agents/*/sessions/????????-????-????-????-????????????.jsonl")
        return Transcripts(files, _recognises, self._steps)

    def _steps(self, records: Records, path: Path) -> Iterator[Step]:
        session, folder, is_owners, waiting = "", "", False, Waiting()
        for line, record in enumerate(_stored(path), 1) if databases.is_database(path) else records:
            if record.get("type") == "session":
                session, folder, is_owners = name_in(record.get("id")), self._work(record.get("cwd")), False
            message = object_in(record.get("message"))
            role, text = message.get("role"), "\n".join(texts_in(message.get("content")))
            if role == "user":
                is_owners = object_in(message.get("__openclaw")).get("senderIsOwner") is True
            step = Step(role=Role.TOOL, line=line, time=record.get("timestamp"), session=session, folder=folder)
            step = replace(step, is_untrusted=not is_owners)
            if role == "toolResult":
                yield replace(step, call=waiting.take(message.get("toolCallId")) | {"tool_response": message})
            elif role == "user":
                yield replace(step, role=Role.USER, text=_typed(text))
            elif role == "assistant":
                yield replace(step, role=Role.ASSISTANT, text=text)
                for call in (each for each in objects_in(message.get("content")) if each.get("type") == "toolCall"):
                    waiting.add(call.get("id"), call.get("name"), call.get("arguments"))


CLIENT = OpenClaw


def _typed(prompt: str) -> str:
    """Without what OpenClaw adds, which may quote other people: each such block follows a marked line."""
    kept, end = [], None
    lines = (prompt[time.end() :] if (time := _TIME.match(prompt)) else prompt).split("\n")
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if end is not None:
            end = None if line.strip() == end else end
        elif line.strip() == f"Context: {_MARKER}":
            break
        elif line.rstrip().endswith(_MARKER):
            end = "```" if following.strip() == "```json" else ""
        else:
            kept.append(line)
    text = "\n".join(kept).strip()
    return text.partition("\nUser request:\n")[2] if text.startswith(_SKILLS) else text


def _recognises(record: Record, path: Path) -> bool:
    if record:
        return record.get("type") == "session" and {"version", "id", "cwd"} <= record.keys()
    return "transcript_events" in databases.tables_in(path)


def _stored(path: Path) -> Iterator[Record]:
    """A row begins with its session, its number and its JSON. A long one is packed, in the only column of bytes."""
    for row in databases.rows(path, _EVENTS):
        packed = next((each for each in row if isinstance(each, bytes)), None)
        yield parsed(row[2] if packed is None else _unpacked(packed, path))


def _unpacked(packed: bytes, path: Path) -> str:
    zstd = zstandard()
    try:
        return str(zstd.ZstdDecompressor().decompress(packed, limits.TRANSCRIPT_LINE_CHARS), "utf-8", "replace")
    except zstd.ZstdError:
        raise InvalidInput(f"{path} holds a damaged message, so reading stops here. Run `openclaw doctor`.") from None
