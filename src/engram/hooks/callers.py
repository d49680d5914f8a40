"""From a hook's sender to a `Caller`. Asking git takes longer than the rest of a hook, so projects are remembered."""

import os
import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from engram.core.caller import Caller, ProjectRef
from engram.core.checkouts import UNPLACED, project_of_work, worktree_of
from engram.core.errors import InvalidInput
from engram.core.settings import UserSettings
from engram.core.times import local_zone_name, zone_named
from engram.hooks.spool import Sender

_FRESH_SECONDS = 60
_Key = tuple[str, int]


class Callers:
    def __init__(self, settings: UserSettings) -> None:
        self._settings = settings
        self._projects: dict[_Key, tuple[float, ProjectRef | None]] = {}
        self._detecting: dict[_Key, threading.Lock] = {}

    def of(self, sender: Sender) -> Caller:
        return Caller(
            agent=sender.agent,
            project=self._project(sender.folder),
            worktree=worktree_of(sender.folder) if sender.folder else None,
            timezone=self._zone(sender.timezone),
        )

    def _project(self, folder: str) -> ProjectRef | None:
        if not folder:
            return UNPLACED
        key = (folder, _repository_inode(folder))
        with self._detecting.setdefault(key, threading.Lock()):
            if key not in self._projects:
                self._detect(key)
            detected_at, project = self._projects[key]
            if time.monotonic() - detected_at > _FRESH_SECONDS:
                self._projects[key] = (time.monotonic(), project)
                threading.Thread(target=self._detect, args=[key], daemon=True).start()
        return project

    def _detect(self, key: _Key) -> None:
        self._projects[key] = (time.monotonic(), project_of_work(Path(key[0]), self._settings.projects))

    def _zone(self, variable: str) -> str:
        if self._settings.timezone:
            return self._settings.timezone
        with suppress(InvalidInput):
            if (name := variable.lstrip(":")) and zone_named(name):
                return name
        return self._local_zone

    @cached_property
    def _local_zone(self) -> str:
        return local_zone_name()


def _repository_inode(folder: str) -> int:
    """Changes when the folder becomes a repository, or another clone takes its place."""
    try:
        return os.stat(os.path.join(folder, ".git")).st_ino
    except (OSError, ValueError):
        return 0
