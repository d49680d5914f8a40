"""Gemini CLI's transcripts: `~/.gemini/tmp/PROJECT/chats/session-TIME-ID.jsonl`, or `.json` from older versions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from engram.core.decode import read_text
from engram.core.errors import InvalidInput
from engram.core.kinds import Role
from engram.features.importing.transcripts.records import Record, object_in, objects_in, string_in, texts_in
from engram.features.importing.transcripts.steps import Step, name_in

_MOST_HELD = 2000
_FINISHED = ("success", "error", "cancelled")
_FILE_CONTENTS = "--- Content from referenced files ---"


def recognises(record: Record) -> bool:
    return ("sessionId" in record and "projectHash" in record) or (record.get("type") == "gemini" and "id" in record)


def steps(records: Iterable[tuple[int, Record]], path: Path) -> Iterator[Step]:
    """A compression writes a summary in the user's name and copies of the latest messages, then removes the old ones.

    So messages are held until the next control line shows whether they were really said.
    """
    session, folder, is_subagent = "", _project_root(path), False
    held: list[Step] = []
    for line, record in records:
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


def _project_root(path: Path) -> str:
    chats = next((each for each in path.absolute().parents[:2] if each.name == "chats"), None)
    try:
        return read_text(chats.parent / ".project_root").strip() if chats else ""
    except InvalidInput:
        return ""
