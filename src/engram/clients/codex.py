"""Codex. Its transcripts are `sessions/YEAR/MONTH/DAY/rollout-TIME-SESSION.jsonl`.

Messages are read from the `response_item` lines, which every version writes. Tool calls are read from the
`item_completed` events where there are any, since only those show the calls that a script makes.
The oldest versions wrote a header and then bare items, as lines or as one document.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from engram.clients.common.documents import Document, SettingsFile
from engram.clients.common.hooks import Hook, Moment
from engram.clients.common.json_values import Record, name_in, object_in, objects_in, parsed, string_in, texts_in
from engram.clients.common.jsonc import Dialect
from engram.clients.common.parts import (
    MARK,
    SECRET_VARIABLES,
    Install,
    Part,
    hook_groups,
    in_settings,
    mcp_server,
    our_hooks,
)
from engram.clients.common.textfile import in_use, peek, peek_text, real, up_to_repository
from engram.clients.common.transcripts import Records, Step, Transcripts, Waiting
from engram.clients.protocol import Client, Command, Headless, Obstacle, OwnMemory
from engram.core.errors import SettingsError
from engram.core.kinds import Role
from engram.language.tool_calls import EXIT_CODE, ToolCall, as_patch

_SERVER = ("mcp_servers", "engram")
# It passes on only the variables that are named. Version 0.1 named the first list.
_FIRST_VARIABLES = [
    *("ENGRAM_TOKEN", "ENGRAM_OFF", "ENGRAM_RESIDENT", "ENGRAM_MEILISEARCH_KEY", "XDG_RUNTIME_DIR"),
    *("CODEX_HOME", "HF_HUB_OFFLINE", "HF_ENDPOINT", "HTTPS_PROXY", "NO_PROXY"),
]
_MORE_VARIABLES = (
    *("XDG_CACHE_HOME", "HTTP_PROXY", "ALL_PROXY"),
    *("PGHOST", "PGPORT", "PGUSER", "PGDATABASE", "PGPASSFILE", "PGSERVICE", "PGSSLMODE"),
)
_VARIABLES = list(dict.fromkeys([*_FIRST_VARIABLES, *SECRET_VARIABLES, *_MORE_VARIABLES]))
_SERVER_DEFAULTS = {"startup_timeout_sec": 30, "env_vars": _VARIABLES}
# It does not start without a server that is required, and gives any other one second to be in the first turn.
# The odd figure tells this wait from one that the user chose.
_GRACE, _GRACE_MILLISECONDS = "mcp_optional_startup_grace_ms", 7437
_CHEAP_MODEL, _CHEAP_ENDINGS = "gpt-6-luna", ("-luna", "-mini")
_APPROVAL = "default_tools_approval_mode"
_LOADED_WHOLE_BYTES = 32 * 1024
_OFF_WHEN_HEADLESS = (
    *("hooks", "shell_tool", "view_image", "multi_agent", "goals", "memories"),
    *("apps", "plugins", "browser_use", "computer_use", "image_generation"),
)
_SOUNDS_FAILED = re.compile(
    r"^(?:error|fatal|panic|npm err|\w+(?:error|exception))\b|\b[1-9]\d* (?:failed|errors?)\b"
    r"|: (?:command not found|no such file or directory|permission denied)$",
    re.IGNORECASE | re.MULTILINE,
)
_SHELLS = ("shell", "shell_command", "exec_command", "local_shell")
# Codex sends instructions and the state of the machine in the user's name, each as one element.
_NOT_TYPED = re.compile(
    r"# AGENTS\.md instructions|<((?=\w+?_\w)\w++|skill)[ >].*</\1>\Z|</?image\b[^>]*>\Z", re.DOTALL
)
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_OLD_HEADER = {"id", "timestamp", "instructions"}
_OLD_FOLDER = re.compile(r"<environment_context>\s*+(?:<cwd>|Current working directory: )([^<\n]+)")


class Codex(Client):
    title = "Codex"
    settings_file = "config.toml"
    is_private = True
    own_memory = OwnMemory("features.memories", is_usually_on=False)
    off_switches = {"features.hooks": False, "mcp_servers.engram.enabled": False}
    # It asks for approval again whenever a definition changes, so these stay as they are across upgrades.
    hooks = (
        Hook("SessionStart", Moment.START),
        Hook("SubagentStart", Moment.SUBAGENT),
        Hook("UserPromptSubmit", Moment.PROMPT),
        Hook("PostToolUse", Moment.TOOL),
        Hook("Stop", Moment.REPLY),
        Hook("PreCompact", Moment.COMPACT),
        Hook("PreToolUse", Moment.BEFORE_TOOL),
        Hook("SessionEnd", Moment.END, timeout=3),  # the most that it allows
    )
    global_notes = ("memories/MEMORY.md",)
    project_notes = ("AGENTS.md",)

    @property
    def instructions(self) -> Path:
        return _instructions_in(self.folder)

    @property
    def _hooks_file(self) -> SettingsFile:
        return SettingsFile(self.folder / "hooks.json", Dialect.STRICT)

    def loaded_in(self, folder: Path) -> list[Path]:
        files = [_instructions_in(each) for each in up_to_repository(folder)]
        most = _LOADED_WHOLE_BYTES
        with suppress(SettingsError):
            most = chosen if isinstance(chosen := self.settings.get("project_doc_max_bytes"), int) else most
        return files if sum(len(peek(each)) for each in files) <= most else []

    def parts(self, install: Install) -> list[Part]:
        fixed = {"required": False} | ({_APPROVAL: "approve"} if install.allowed_tools else {})
        return [
            hook_groups(self._hooks_file, self.hooks, self.hook_command(install.wiring)),
            mcp_server(
                self.settings,
                install.wiring,
                keys=_SERVER,
                fixed=fixed,
                defaults=_SERVER_DEFAULTS,
                amend=_name_variables,
            ),
            in_settings("wait for MCP servers", self.settings, _wait_longer, _wait_as_usual),
        ]

    def command_files(self, command: Command) -> dict[Path, str]:
        """It has no commands, but a skill can be kept for the user to call."""
        skill = self.folder / "skills" / f"engram-{command.name}"
        header = f"{MARK}name: {skill.name}\ndescription: {command.description}\n"
        return {
            skill / "SKILL.md": f"---\n{header}---\n{command.prompt}\n",
            skill / "agents" / "openai.yaml": f"{MARK}policy:\n  allow_implicit_invocation: false\n",
        }

    def tools_are_allowed(self) -> bool:
        """Without this it goes by the tools' annotations, and seldom asks."""
        return bool(self.settings.get(*_SERVER, _APPROVAL) == "approve")

    def obstacles(self, *, hooks_changed: bool = False) -> Iterator[Obstacle]:
        yield from super().obstacles()
        if hooks_changed or not self._has_approved_hooks():
            message = "Codex skips Engram's hooks until you approve them."
            yield Obstacle(message, "Start Codex and approve them with /hooks.", is_fault=False)

    def _has_approved_hooks(self) -> bool:
        """Its record of an approval is looked for. Whether the hash still matches, only Codex can tell."""
        approved = set()
        with self.settings.opened() as settings:
            for key, entry in settings.table("hooks", "state").items():
                file, *position = key.rsplit(":", 3)
                if real(Path(file)) == real(self._hooks_file.path) and object_in(entry).get("trusted_hash"):
                    approved.add(":".join(position).replace("_", ""))
        with self._hooks_file.opened() as registered:
            ours = [keys for hook in self.hooks for keys in our_hooks(registered, hook.event)]
        return all(f"{str(event).lower()}:{group}:{number}" in approved for _, event, group, _, number in ours)

    def working_folders(self, meta: Record) -> list[str]:
        return list(object_in(object_in(meta.get("x-codex-turn-metadata")).get("workspaces")))

    def read_call(self, payload: Record) -> ToolCall:
        call, output = super().read_call(payload), string_in(payload.get("tool_response"))
        if "command" in call.given and not call.failure:
            # It gives no exit code for a shell command, so the last lines have to tell.
            ending = "\n".join(output[-1000:].strip().splitlines()[-3:])
            if EXIT_CODE.search(output[:200]) or _SOUNDS_FAILED.search(ending):
                call = call._replace(failure=output)
        if call.name == "apply_patch":
            return as_patch(call, call.command)
        return call

    def transcripts(self) -> Transcripts:
        folders, endings = ("sessions", "archived_sessions"), ("jsonl", "jsonl.zst", "json")
        files = tuple(f"{folder}/**/rollout-*.{ending}" for folder in folders for ending in endings)
        return Transcripts(files, _recognises, _steps)

    def headless(self) -> Headless:
        arguments = (
            *("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
            *("-c", "project_doc_max_bytes=0", "-c", 'web_search="disabled"', "-c", "notify=[]"),
            # Not --disable, which fails for a feature that this version does not have.
            *(word for feature in _OFF_WHEN_HEADLESS for word in ("-c", f"features.{feature}=false")),
        )
        terms = "OpenAI recommends an API key for automation, and documents the ChatGPT log-in for private use."
        return Headless(arguments, _reply, self._without_servers, cheap_model=self._cheap_model(), terms=terms)

    def _cheap_model(self) -> str:
        """No alias follows the releases, so its list of the account's models is asked. Other providers have others."""
        with suppress(SettingsError):
            if self.settings.get("model_provider") not in (None, "openai") or self.settings.get("profile"):
                return ""
        models = objects_in(parsed(peek_text(self.folder / "models_cache.json")).get("models"))
        listed = (string_in(each.get("slug")) for each in models if each.get("visibility") == "list")
        return next((name for name in listed if name.endswith(_CHEAP_ENDINGS)), "" if models else _CHEAP_MODEL)

    @contextmanager
    def _without_servers(self, _: Path) -> Iterator[list[str]]:
        """No option turns off all MCP servers, and the one that ignores the settings would lose the provider too."""
        servers: Record = {}
        with suppress(SettingsError):  # then Codex will not start either
            servers = object_in(self.settings.get("mcp_servers"))
        off = ", ".join(f"{json.dumps(name, ensure_ascii=False)} = {{enabled = false}}" for name in servers)
        yield ["-c", f"mcp_servers={{{off}}}"]


CLIENT = Codex


def _name_variables(settings: Document) -> None:
    if settings.get(*_SERVER, "env_vars") == _FIRST_VARIABLES:
        settings.set((*_SERVER, "env_vars"), _VARIABLES)


def _wait_longer(settings: Document) -> None:
    if settings.get(_GRACE) is None:
        settings.set((_GRACE,), _GRACE_MILLISECONDS)


def _wait_as_usual(settings: Document) -> None:
    if settings.get(_GRACE) == _GRACE_MILLISECONDS:
        settings.delete((_GRACE,))


def _instructions_in(folder: Path) -> Path:
    return in_use(folder / "AGENTS.override.md") or folder / "AGENTS.md"


def _reply(output: str) -> tuple[str, int | None, int | None]:
    events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    said = [each["item"]["text"] for each in events if each.get("item", {}).get("type") == "agent_message"]
    usage: dict[str, int] = next((each["usage"] for each in events if "usage" in each), {})
    return said[-1], usage.get("input_tokens"), usage.get("output_tokens")


def _recognises(record: Record, _: Path) -> bool:
    is_known = record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context")
    return (is_known and isinstance(record.get("payload"), dict)) or bool(_old_header(record))


def _old_header(record: Record) -> Record:
    if "items" in record:
        return header if (header := object_in(record.get("session"))).keys() >= _OLD_HEADER else {}
    return record if record.keys() - {"git"} == _OLD_HEADER else {}


def _as_written_today(records: Records) -> Iterator[tuple[int, Record]]:
    """Old items have no time, so they get the session's, and a millisecond each to keep them in order."""
    header: Record = {}
    count = 0
    for line, record in records:
        if found := _old_header(record):
            header, count = found, 0
            yield line, {"type": "session_meta", "payload": header}
        if not header or "payload" in record:
            yield line, record
            continue
        for item in objects_in(record.get("items")) if found else [record]:
            if folder := _OLD_FOLDER.match("".join(texts_in(item.get("content")))):
                yield line, {"type": "turn_context", "payload": {"cwd": folder[1].strip()}}
            count += 1
            yield line, {"type": "response_item", "timestamp": _later(header["timestamp"], count), "payload": item}


def _later(start: object, milliseconds: int) -> str | None:
    try:
        return (datetime.fromisoformat(name_in(start)) + timedelta(milliseconds=milliseconds)).isoformat()
    except (ValueError, OverflowError):
        return None


def _steps(records: Records, _: Path) -> Iterator[Step]:
    waiting, session, folder, is_subagent = Waiting(), "", "", False
    for line, record in _as_written_today(records):
        sort, payload = record.get("type"), object_in(record.get("payload"))
        if sort == "session_meta" and not session:  # a later one is that of the session it was forked from
            session, is_subagent = string_in(payload.get("id")), "subagent" in object_in(payload.get("source"))
        if sort in ("session_meta", "turn_context"):
            folder = string_in(payload.get("cwd")) or folder
        step = Step(role=Role.TOOL, line=line, time=record.get("timestamp"), session=session, folder=folder)
        if sort == "response_item" and payload.get("type") == "message":
            if not is_subagent:
                yield from _message(step, payload)
        elif sort == "response_item":
            yield from _call(step, payload, waiting)
        elif sort == "compacted" and payload.get("message"):
            yield step  # the message before it was the summary, not a reply
        elif payload.get("type") == "task_complete":
            yield replace(step, role=Role.USER)
        elif payload.get("type") == "item_completed" and (call := _completed(item := object_in(payload.get("item")))):
            waiting.take(item.get("id"))
            yield replace(step, call=call)


def _message(step: Step, payload: Record) -> Iterator[Step]:
    texts = [text.strip() for text in texts_in(payload.get("content"))]
    if payload.get("role") == "assistant":
        yield replace(step, role=Role.ASSISTANT, text="\n\n".join(texts))
    elif payload.get("role") == "user":
        kinds = object_in(payload.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
        if isinstance(kinds, list) and len(kinds) == len(texts) and "unknown" not in kinds:
            typed = [text for text, kind in zip(texts, kinds, strict=True) if kind == "user.text"]
        else:
            typed = [text for text in texts if not _NOT_TYPED.match(text)]
        if typed:
            yield replace(step, role=Role.USER, text="\n".join(typed).rpartition(_AFTER_EDITOR_CONTEXT)[2])


def _call(step: Step, payload: Record, waiting: Waiting) -> Iterator[Step]:
    sort = payload.get("type")
    if sort in ("function_call", "custom_tool_call", "local_shell_call"):
        name, written = string_in(payload.get("name")) or "local_shell", payload.get("arguments", payload.get("input"))
        given = parsed(written) or object_in(payload.get("action"))
        if name in _SHELLS:
            name, given = "Bash", {"command": _command(given.get("command") or given.get("cmd"))}
        elif name == "apply_patch":
            given = {"command": given.get("input", written)}
        elif namespace := string_in(payload.get("namespace")):
            name = f"{namespace.rstrip('_')}__{name}"
        waiting.add(payload.get("call_id"), name, given)
        yield step
    elif sort in ("function_call_output", "custom_tool_call_output"):
        output = "\n".join(texts_in(payload.get("output")))
        wrapped = parsed(output)
        code = object_in(wrapped.get("metadata")).get("exit_code")
        result = {"tool_response": output} if code is None else _exited(code, wrapped.get("output"))
        yield replace(step, call=waiting.take(payload.get("call_id")) | result)


def _completed(item: Record) -> Record:
    if item.get("type") == "CommandExecution":
        call: Record = {"tool_name": "Bash", "tool_input": {"command": _command(item.get("command"))}}
        return call | _exited(item.get("exit_code"), item.get("aggregated_output"))
    if item.get("type") == "FileChange" and item.get("status") != "failed":
        patch = "\n".join(f"*** Update File: {path}" for path in object_in(item.get("changes")))
        return {"tool_name": "apply_patch", "tool_input": {"command": patch}}
    if item.get("type") == "McpToolCall":
        call = {"tool_name": f"mcp__{item.get('server')}__{item.get('tool')}", "tool_input": item.get("arguments")}
        return call | {"tool_response": item.get("result"), "error": item.get("error")}
    return {}


def _exited(code: object, output: object) -> Record:
    return {"error": string_in(output) or f"Exit code {code}"} if code not in (None, 0, "0") else {}


def _command(given: object) -> str:
    if not isinstance(given, list):
        return string_in(given)
    words = [str(word) for word in given]
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc", "-Command") else " ".join(words)
