"""Claude Code. Its transcripts are `projects/FOLDER/SESSION.jsonl`.

The repository's `plugin/` folder registers the same hooks, server and commands, and a test keeps the two alike.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

from engram.clients.common.documents import SettingsFile
from engram.clients.common.hooks import Hook, Moment
from engram.clients.common.json_values import Record, name_in, object_in, objects_in, parsed, string_in, texts_in
from engram.clients.common.parts import MARK, Install, Part, hook_groups, list_item, mcp_server
from engram.clients.common.textfile import matching, path_in_variable, peek, peek_text, real, up_to_repository
from engram.clients.common.transcripts import Records, Step, Transcripts, Waiting
from engram.clients.protocol import Client, Command, Headless, OwnMemory
from engram.core import limits
from engram.core.errors import SettingsError
from engram.core.kinds import Role
from engram.language.frame import without_elements
from engram.language.tool_calls import ASKED, READ_CHARS, ToolCall, text_in

_ALLOWED, _OUR_TOOLS = ("permissions", "allow"), "mcp__engram"
_FOR_SOME_PATHS = re.compile(rb"^paths\s*:", re.MULTILINE)
_FANCY_GLOB = re.compile(r"[{(!~]")
_INDEX_LINES, _INDEX_BYTES = 200, 25_000
_FIRST_FEW = 20
_REFUSAL = re.compile(
    r"The user doesn't want to proceed with this tool use\.[^\n]{0,200} the user said:\n(.+)", re.DOTALL
)
_ANSWER = re.compile(
    r'(?:: |, )"((?:(?!"=")[^\n]){1,500}+)"="((?:(?!"=")[^\n]){1,2000}?)"(?=, "| user notes:| selected |\. You can now)'
)
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "messageId"} | dict.fromkeys(
    ("queue-operation", "last-prompt", "mode", "permission-mode", "custom-title", "ai-title"), "sessionId"
)
_FROM_THE_EDITOR = re.compile(r"<(ide_\w++)>")
_COMMAND = re.compile(
    r"(?>.*?<command-name>)(?>(.*?)</command-name>)(?>.*?<command-args>)(.*?)</command-args>", re.DOTALL
)
_NOT_TYPED = (
    "<command-",
    "<bash-",
    "<teammate-message",
    "<user-prompt-submit-hook>",
    "[Request interrupted by user",
    "This session is being continued from a previous conversation",
)


class Claude(Client):
    title = "Claude Code"
    instructions_file = "CLAUDE.md"
    follows_includes = is_private = asks_before_tools = True
    own_memory = OwnMemory("autoMemoryEnabled", is_usually_on=True)
    off_switches = {"disableAllHooks": True}
    hooks = (
        Hook("SessionStart", Moment.START),
        Hook("SubagentStart", Moment.SUBAGENT),
        Hook("UserPromptSubmit", Moment.PROMPT),
        Hook("PostToolUse", Moment.TOOL),
        Hook("Stop", Moment.REPLY),
        Hook("PreCompact", Moment.COMPACT),
        Hook("PostToolUseFailure", Moment.TOOL),
        Hook("PreToolUse", Moment.BEFORE_TOOL, matcher="Bash|PowerShell|Read|Edit|MultiEdit|Write|NotebookEdit"),
        Hook("SessionEnd", Moment.END, timeout=3),
    )
    global_notes = ("rules/*.md",)
    project_notes = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/*.md", "AGENTS.md")
    project_memory = "projects/*/memory"

    @property
    def _state(self) -> Path:
        """Holds its MCP servers and its list of projects."""
        return (path_in_variable("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"

    def loads_instructions(self, payload: Record) -> bool:
        """Explore and Plan get no CLAUDE.md, and the definition of any other subagent may ask for the same."""
        return payload.get("agent_type") in (None, "", "general-purpose")

    def loaded_everywhere(self, instructions: Path) -> list[Path]:
        return [instructions, *_rules(instructions.parent)]

    def loaded_in(self, folder: Path) -> list[Path]:
        inside = [each / ".claude" for each in up_to_repository(folder)]
        own = [each / name for each in (folder, *folder.parents) for name in ("CLAUDE.md", "CLAUDE.local.md")]
        own += [each / "CLAUDE.md" for each in inside]
        # Not AGENTS.md: whether it falls back on that depends on its version, a setting and a remote switch.
        return [rule for each in inside for rule in _rules(each)] + own

    def may_skip(self, file: Path, folder: Path) -> bool:
        if not peek(file):
            return False
        local = [path for each in up_to_repository(folder) for path in matching(each, ".claude/settings*.json")]
        patterns = [each for path in (self.settings.path, *local) for each in _excluded_by(SettingsFile(path))]
        names = (file.as_posix(), real(file).as_posix())
        return any(_FANCY_GLOB.search(each) or fnmatch(name, each) for each in patterns for name in names)

    def loaded_memory(self, transcript: Path) -> list[Path]:
        """It loads the index of its own memory, but not the notes."""
        text = peek(index := transcript.parent / "memory" / "MEMORY.md")
        if text and text.count(b"\n") <= _INDEX_LINES and len(text) <= _INDEX_BYTES:
            with suppress(SettingsError):
                return [index] if self.own_memory_is_on() else []
        return []

    def parts(self, install: Install) -> list[Part]:
        # On Windows it would choose Git Bash if that is there, and no one line suits both shells.
        shell = {"shell": "powershell"} if install.wiring.is_on_windows else {}
        return [
            hook_groups(self.settings, self.hooks, self.hook_command(install.wiring), **shell),
            mcp_server(SettingsFile(self._state), install.wiring, defaults={"type": "stdio", "alwaysLoad": True}),
            *([list_item("tools allowed", self.settings, _ALLOWED, _OUR_TOOLS)] if install.allowed_tools else []),
        ]

    def command_files(self, command: Command) -> dict[Path, str]:
        hint = f'argument-hint: "{command.hint}"\n' if command.hint else ""
        header = f"{MARK}description: {command.description}\n{hint}disable-model-invocation: true\n"
        return {self.folder / "commands" / "engram" / f"{command.name}.md": f"---\n{header}---\n{command.prompt}\n"}

    def tools_are_allowed(self) -> bool:
        with self.settings.opened() as settings:
            return any(str(rule).startswith(_OUR_TOOLS) for rule in settings.items(*_ALLOWED))

    def has_plugin(self) -> bool:
        with self.settings.opened() as settings:
            return any(name.startswith("engram@") and is_on for name, is_on in settings.table("enabledPlugins").items())

    def working_folders(self, meta: Record) -> list[str]:
        return [folder] if (folder := os.environ.get("CLAUDE_PROJECT_DIR")) else []

    def read_call(self, payload: Record) -> ToolCall:
        return super().read_call(payload)._replace(answers=_answers(payload))

    def project_of(self, memory: Path, repository: Path | None) -> str:
        """It names a project's folder after the path, in a way that cannot be reversed."""
        known = chain([str(repository)], self._known_folders(memory.parent))
        spelled = (each for each in known if re.sub(r"[^A-Za-z0-9]", "-", each) == memory.parent.name)
        return next(spelled, memory.parent.name.strip("-"))

    def _known_folders(self, project: Path) -> Iterator[str]:
        """In its list of projects, or else in a transcript, which it deletes after a month."""
        yield from object_in(parsed(peek_text(self._state)).get("projects"))
        for path in matching(project, "*.jsonl")[:_FIRST_FEW]:
            with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
                lines = [file.readline(limits.TRANSCRIPT_LINE_CHARS) for _ in range(_FIRST_FEW)]
                yield from (string_in(parsed(line).get("cwd")) for line in lines)

    def transcripts(self) -> Transcripts:
        return Transcripts(("projects/*/*.jsonl",), _recognises, _steps)

    def headless(self) -> Headless:
        arguments = (
            *("-p", "--safe-mode", "--tools", "", "--no-session-persistence", "--output-format", "json"),
            *("--system-prompt", "Follow the instructions that come before the material."),
        )
        variables = ("CLAUDE_CODE_GIT_BASH_PATH", "CLAUDE_CODE_DISABLE_*")
        terms = "Anthropic means its plans for ordinary personal use, and asks other products to use an API key."
        return Headless(arguments, _reply, variables=variables, cheap_model="haiku", terms=terms)


