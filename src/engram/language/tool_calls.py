"""One short log entry for a tool call: the file or the command, and how it failed. Other output is not kept."""

import os
import re
from typing import Any

from engram.core.limits import DATA_LEVELS
from engram.core.plain_files import is_within
from engram.language.secrets import redact

ASKED = "> Asked: "
"""How a logged answer starts. The question is the agent's, and as a quotation it is never taken for the user's."""
_PATH_FIELDS = ("file_path", "notebook_path", "absolute_path", "dir_path", "path")
_SUBJECT_FIELDS = ("command", "cmd", "pattern", "url", "query", "skill", "description")
_PATCHED = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)$", re.MULTILINE)
# Logging these would keep what the user asked to forget, and echo what was recalled.
_OWN_TOOL = re.compile(r"mcp_+(?:plugin_\w+_)?engram_")
_OWN_COMMAND = re.compile(
    r"(?m)^(?>.*?\bengram(?:\.exe)?[\"']?\s).*\b(?:remember|recall|forget|show|history|log|boot)\b"
)
_EXIT_CODE = re.compile(r"^(?:Exit [Cc]ode:?|Process exited with code) -?[1-9]", re.MULTILINE)
_SOUNDS_FAILED = re.compile(
    r"^(?:error|fatal|panic|npm err|\w+(?:error|exception))\b|\b[1-9]\d* (?:failed|errors?)\b"
    r"|: (?:command not found|no such file or directory|permission denied)$",
    re.IGNORECASE | re.MULTILINE,
)
_WRAPPING = re.compile(r"</?untrusted_context>|^Process Group PGID: \d+$|^Output: ", re.MULTILINE)
_EDITOR, _SHELL = re.compile(r"(?i)edit|write|patch|replace|delete|move"), re.compile(r"(?i)bash|shell|exec_command")
_REFUSAL = re.compile(
    r"The user doesn't want to proceed with this tool use\.[^\n]{0,200} the user said:\n(.+)", re.DOTALL
)
_ANSWER = re.compile(
    r'(?:: |, )"((?:(?!"=")[^\n]){1,500}+)"="((?:(?!"=")[^\n]){1,2000}?)"(?=, "| user notes:| selected |\. You can now)'
)
_SUBJECT_CHARS, _FAILURE_CHARS, _READ_CHARS = 400, 400, 16_000
_MOST_PATHS = 50


def summary(payload: dict[str, Any], folder: str) -> str:
    name, given = _text(payload.get("tool_name")), _input(payload)
    files = ", ".join(path.removeprefix(os.path.join(folder, "")) for path in paths(payload))
    subject = "" if name == "apply_patch" else next(filter(None, (_text(given.get(f)) for f in _SUBJECT_FIELDS)), "")
    failure = _failure(payload)
    if not name or _OWN_TOOL.match(name) or _OWN_COMMAND.search(subject[:2000]) or not (files or subject or failure):
        return ""
    line = f"{name}: {_brief(' in '.join(filter(None, [subject, files])), _SUBJECT_CHARS)}".removesuffix(": ")
    return f"{line}\nFailed: {_brief(_WRAPPING.sub('', failure), _FAILURE_CHARS)}" if failure else line


def paths(payload: dict[str, Any]) -> list[str]:
    given = _input(payload)
    if payload.get("tool_name") == "apply_patch":
        named = _PATCHED.findall(_text(given.get("command")))
    else:
        named = [_text(given.get(field)) for field in _PATH_FIELDS]
    return [path.strip() for path in named if path and "\0" not in path]


def is_never_logged(payload: dict[str, Any], folder: str, never_log: "list[str] | tuple[str, ...]") -> bool:
    """Whether the call is made in one of these folders, or names a file there, also in a command."""
    if not never_log:
        return False
    given = _input(payload)
    words = re.findall(r"""[^\s"'=;|&<>()\0]++""", _text(given.get("command") or given.get("cmd"))[:_READ_CHARS])
    named = [os.path.expanduser(os.path.expandvars(word)) for word in words if "/" in word][:_MOST_PATHS]
    touched = (os.path.join(folder, path) for path in ("", *paths(payload), *named))
    return any(is_within(path, never_log) for path in touched if path)


