"""The user's coding client as a language model: headless, in an empty folder, with its tools and Engram's hooks off."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from engram.clients import all_clients, client_named, folder_variables
from engram.clients.common.transcripts import OWN_RUNS
from engram.clients.protocol import Headless
from engram.core import plain_files
from engram.core.settings import LLM_SERVICES, LlmSettings
from engram.llm.model import Failure, Prompt, Reply

# What a client needs to start and to find its log-in. The resident has the environment of whichever session started
# it, where one repository's settings may have put a key or an endpoint that must not get every project's text.
_PASSED = (
    *("HOME", "USER", "LOGNAME", "PATH", "SHELL", "LANG", "LC_*", "TMPDIR", "XDG_*", "DBUS_SESSION_BUS_ADDRESS"),
    *("USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA", "PROGRAM*", "SYSTEM*", "COMSPEC", "PATHEXT", "TEMP", "TMP"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS", "LD_LIBRARY_PATH"),
    *("DO_NOT_TRACK", "DISABLE_*"),
)


def headless_client(name: str) -> Headless:
    if headless := client_named(name).headless():
        return headless
    names = [*LLM_SERVICES, *(each.name for each in all_clients() if each.headless())]
    raise Failure(f"llm.provider cannot be {name!r}. Use one of: {', '.join(names)}.")


def model_and_terms(settings: LlmSettings) -> tuple[str, str]:
    """The model that is called, and what the user of a coding client should know."""
    if not (settings.is_client and (headless := (client := client_named(settings.provider)).headless())):
        return settings.model, ""
    spent = "key's" if headless.key_variable else client.title
    return settings.model or headless.cheap_model, f"Each call spends your {spent} quota. {headless.terms}"


class ClientModel:
    def __init__(self, settings: LlmSettings) -> None:
        self._name, self._headless = settings.provider, headless_client(settings.provider)
        if not (program := plain_files.program(os.path.expanduser(settings.program or self._name))):  # noqa: PTH111
            raise Failure(f"The program {self._name} was not found. Give its path in llm.program.")
        model = ["--model", name] if (name := settings.model or self._headless.cheap_model) else []
        self._command = [str(Path(program).absolute()), *self._headless.arguments, *model]
        self._passed = (
            *_PASSED,
            *folder_variables(self._name),
            *self._headless.variables,
            *map(str.upper, settings.variables),
        )
        if (key := self._headless.key_variable) and not self._environment("").get(key):
            remedy = f"Set {key} where Engram runs, name it in llm.variables, and run `engram stop`."
            raise Failure(f"{self._name} has no key. {self._headless.terms} {remedy}")

    def complete(self, prompt: Prompt, seconds: float) -> Reply:
        # A client attaches the file that an @ names. In JSON, which the material is, the escape reads the same.
        material = prompt.material.replace("@", "\\u0040")
        status, output = self._run(f"{prompt.briefing}\n\nThe material:\n{material}", seconds)
        if status == 0:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                return Reply(*self._headless.read(output))
        raise Failure(
            f"{self._name} gave no answer (exit code {status}). Check that it is signed in and has quota. "
            "If it takes its key from the environment, name the variable in llm.variables."
        )

    def _environment(self, folder: str) -> dict[str, str]:
        names = [name for name in os.environ if any(fnmatchcase(name.upper(), each) for each in self._passed)]
        own_home = dict.fromkeys(folder_variables(self._name), folder) if self._headless.key_variable else {}
        return {name: os.environ[name] for name in names} | own_home | {"ENGRAM_OFF": "1"}

    def _run(self, given: str, seconds: float) -> tuple[int, str]:
        with (
            tempfile.TemporaryDirectory(prefix=OWN_RUNS, ignore_cleanup_errors=True) as folder,
            self._headless.confined(Path(folder)) as arguments,
        ):
            try:
                process = subprocess.Popen(
                    [*self._command, *arguments],
                    cwd=folder,
                    env=self._environment(folder),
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
            if sys.platform == "win32":
                if taskkill := plain_files.program("taskkill"):
                    subprocess.run([taskkill, "/F", "/T", "/PID", str(process.pid)], capture_output=True)
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
