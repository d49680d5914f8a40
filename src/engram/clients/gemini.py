"""Gemini CLI. Its transcripts are `tmp/PROJECT/chats/session-TIME-ID.jsonl`, or `.json` from older versions."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from engram.clients.common.documents import Document, SettingsFile
from engram.clients.common.hooks import Answer, Hook, Moment
from engram.clients.common.json_values import Record, name_in, object_in, objects_in, string_in, texts_in
from engram.clients.common.parts import MARK, SECRET_VARIABLES, Install, Part, Wiring, hook_groups, mcp_server
from engram.clients.common.textfile import peek_text, up_to_repository
from engram.clients.common.transcripts import Records, Step, Transcripts
from engram.clients.protocol import Client, Command, Headless, OwnMemory
from engram.core.kinds import Role
from engram.language.frame import framed
from engram.language.tool_calls import EXIT_CODE, ToolCall, text_in

_MILLISECONDS = 10_000
_GUARDED = "run_shell_command|read_file|write_file|replace"
_POLICY = "no-tools.toml"
_HEADLESS_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "hooksConfig": {"enabled": False},
    "privacy": {"usageStatisticsEnabled": False},
    "advanced": {"ignoreLocalEnv": True},
}
_MOST_HELD = 2000
_FINISHED = ("success", "error", "cancelled")
_FILE_CONTENTS = "--- Content from referenced files ---"


class Gemini(Client):
    title = "Gemini CLI"
    instructions_file = "GEMINI.md"
    follows_includes = is_private = asks_before_tools = True
    own_memory = OwnMemory("experimental.autoMemory", is_usually_on=False)
    off_switches = {"hooksConfig.enabled": False}
    advice = "Gemini CLI runs hooks and MCP servers only in folders that you have told it to trust."
    hooks = (
        # It glues text from this event to the first prompt, and then loses that prompt on resuming.
        Hook("SessionStart", Moment.START, _MILLISECONDS, adds_context=False),
        Hook("BeforeAgent", Moment.PROMPT, _MILLISECONDS),
        Hook("AfterTool", Moment.TOOL, _MILLISECONDS),
        Hook("AfterAgent", Moment.REPLY, _MILLISECONDS),
        Hook("BeforeTool", Moment.BEFORE_TOOL, _MILLISECONDS, _GUARDED, adds_context=False),
        Hook("SessionEnd", Moment.END, _MILLISECONDS),
    )
    # PreCompress fires before every request, whether or not anything is compressed, so this line has to tell.
    # Older versions set all messages anew instead. Inside a message the quotation marks would be escaped.
    compaction_line = re.compile(rb'^(?:(?=.*"\$patch")(?=.*"removeIds")|\{"\$set":(?=.*"messages":))', re.MULTILINE)
    project_notes = ("GEMINI.md",)
    project_memory = "tmp/*/memory"

    def loaded_in(self, folder: Path) -> list[Path]:
        return [each / "GEMINI.md" for each in up_to_repository(folder)]

    def may_skip(self, file: Path, folder: Path) -> bool:
        """In older versions, other names for the instruction file take the place of the usual one."""
        files = [
            self.settings,
            *(SettingsFile(each / ".gemini" / "settings.json") for each in up_to_repository(folder)),
        ]
        chosen = (each.get("context", "fileName") for each in files)
        return any(names and file.name not in (names if isinstance(names, list) else [names]) for names in chosen)

    def hook_command(self, wiring: Wiring) -> str:
        """It takes a shell's code for a missing program as a refusal of the prompt or the tool call."""
        return f"{super().hook_command(wiring)}; exit 0"

    def parts(self, install: Install) -> list[Part]:
        grant = {"trust": True} if install.allowed_tools else {}
        return [
            hook_groups(self.settings, self.hooks, self.hook_command(install.wiring)),
            mcp_server(self.settings, install.wiring, fixed=grant, amend=_name_secrets),
        ]

    def command_files(self, command: Command) -> dict[Path, str]:
        # Its hook gets the prompt with the user's words, and only the frame tells them apart.
        text = f"{MARK}description = \"{command.description}\"\nprompt = '''\n{framed(command.prompt)}'''\n"
        return {self.folder / "commands" / "engram" / f"{command.name}.toml": text}

    def tools_are_allowed(self) -> bool:
        return self.settings.get("mcpServers", "engram", "trust") is True

    def read_payload(self, payload: Record) -> Record:
        return {"last_assistant_message": payload.get("prompt_response")} | payload

    def read_call(self, payload: Record) -> ToolCall:
        call, output = super().read_call(payload), text_in(object_in(payload.get("tool_response")).get("llmContent"))
        has_failed = "command" in call.given and EXIT_CODE.search(output[-500:])
        return call._replace(failure=call.failure or output) if has_failed else call

    def output(self, payload: Record, answer: Answer) -> Record:
        return {"decision": "deny", "reason": answer.refusal} if answer.refusal else super().output(payload, answer)

    def project_of(self, memory: Path, repository: Path | None) -> str:
        return _project_root(memory.parent) or memory.parent.name

    def transcripts(self) -> Transcripts:
        return Transcripts(("tmp/*/chats/session-*.jsonl", "tmp/*/chats/session-*.json"), _recognises, _steps)

    def headless(self) -> Headless:
        arguments = ("-p", "Answer now.", "-o", "json", "-e", "none", "--allowed-mcp-server-names", "none")
        return Headless(
            (*arguments, "--skip-trust"),
            _reply,
            _confined,
            cheap_model="flash-lite",
            terms="Google may suspend an account whose Gemini CLI log-in other software uses, so only a key is used.",
            key_variable="GEMINI_API_KEY",
        )