def reached(payload: dict[str, Any], folder: str) -> tuple[str, list[str]]:
    """The shell command of a call, and its files from the top of the repository."""
    name, given = _text(payload.get("tool_name")), _input(payload)
    if _OWN_TOOL.match(name):
        return "", []
    command = "" if name == "apply_patch" else _text(given.get("command") or given.get("cmd"))
    top = os.path.join(_top_of(folder), "")
    return command, [os.path.normpath(os.path.join(folder, path)).removeprefix(top) for path in paths(payload)]


def answers(payload: dict[str, Any]) -> list[str]:
    """What the user said inside a tool's result: answers, each under its question, or why they refused a call."""
    name, response = _text(payload.get("tool_name")), payload.get("tool_response")
    if name.startswith("mcp"):  # a server could write anything
        return []
    if name != "AskUserQuestion":
        refusal = _REFUSAL.match(_text(payload.get("error")))
        return [refusal[1].strip()] if refusal and not refusal[1].lstrip().startswith("The user wants") else []
    given = response.get("answers") if isinstance(response, dict) else None
    pairs = given.items() if isinstance(given, dict) else _ANSWER.findall(_text(response)[:_READ_CHARS])
    return [
        f"{ASKED}{' '.join(question.split())}\n{_text(answer)}" for question, answer in pairs if _text(answer).strip()
    ]


def is_reading(payload: dict[str, Any]) -> bool:
    """Whether the files that a call names stay as they are."""
    return not _EDITOR.search(_text(payload.get("tool_name")))


def error_of(payload: dict[str, Any]) -> str:
    """How a call failed, redacted. Empty if it did not, was interrupted, or is Engram's own."""
    if payload.get("is_interrupt") or _OWN_TOOL.match(_text(payload.get("tool_name"))):
        return ""
    return shortened(redact(shortened(_WRAPPING.sub("", _failure(payload)), _READ_CHARS))[0], _READ_CHARS // 4)


def logged_call(entry: str) -> tuple[str, list[str]]:
    """The shell command or the edited files of a `summary`, unless the call failed."""
    name, _, subject = entry.partition(": ")
    if "\nFailed: " in entry:
        return "", []
    return subject if _SHELL.search(name) else "", subject.split(", ") if _EDITOR.search(name) else []


def _top_of(folder: str) -> str:
    top = folder
    while not os.path.lexists(os.path.join(top, ".git")):
        if top == (top := os.path.dirname(top)):
            return folder
    return top


def shortened(text: str, chars: int) -> str:
    """The start and the end."""
    return text if len(text) <= chars else f"{text[: chars // 2]} … {text[-(chars // 2) :]}"


def _brief(text: str, chars: int) -> str:
    # Redacted before it is cut, since half a secret is not recognised.
    return shortened(" ".join(redact(text)[0].split()), chars)


def _failure(payload: dict[str, Any]) -> str:
    if error := _text(payload.get("error")):
        return error
    response = payload.get("tool_response")
    if isinstance(response, dict):
        if response.get("error") or response.get("isError"):
            return _text(response.get("error") or response.get("content")) or "no reason was given"
        output = _text(response.get("llmContent"))
        return output if "command" in _input(payload) and _EXIT_CODE.search(output[-500:]) else ""
    if isinstance(response, str) and "command" in _input(payload):
        # Codex gives no exit code for a shell command, so its last lines have to tell.
        ending = "\n".join(response[-1000:].strip().splitlines()[-3:])
        return response if _EXIT_CODE.search(response[:200]) or _SOUNDS_FAILED.search(ending) else ""
    return ""


def _input(payload: dict[str, Any]) -> dict[str, Any]:
    given = payload.get("tool_input")
    return given if isinstance(given, dict) else {}


def _text(value: object, levels: int = DATA_LEVELS) -> str:
    if isinstance(value, dict) and levels:
        return _text(value.get("text") or value.get("message"), levels - 1)
    if isinstance(value, list) and levels:
        return " ".join(_text(each, levels - 1) for each in value)
    return value if isinstance(value, str) else ""
