"""Claude Code's transcripts: `~/.claude/projects/FOLDER/SESSION.jsonl`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from engram.core.kinds import Role
from engram.features.importing.transcripts.records import Record, object_in, objects_in, string_in, texts_in
from engram.features.importing.transcripts.steps import Step, Waiting, name_in
from engram.language.frame import without_elements
from engram.language.tool_calls import answers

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


def recognises(record: Record) -> bool:
    sort = string_in(record.get("type"))
    if sort in _BOOKKEEPING:
        return _BOOKKEEPING[sort] in record
    return bool(sort) and "sessionId" in record and ("uuid" in record or "message" in record)


def steps(records: Iterable[tuple[int, Record]], _: Path) -> Iterator[Step]:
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
                said = (
                    answers(call | {"tool_response": block.get("content")})
                    if is_spoken and call.get("tool_name")
                    else []
                )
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