CLIENT = Gemini


def _name_secrets(settings: Document) -> None:
    """As references, which it fills in from its environment."""
    for name in SECRET_VARIABLES:
        if settings.get(*(keys := ("mcpServers", "engram", "env", name))) is None:
            settings.set(keys, f"${{{name}:-}}")


@contextmanager
def _confined(home: Path) -> Iterator[list[str]]:
    """It has no option to go without tools, hooks or the log-in. Its transcript goes with this folder."""
    (home / ".gemini").mkdir()
    (home / ".gemini" / "settings.json").write_text(json.dumps(_HEADLESS_SETTINGS), "utf-8")
    (home / _POLICY).write_text('[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n', "utf-8")
    yield ["--policy", _POLICY, "--admin-policy", _POLICY]  # a managed machine ignores the second


def _project_root(project: Path) -> str:
    return peek_text(project / ".project_root").strip()


def _reply(output: str) -> tuple[str, int | None, int | None]:
    answer = json.loads(output)
    used = [each.get("tokens", {}) for each in answer.get("stats", {}).get("models", {}).values()]
    read, said, thought = (sum(each.get(name, 0) for each in used) for name in ("prompt", "candidates", "thoughts"))
    return answer["response"], read or None, said + thought or None


def _recognises(record: Record, _: Path) -> bool:
    is_header = "sessionId" in record and "projectHash" in record
    return is_header or any(each.get("type") == "gemini" and "id" in each for each in _with_messages(record))


def _with_messages(record: Record) -> list[Record]:
    """An older file is one record, which holds the messages."""
    return [record, *objects_in(record.get("messages") if "sessionId" in record else None)]


def _steps(records: Records, path: Path) -> Iterator[Step]:
    """A compression writes a summary in the user's name and copies of the latest messages, then removes the old ones.

    So messages are held until the next control line shows whether they were really said.
    """
    chats = next((each for each in path.absolute().parents[:2] if each.name == "chats"), None)
    session, folder, is_subagent = "", _project_root(chats.parent) if chats else "", False
    held: list[Step] = []
    for line, record in ((line, each) for line, whole in records for each in _with_messages(whole)):
        if "projectHash" in record:
            session, is_subagent = string_in(record.get("sessionId")), record.get("kind") == "subagent"
        elif record.get("type") in ("user", "gemini"):
            step = Step(role=Role.TOOL, line=line, time=record.get("timestamp"), session=session, folder=folder)
            found = [each for each in _message(step, record) if each.role is Role.TOOL or not is_subagent]
            if "model" in record or "toolCalls" in record or len(held) > _MOST_HELD:  # a copy has neither
                yield from held + found
                held = []
            else:
                held += found
        else:
            if "removeIds" not in object_in(record.get("$patch")):
                yield from held
            held = []
    yield from held


def _message(step: Step, record: Record) -> Iterator[Step]:
    name = name_in(record.get("id"))
    if record["type"] == "user":
        # `content` also holds the files that the prompt names with @.
        text = "\n".join(texts_in(record.get("displayContent") or record.get("content")))
        if text and not text.lstrip().startswith("<state_snapshot>"):
            yield replace(step, role=Role.USER, id=name, text=text.partition(_FILE_CONTENTS)[0])
    elif text := "".join(texts_in(record.get("content"))):
        yield replace(step, role=Role.ASSISTANT, id=name, text=text)
    for number, call in enumerate(objects_in(record.get("toolCalls"))):
        finished = _finished(call) if call.get("status") in _FINISHED else {}
        yield replace(step, time=call.get("timestamp", step.time), id=name and f"{name} {number}", call=finished)


def _finished(call: Record) -> Record:
    answers = [object_in(part.get("functionResponse")) for part in objects_in(call.get("result"))]
    response = object_in(answers[0].get("response")) if answers else {}
    output = string_in(response.get("output")).partition("<hook_context>")[0]
    result = {"llmContent": output, "error": response.get("error")}
    return {"tool_name": call.get("name"), "tool_input": call.get("args"), "tool_response": result}
