"""Codex's transcripts: `~/.codex/sessions/YEAR/MONTH/DAY/rollout-TIME-SESSION.jsonl`.

Messages are read from the `response_item` lines, which every version writes. Tool calls are read from the
`item_completed` events where there are any, since only those show the calls that a script makes.
The oldest versions wrote a header and then bare items, as lines or as one document.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from engram.core.kinds import Role
from engram.features.importing.transcripts.records import Record, object_in, objects_in, string_in, texts_in
from engram.features.importing.transcripts.steps import Step, Waiting, name_in

_SHELLS = ("shell", "shell_command", "exec_command", "local_shell")
# Codex sends instructions and the state of the machine in the user's name, each as one element.
_NOT_TYPED = re.compile(
    r"# AGENTS\.md instructions|<((?=\w+?_\w)\w++|skill)[ >].*</\1>\Z|</?image\b[^>]*>\Z", re.DOTALL
)
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_OLD_HEADER = {"id", "timestamp", "instructions"}
_OLD_FOLDER = re.compile(r"<environment_context>\s*+(?:<cwd>|Current working directory: )([^<\n]+)")


def recognises(record: Record) -> bool:
    is_known = record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context")
    return (is_known and isinstance(record.get("payload"), dict)) or bool(_old_header(record))


def _old_header(record: Record) -> Record:
    if "items" in record:
        return header if (header := object_in(record.get("session"))).keys() >= _OLD_HEADER else {}
    return record if record.keys() - {"git"} == _OLD_HEADER else {}


def _as_written_today(records: Iterable[tuple[int, Record]]) -> Iterator[tuple[int, Record]]:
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


def steps(records: Iterable[tuple[int, Record]], _: Path) -> Iterator[Step]:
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
        given = _parsed(written) or object_in(payload.get("action"))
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
        wrapped = _parsed(output)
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


def _parsed(written: object) -> Record:
    try:
        return object_in(json.loads(written) if isinstance(written, str) else written)
    except (ValueError, RecursionError):
        return {}
