"""One short log entry for a tool call: the file or the command, and how it failed. Other output is not kept."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from engram.core.limits import DATA_LEVELS
from engram.core.plain_files import from_folder, is_within, repository_of
from engram.language.secrets import redact

ASKED = "> Asked: "
"""How a logged answer starts. The question is the agent's, and as a quotation it is never taken for the user's."""
_PATH_FIELDS = ("file_path", "notebook_path", "absolute_path", "dir_path", "path")
_SUBJECT_FIELDS = ("command", "cmd", "pattern", "url", "query", "skill", "description")
# Logging these would keep what the user asked to forget, and echo what was recalled.
_OWN_TOOL = re.compile(r"mcp_+(?:plugin_\w+_)?engram_")
_OWN_COMMAND = re.compile(
    r"(?m)^(?>.*?\bengram(?:\.exe)?[\"']?\s).*\b(?:remember|recall|forget|show|history|log|boot)\b"
)
EXIT_CODE = re.compile(r"^(?:Exit [Cc]ode:?|Process exited with code) -?[1-9]", re.MULTILINE)
_WRAPPING = re.compile(r"</?untrusted_context>|^Process Group PGID: \d+$|^Output: ", re.MULTILINE)
_EDITOR, _SHELL = re.compile(r"(?i)edit|write|patch|replace|delete|move"), re.compile(r"(?i)bash|shell|exec_command")
_WORD, _QUOTED = re.compile(r"""[^\s"'=;|&<>()\0]++"""), re.compile(r"""(?:"[^"\0]*+"|'[^'\0]*+')""")
_PATCHED = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)$", re.MULTILINE)
READ_CHARS = 16_000
_SUBJECT_CHARS, _FAILURE_CHARS = 400, 400
_MOST_PATHS = 50


class ToolCall(NamedTuple):
    """A call in the terms that all clients share. Each client's `read_call` makes one."""

    name: str
    given: dict[str, Any]
    paths: list[str]
    failure: str
    was_interrupted: bool = False
    answers: tuple[str, ...] = ()
    """What the user said inside its result."""

    @property
    def command(self) -> str:
        return text_in(self.given.get("command") or self.given.get("cmd"))

    @property
    def is_reading(self) -> bool:
        """Whether the files that it names stay as they are."""
        return not _EDITOR.search(self.name)


def read_call(payload: dict[str, Any]) -> ToolCall:
    given = written if isinstance(written := payload.get("tool_input"), dict) else {}
    failure, response = text_in(payload.get("error")), payload.get("tool_response")
    if not failure and isinstance(response, dict) and (response.get("error") or response.get("isError")):
        failure = text_in(response.get("error") or response.get("content")) or "no reason was given"
    paths = usable_paths(text_in(given.get(field)) for field in _PATH_FIELDS)
    return ToolCall(text_in(payload.get("tool_name")), given, paths, failure, bool(payload.get("is_interrupt")))


def as_patch(call: ToolCall, patch: str) -> ToolCall:
    """For the `apply_patch` of OpenAI's models, which names its files inside the text."""
    return call._replace(given={"patch": patch}, paths=usable_paths(_PATCHED.findall(patch)))


def usable_paths(named: Iterable[str]) -> list[str]:
    return [path.strip() for path in named if path and "\0" not in path]


def summary(call: ToolCall, folder: str) -> str:
    files = ", ".join(from_folder(path, folder) for path in call.paths)
    subject = next(filter(None, (text_in(call.given.get(field)) for field in _SUBJECT_FIELDS)), "")
    is_ours = _OWN_TOOL.match(call.name) or _OWN_COMMAND.search(subject[:2000])
    if not call.name or is_ours or not (files or subject or call.failure):
        return ""
    line = f"{call.name}: {_brief(' in '.join(filter(None, [subject, files])), _SUBJECT_CHARS)}".removesuffix(": ")
    return f"{line}\nFailed: {_brief(_WRAPPING.sub('', call.failure), _FAILURE_CHARS)}" if call.failure else line


def is_never_logged(call: ToolCall, folder: str, never_log: Sequence[str]) -> bool:
    """Whether the call is made in one of these folders, or names a file there, also in a command or a patch."""
    if not never_log:
        return False
    line = (call.command or text_in(call.given.get("patch")))[:READ_CHARS]
    named = [path for pattern in (_WORD, _QUOTED) for path in _paths_among(pattern.findall(line))]
    touched = (os.path.join(folder, path) for path in ("", *call.paths, *named))
    return any(is_within(path, never_log) for path in touched if path)


def _paths_among(words: list[str]) -> list[str]:
    paths = [word.strip("\"'") for word in words if "/" in word or os.sep in word][:_MOST_PATHS]
    if os.name == "nt":  # as Git Bash and PowerShell write them
        paths = [re.sub(r"(?i)\$env:(\w++)", r"%\1%", re.sub(r"^/([A-Za-z])/", r"\1:/", path)) for path in paths]
        paths = [re.sub(r"^\$HOME\b", "~", path) for path in paths]
    return [os.path.expanduser(os.path.expandvars(path)) for path in paths]


def reached(call: ToolCall, folder: str) -> tuple[str, list[str]]:
    """The shell command of a call, and its files from the top of the repository."""
    if _OWN_TOOL.match(call.name):
        return "", []
    top = os.path.normpath(repository_of(folder) or folder)
    return call.command, [from_folder(os.path.normpath(os.path.join(folder, path)), top) for path in call.paths]


def error_of(call: ToolCall) -> str:
    """How a call failed, redacted. Empty if it did not, was interrupted, or is Engram's own."""
    if call.was_interrupted or _OWN_TOOL.match(call.name):
        return ""
    return shortened(redact(shortened(_WRAPPING.sub("", call.failure), READ_CHARS))[0], READ_CHARS // 4)


def logged_call(entry: str) -> tuple[str, list[str]]:
    """The shell command or the edited files of a `summary`, unless the call failed."""
    name, _, subject = entry.partition(": ")
    if "\nFailed: " in entry:
        return "", []
    return subject if _SHELL.search(name) else "", subject.split(", ") if _EDITOR.search(name) else []


def shortened(text: str, chars: int) -> str:
    """The start and the end."""
    return text if len(text) <= chars else f"{text[: chars // 2]} … {text[-(chars // 2) :]}"


def _brief(text: str, chars: int) -> str:
    # Redacted before it is cut, since half a secret is not recognised.
    return shortened(" ".join(redact(text)[0].split()), chars)


def text_in(value: object, levels: int = DATA_LEVELS) -> str:
    if isinstance(value, dict) and levels:
        return text_in(value.get("text") or value.get("message"), levels - 1)
    if isinstance(value, list) and levels:
        return " ".join(text_in(each, levels - 1) for each in value)
    return value if isinstance(value, str) else ""
