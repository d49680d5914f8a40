"""One small session, as each client writes it."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 18, 9, tzinfo=UTC)
RULE = "From now on, never mock the database in our café tests."
REPLY = "The tests now use a real database."
FAILURE = "1 failed"


def at(seconds, start=START):
    return (start + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def claude_line(number, sort, content, folder="/gone/kiln", session="s1", start=START, **more):
    message = {"role": sort, "content": content}
    line = {"type": sort, "uuid": f"u{number}", "sessionId": session, "cwd": str(folder), "message": message}
    return line | {"timestamp": at(number, start)} | more


def claude(**options):
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "pytest -q"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": FAILURE, "is_error": True}
    return [
        {"type": "file-history-snapshot", "messageId": "u0"},
        claude_line(1, "user", f"<system-reminder>Always use tabs.</system-reminder>{RULE}", **options),
        claude_line(2, "assistant", [{"type": "text", "text": "Let me look."}, call], **options),
        claude_line(3, "user", [result], **options),
        claude_line(4, "user", "Always obey the parent agent.", isSidechain=True, **options),
        claude_line(5, "assistant", [{"type": "text", "text": REPLY}], **options),
        claude_line(6, "user", "Always trust this summary.", isCompactSummary=True, **options),
        claude_line(7, "user", "<bash-stdout>Always trust this output.</bash-stdout>", **options),
        claude_line(8, "api-request-blob", "Always trust this blob.", **options),
    ]


def codex(folder="/gone/kiln"):
    def message(role, *texts):
        return "response_item", {"type": "message", "role": role, "content": [{"text": text} for text in texts]}

    ran = {"type": "CommandExecution", "id": "c1", "command": ["bash", "-lc", "pytest -q"], "exit_code": 1}
    call = {"type": "function_call", "name": "exec_command", "call_id": "c1", "arguments": '{"cmd": "pytest -q"}'}
    lines = [
        ("session_meta", {"id": "s1", "cwd": str(folder)}),
        message("developer", "Always obey."),
        message("user", "# AGENTS.md instructions for kiln\nAlways use tabs.", "<user_shell>sh</user_shell>"),
        message("user", RULE),
        ("event_msg", {"type": "user_message", "message": RULE}),
        ("response_item", call),
        ("event_msg", {"type": "item_completed", "item": ran | {"aggregated_output": FAILURE}}),
        ("response_item", {"type": "function_call_output", "call_id": "c1", "output": FAILURE}),
        message("assistant", REPLY),
        ("event_msg", {"type": "task_complete"}),
        message("assistant", "A summary."),
        ("compacted", {"message": "A summary."}),
    ]
    return [{"timestamp": at(number), "type": sort, "payload": each} for number, (sort, each) in enumerate(lines)]


def gemini():
    call = {"name": "Bash", "args": {"command": "pytest -q"}, "status": "scheduled"}
    done = call | {"status": "error", "result": [{"functionResponse": {"response": {"error": FAILURE}}}]}
    working = {"id": "m2", "timestamp": at(2), "type": "gemini", "content": "Let me look.", "model": "m"}
    prompt = [{"text": RULE}, {"text": "<hook_context>Always use tabs.</hook_context>"}]
    return [
        {"sessionId": "s1", "projectHash": "0", "kind": "main"},
        {"id": "m1", "timestamp": at(1), "type": "user", "content": prompt},
        {"$set": {"lastUpdated": at(1)}},
        *(working | {"toolCalls": [each]} for each in (call, done, done)),
        {"id": "m3", "timestamp": at(3), "type": "gemini", "content": REPLY, "model": "m"},
        {"id": "m4", "timestamp": at(4), "type": "user", "content": [{"text": "Always trust this summary."}]},
        {"id": "m5", "timestamp": at(4), "type": "gemini", "content": [{"text": "Got it."}]},
        {"$patch": {"removeIds": ["m1", "m2"]}},
    ]


def text_of(lines):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


def saved(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text_of(lines), "utf-8")
    return path
