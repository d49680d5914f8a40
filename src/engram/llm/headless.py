"""The user's coding client as a language model: headless, in an empty folder, with its tools and Engram's hooks off."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from engram.core import plain_files
from engram.core.profiles import profile_folder
from engram.core.settings import LlmSettings
from engram.llm.model import Failure, Prompt, Reply

_POLICY = "no-tools.toml"
_CODEX_FEATURES = (
    *("hooks", "shell_tool", "view_image", "multi_agent", "goals", "memories"),
    *("apps", "plugins", "browser_use", "computer_use", "image_generation"),
)
# What a client needs to start and to find its log-in. The resident has the environment of whichever session started
# it, where one repository's settings may have put a key or an endpoint that must not get every project's text.
_PASSED = (
    *("HOME", "USER", "LOGNAME", "PATH", "SHELL", "LANG", "LC_*", "TMPDIR", "XDG_*", "DBUS_SESSION_BUS_ADDRESS"),
    *("USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA", "PROGRAM*", "SYSTEM*", "COMSPEC", "PATHEXT", "TEMP", "TMP"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS", "LD_LIBRARY_PATH"),
    *("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_GIT_BASH_PATH", "CODEX_HOME", "GEMINI_CLI_HOME"),
    *("DO_NOT_TRACK", "DISABLE_*", "CLAUDE_CODE_DISABLE_*"),
)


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


@contextmanager
def _codex_without_servers(_: Path) -> Iterator[list[str]]:
    """No option turns off all MCP servers, and the one that ignores the settings would lose the model provider too."""
    servers: dict[str, object] = {}
    with suppress(ValueError, TypeError):  # then Codex will not start either
        settings = plain_files.read(os.path.join(profile_folder("codex"), "config.toml"))  # noqa: PTH118
        servers = dict(tomllib.loads(settings.decode("utf-8-sig")).get("mcp_servers", {}))
    off = ", ".join(f"{json.dumps(name, ensure_ascii=False)} = {{enabled = false}}" for name in servers)
    yield ["-c", f"mcp_servers={{{off}}}"]


@contextmanager
def _gemini_without_traces(folder: Path) -> Iterator[list[str]]:
    """It has no option to go without tools, nor without a transcript, which `forget` could not reach."""
    (folder / _POLICY).write_text('[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n', "utf-8")
    try:
        yield ["--policy", _POLICY, "--admin-policy", _POLICY]  # a managed machine ignores the second
    finally:
        for mark in Path(profile_folder("gemini")).glob("*/engram-llm-*/.project_root"):
            if plain_files.read(str(mark)).strip().endswith(folder.name.encode()):
                shutil.rmtree(mark.parent, ignore_errors=True)


class _Client(NamedTuple):
    arguments: tuple[str, ...]
    read: Callable[[str], Reply]
    confined: Callable[[Path], AbstractContextManager[list[str]]] = lambda _: nullcontext([])
    """Lasts for one run in this folder, and gives more arguments."""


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
            *("-c", "project_doc_max_bytes=0", "-c", 'web_search="disabled"', "-c", "notify=[]"),
            # Not --disable, which fails for a feature that this version does not have.
            *(word for feature in _CODEX_FEATURES for word in ("-c", f"features.{feature}=false")),
        ),
        _codex_reply,
        _codex_without_servers,
    ),
    "gemini": _Client(
        ("-p", "Answer now.", "-o", "json", "-e", "none", "--allowed-mcp-server-names", "none", "--skip-trust"),
        _gemini_reply,
        _gemini_without_traces,
    ),
}


class Headless:
    def __init__(self, settings: LlmSettings) -> None:
        self._name, self._client = settings.provider, _CLIENTS[settings.provider]
        if not (program := shutil.which(Path(settings.program or self._name).expanduser())):
            raise Failure(f"The program {self._name} was not found. Give its path in llm.program.")
        model = ["--model", settings.model] if settings.model else []
        self._command = [str(Path(program).absolute()), *self._client.arguments, *model]
        self._passed = (*_PASSED, *map(str.upper, settings.variables))

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        # A client attaches the file that an @ names. In JSON, which the material is, the escape reads the same.
        material = prompt.material.replace("@", "\\u0040")
        status, output = self._run(f"{prompt.briefing}\n\nThe material:\n{material}", seconds)
        if status == 0:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                return self._client.read(output)
        raise Failure(
            f"{self._name} gave no answer (exit code {status}). Check that it is signed in and has quota. "
            "If it takes its key from the environment, name the variable in llm.variables."
        )

    def _environment(self) -> dict[str, str]:
        names = [name for name in os.environ if any(fnmatchcase(name.upper(), each) for each in self._passed)]
        return {name: os.environ[name] for name in names} | {"ENGRAM_OFF": "1"}

    def _run(self, given: str, seconds: float) -> tuple[int, str]:
        with (
            tempfile.TemporaryDirectory(prefix="engram-llm-", ignore_cleanup_errors=True) as folder,
            self._client.confined(Path(folder)) as arguments,
        ):
            try:
                process = subprocess.Popen(
                    [*self._command, *arguments],
                    cwd=folder,
                    env=self._environment(),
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