CLIENT = Claude


def _rules(settings_folder: Path) -> list[Path]:
    return [each for each in matching(settings_folder, "rules/*.md") if not _FOR_SOME_PATHS.search(peek(each))]


def _excluded_by(file: SettingsFile) -> list[str]:
    """For `fnmatch`, whose one star matches across folders."""
    with file.opened() as settings:
        return [str(each).replace("**/", "*") for each in settings.items("claudeMdExcludes")]


def _reply(output: str) -> tuple[str, int | None, int | None]:
    answer = json.loads(output)
    usage = answer.get("usage") or {}
    read = sum(usage.get(f"{sort}input_tokens") or 0 for sort in ("", "cache_creation_", "cache_read_"))
    return answer["result"], read or None, usage.get("output_tokens")


def _answers(payload: Record) -> tuple[str, ...]:
    """What the user said inside a tool's result: answers, each under its question, or why they refused a call."""
    name, response = text_in(payload.get("tool_name")), payload.get("tool_response")
    if not name or name.startswith("mcp"):  # a server could write anything
        return ()
    if name != "AskUserQuestion":
        refusal = _REFUSAL.match(text_in(payload.get("error")))
        return (refusal[1].strip(),) if refusal and not refusal[1].lstrip().startswith("The user wants") else ()
    given = object_in(response).get("answers")
    pairs = given.items() if isinstance(given, dict) else _ANSWER.findall(text_in(response)[:READ_CHARS])
    return tuple(f"{ASKED}{' '.join(asked.split())}\n{text_in(said)}" for asked, said in pairs if text_in(said).strip())


