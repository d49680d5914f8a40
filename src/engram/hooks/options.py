"""The few settings that a hook needs itself. Reading the settings takes longer than a hook may, so they are cached."""

import json
import os

import engram
from engram.core import plain_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Options:
    def __init__(self, store: str | None) -> None:
        values = _values()
        self.store: str = store or os.environ.get("ENGRAM_STORE") or values["store"] or plain_files.default_store()
        self.deadline: float = values["deadline"]
        self.never_log: list[str] = values["never_log"]
        self.turn_chars: int = values["turn_chars"]


def _values() -> "dict[str, Any]":
    path = os.path.join(plain_files.data_folder(), "run", "hook-options.json")
    stamp = [plain_files.stamp(plain_files.settings_file()), engram.__version__]
    try:
        cached: dict[str, Any] = json.loads(plain_files.read(path))
        return cached if cached["stamp"] == stamp else _read_anew(path, stamp, cached)
    except (ValueError, LookupError, TypeError):
        return _read_anew(path, stamp, {})


def _read_anew(path: str, stamp: list[str], last_good: "dict[str, Any]") -> "dict[str, Any]":
    from contextlib import suppress

    from engram.core.errors import SettingsError
    from engram.core.settings import Settings
    from engram.core.settings_file import load_settings

    def needed(settings: Settings) -> "dict[str, Any]":
        hooks = settings.hooks
        return {
            "store": settings.store.location,
            "deadline": hooks.deadline_seconds,
            "never_log": list(hooks.never_log),
            "turn_chars": hooks.turn_chars,
        }

    try:
        values = needed(load_settings())
    except SettingsError:  # enough to spool the event; opening the store reports the fault
        return needed(Settings()) | last_good
    with suppress(OSError):
        plain_files.write_private(path, json.dumps({**values, "stamp": stamp}).encode())
    return values
