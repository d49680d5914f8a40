"""An audit hook that refuses the real home's agent settings, and the network beyond loopback.

A breach is also written to a file, so that it fails the test even if the code under test swallows the error.
Every subprocess loads this, so it imports nothing that Python has not loaded already.
"""

import os
import sys

REAL_HOME = "ENGRAM_TEST_REAL_HOME"
BREACHES = "ENGRAM_TEST_BREACHES"
AGENT_SETTINGS = (
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".cursor",
    ".codeium",
    ".copilot",
    ".openclaw",
    ".config/Claude",
    ".config/Code",
    ".config/opencode",
    ".config/engram",
    ".local/share/engram",
    "Library/Application Support/Claude",
    "Library/Application Support/Code",
    "Library/Application Support/engram",
    "AppData/Roaming/Claude",
    "AppData/Roaming/Code",
    "AppData/Local/engram",
)
_FILE_EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rmdir", "os.chmod", "sqlite3.connect"}
_TWO_FILE_EVENTS = {"os.rename", "os.link", "os.symlink"}


def is_agent_setting(path, home):
    if not isinstance(path, str | bytes | os.PathLike):
        return False
    name = os.fsdecode(path).removeprefix("file://")
    try:
        name = os.path.abspath(name)  # noqa: PTH100
    except FileNotFoundError:  # the working folder was deleted
        return False
    if not name.startswith(home):
        return False
    inside = name[len(home) :].replace(os.sep, "/").lstrip("/") + "/"
    return any(inside.startswith((f"{each}/", f"{each}.")) for each in AGENT_SETTINGS)


def is_local(host):
    host = os.fsdecode(host or "localhost")
    return host in ("localhost", "::1") or (host.startswith("127.") and host.replace(".", "").isdigit())


def breach(event, arguments, home):
    """What is wrong with this audit event, or None."""
    if event in _FILE_EVENTS or event in _TWO_FILE_EVENTS:
        paths = arguments[: 2 if event in _TWO_FILE_EVENTS else 1]
        return next((f"{event} of {path}" for path in paths if is_agent_setting(path, home)), None)
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        return None if is_local(arguments[1][0]) else f"{event} to {arguments[1][0]}"
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        return None if is_local(arguments[0]) else f"look-up of {arguments[0]}"
    return None


def install():
    home, record = os.environ.get(REAL_HOME), os.environ.get(BREACHES)

    def hook(event, arguments):
        if found := breach(event, arguments, home):
            with open(record, "a", encoding="utf-8") as file:  # noqa: PTH123
                print(found, file=file)
            raise PermissionError(f"The tests' isolation forbids the {found}")

    if home and record:
        sys.addaudithook(hook)
