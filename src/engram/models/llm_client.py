"""The user's coding client as a language model: headless, in an empty folder, with Engram's hooks off."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engram.domain.settings import LlmSettings
from engram.models.llm import Failure, Prompt, Reply


def _claude_reply(output: str) -> Reply:
    answer = json.loads(output)
    usage = answer.get("usage") or {}
    read = sum(usage.get(f"{sort}input_tokens") or 0 for sort in ("", "cache_creation_", "cache_read_"))
    return Reply(answer["result"], read or None, usage.get("output_tokens"))


def _codex_reply(output: str) -> Reply:
    events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    said = [each["item"]["text"] for each in events if each.get("item", {}).get("type") == "agent_message"]
    usage: dict[str, int] = next((each["usage"] for each in events if "usage" in each), {})
    return Reply(said[-1], usage.get("input_tokens"), usage.get("output_tokens"))


def _gemini_reply(output: str) -> Reply:
    answer = json.loads(output)
    used = [each.get("tokens", {}) for each in answer.get("stats", {}).get("models", {}).values()]
    read, written = (sum(each.get(name, 0) for each in used) or None for name in ("prompt", "candidates"))
    return Reply(answer["response"], read, written)


class _Client(NamedTuple):
    arguments: tuple[str, ...]
    read: Callable[[str], Reply]


_CLIENTS = {
    "claude": _Client(
        (
            *("-p", "--safe-mode", "--tools", "", "--no-session-persistence", "--output-format", "json"),
            *("--system-prompt", "Follow the instructions that come before the material."),
        ),
        _claude_reply,
    ),
    "codex": _Client(
        (
            *("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
            *("--disable", "hooks", "--disable", "shell_tool", "-c", "project_doc_max_bytes=0"),
            # With a command, so that the entry is valid where Engram's server is not set up.
            *("-c", 'mcp_servers.engram.command="engram"', "-c", "mcp_servers.engram.enabled=false"),
        ),
        _codex_reply,
    ),
    "gemini": _Client(
        ("-p", "Answer now.", "-o", "json", "-e", "none", "--allowed-mcp-server-names", "none", "--skip-trust"),
        _gemini_reply,
    ),
}


class Headless:
    def __init__(self, settings: LlmSettings) -> None:
        self._name, self._client = settings.provider, _CLIENTS[settings.provider]
        if not (program := shutil.which(Path(settings.program or self._name).expanduser())):
            raise Failure(f"The program {self._name} was not found. Give its path in llm.program.")
        model = ["--model", settings.model] if settings.model else []
        self._command = [str(Path(program).absolute()), *self._client.arguments, *model]

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        # A client attaches the file that an @ names. In JSON, which the material is, the escape reads the same.
        material = prompt.material.replace("@", "\\u0040")
        status, output = self._run(f"{prompt.briefing}\n\nThe material:\n{material}", seconds)
        if status == 0:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                return self._client.read(output)
        raise Failure(f"{self._name} gave no answer (exit code {status}). Check that it is signed in and has quota.")

    def _run(self, given: str, seconds: float) -> tuple[int, str]:
        with tempfile.TemporaryDirectory(prefix="engram-llm-", ignore_cleanup_errors=True) as folder:
            try:
                process = subprocess.Popen(
                    self._command,
                    cwd=folder,
                    env={**os.environ, "ENGRAM_OFF": "1"},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError as error:
                raise Failure(f"Cannot run {self._name}: {error.strerror}. Check llm.program.") from None
            with process:
                try:
                    output = process.communicate(given.encode(), seconds)[0]
                except subprocess.TimeoutExpired:
                    raise Failure(f"{self._name} took more than {seconds:g} seconds. Raise llm.seconds.") from None
                finally:
                    _end(process)
        return process.returncode, output.decode(errors="replace")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """With its children: a client's launcher starts the program that does the work."""
    if process.returncode is None:
        with suppress(OSError):
            process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
