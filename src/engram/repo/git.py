"""Running git, read-only."""

import os
import subprocess
from pathlib import Path

_TIMEOUT_SECONDS = 5
# Set inside git's own hooks; they would point every call at that repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
# A partial clone would fetch what it lacks. Unlike protocol.allow, this outranks the user's protocol.NAME.allow.
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
# No helper program, and output that the user's settings do not reshape.
_SETTINGS = (
    *("core.fsmonitor=false", "log.showSignature=false"),
    *("core.quotePath=false", "color.ui=false", "grep.lineNumber=false", "grep.column=false"),
)


def git(
    folder: Path, *arguments: str, feed: str = "", seconds: float = _TIMEOUT_SECONDS, fine: tuple[int, ...] = (0,)
) -> str | None:
    """The command's output, or None if it failed, git is missing or the folder is no repository.

    `feed` is its standard input, and `fine` the exit codes that are no failure.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTS} | _NO_FETCH
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *(part for each in _SETTINGS for part in ("-c", each)), *arguments],
            cwd=folder,
            env=environment,
            input=feed.encode(errors="replace"),
            capture_output=True,
            timeout=seconds,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").rstrip("\n") if done.returncode in fine else None