def _recognises(record: Record, _: Path) -> bool:
    sort = string_in(record.get("type"))
    if sort in _BOOKKEEPING:
        return _BOOKKEEPING[sort] in record
    return bool(sort) and "sessionId" in record and ("uuid" in record or "message" in record)


def _steps(records: Records, _: Path) -> Iterator[Step]:
    waiting = Waiting()
    for line, record in records:
        sort, message = record.get("type"), object_in(record.get("message"))
        step = Step(
            role=Role.USER,
            line=line,
            time=record.get("timestamp"),
            session=string_in(record.get("sessionId")),
            folder=string_in(record.get("cwd")),
            id=name_in(record.get("uuid")),
        )
        # A subagent's prompt is written by an agent, and its reply is a tool's output.
        is_spoken = not any(map(record.get, ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")))
        if sort == "assistant":
            if is_spoken and message.get("model") != "<synthetic>" and (texts := texts_in(message.get("content"))):
                yield replace(step, role=Role.ASSISTANT, text="\n\n".join(texts))
            for block in _blocks(message, "tool_use"):
                waiting.add(block.get("id"), block.get("name"), block.get("input"))
                yield replace(step, role=Role.TOOL)
        elif sort == "user":
            for block in _blocks(message, "tool_result"):
                failure = {"error": block.get("content")} if block.get("is_error") else {}
                call = waiting.take(block.get("tool_use_id")) | failure
                name = step.id and f"{step.id} {block.get('tool_use_id')}"
                yield replace(step, role=Role.TOOL, id=name, call=call)
                said = _answers(call | {"tool_response": block.get("content")}) if is_spoken else ()
                yield from (replace(step, id=name and f"{name} {n}", text=text) for n, text in enumerate(said))
            if is_spoken and (texts := texts_in(message.get("content"))):
                yield replace(step, text=prompt_in(texts))
        elif is_spoken and (texts := _queued(record)):
            yield replace(step, text=prompt_in(texts))


def _blocks(message: Record, sort: str) -> list[Record]:
    return [block for block in objects_in(message.get("content")) if block.get("type") == sort]


def _queued(record: Record) -> list[str]:
    """What the user typed while the agent was working."""
    attachment = object_in(record.get("attachment"))
    is_prompt = attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt"
    return texts_in(attachment.get("prompt")) if is_prompt and not attachment.get("isMeta") else []


def prompt_in(texts: list[str]) -> str:
    """Of a slash command, its name and arguments."""
    parts = []
    for text in (without_elements(text, _FROM_THE_EDITOR).strip() for text in texts):
        if not text.startswith(_NOT_TYPED):
            parts.append(text)
        elif text.startswith("<command-") and (command := _COMMAND.match(text)) and command[2].strip():
            parts.append(f"{command[1]} {command[2]}")
    return "\n".join(filter(None, parts))
