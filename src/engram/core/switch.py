"""When and where nothing is kept: a pause, `ENGRAM_OFF`, and the folders of `hooks.never_log`.

Hooks import this on every event. What was off is noted, without any text, since the client's transcript has it all.
"""

import os
import time

from engram.core import plain_files

PAUSED = "Engram is paused until `engram resume`"
NEVER_LOGGED = "this folder is under the setting hooks.never_log"


def pause_file() -> str:
    return os.path.join(plain_files.data_folder(), "paused")


def is_off_by_variable() -> bool:
    return os.environ.get("ENGRAM_OFF", "").lower() not in ("", "0", "false", "no")


def is_paused() -> bool:
    return os.path.exists(pause_file())


def pause() -> bool:
    """False if the hooks were paused already."""
    if is_paused():
        return False
    plain_files.write_private(pause_file(), b"")
    return True


def resume() -> bool:
    """False if the hooks were not paused."""
    if is_paused():
        ended = "".join(f"{start} {min(end, time.time())}\n" for start, end in pauses())
        plain_files.write_private(_noted("pauses"), ended.encode())
    return plain_files.remove(pause_file())


def pauses() -> list[tuple[float, float]]:
    """The start and end of each, in seconds since 1970."""
    lines = (line.split() for line in plain_files.read(_noted("pauses")).splitlines())
    ended = [(float(it[0]), float(it[1])) for it in lines if len(it) == 2 and b"".join(it).replace(b".", b"").isdigit()]
    try:
        return [*ended, (os.stat(pause_file()).st_mtime, float("inf"))]
    except OSError:
        return ended


def note_off(session: str) -> None:
    """The hooks were off at an event of this session. What they were on for, they have logged."""
    if not was_off(session):
        plain_files.write_private(_session_file(session), b"")


def was_off(session: str) -> bool:
    return os.path.exists(_session_file(session))


def why_not_kept(folder: "str | os.PathLike[str] | None", never_log: "tuple[str, ...]") -> str:
    """Why nothing that is said here and now may be stored. Empty if it may."""
    if is_paused():
        return PAUSED
    return NEVER_LOGGED if folder and plain_files.is_within(os.fspath(folder), never_log) else ""


def _session_file(session: str) -> str:
    return _noted(f"session-{session.strip().encode(errors='replace')[:100].hex()}")


def _noted(name: str) -> str:
    return os.path.join(plain_files.data_folder(), "not-logged", name)
