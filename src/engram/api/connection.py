"""An open store and its caller: what every group of `Engram`'s methods stands on."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from engram.core import switch
from engram.core.caller import Caller, ProjectRef, checked_agent
from engram.core.checkouts import UNPLACED, detect_project, worktree_of
from engram.core.checks import checked_list, required_text
from engram.core.errors import InvalidInput
from engram.core.kinds import Origin
from engram.core.paths import default_store
from engram.core.requests import Entry
from engram.core.settings import Settings
from engram.core.settings_file import load_settings
from engram.core.times import Clock, local_zone_name
from engram.remote import credentials
from engram.remote.local import open_local
from engram.runtime import Backend, Context, LocalBackend

if TYPE_CHECKING:
    from engram.features.jobs.table import Worker

P = ParamSpec("P")
T = TypeVar("T")
Progress = Callable[[int, int], None]
DETECT: Any = object()
"""The default for `project`: the git repository of the current folder."""


class Connection:
    def __init__(
        self,
        agent_id: str | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        project: str | None = DETECT,
        token: str | None = None,
        clock: Clock | None = None,
        folder: str | os.PathLike[str] | None = None,
        backend: Backend | None = None,
        settings: Settings | None = None,
        background: bool = False,
    ) -> None:
        self.settings = settings or load_settings()
        self.store = store_location(store, self.settings)
        if token and not credentials.is_server(self.store):
            raise InvalidInput("A token is for a server's URL. Leave it out for a local store.")
        token = token or credentials.token_for(self.store)
        self.agent_id = checked_agent(credentials.usual_agent(token) if agent_id is None else agent_id)
        self._project = project if project is None or project is DETECT else required_text(project, "project")
        self._folder = absolute(folder or ".")
        self._clock = clock
        self.backend = backend or open_backend(self.store, self.settings, token, self.agent_id)
        self._owns_backend = True
        self._worker: Worker | None = None
        if background and isinstance(self.backend, LocalBackend):  # a server runs its own jobs
            from engram.features.jobs.table import Worker

            self._worker = Worker(self.backend.runtime, self.caller, all_agents=False, clock=clock)
            self._worker.start()

    def acting_as(self, caller: Caller) -> Self:
        """The same open store for another caller, such as `replace(memory.caller, trust=Origin.AGENT)`."""
        other = copy.copy(self)
        other.caller, other.agent_id, other._owns_backend = caller, checked_agent(caller.agent), False
        return other

    def close(self) -> None:
        if self._owns_backend:
            if self._worker:
                self._worker.stop()
            self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def folder(self) -> Path | None:
        """Where the checkout is looked for. None if the current folder was deleted."""
        return self._folder

    @cached_property
    def caller(self) -> Caller:
        """Who asks, in which project and time zone."""
        if self._project is DETECT:
            # Of a current folder that was deleted, the shell still has the name.
            project = detect_project(self._folder or Path(os.environ.get("PWD", "")), self.settings.user.projects)
            project = project or (None if self._folder else UNPLACED)
        else:
            project = ProjectRef(self._project) if self._project else None
        timezone = self.settings.user.timezone or local_zone_name()
        worktree = worktree_of(self._folder) if self._folder else None
        return Caller(agent=self.agent_id, project=project, worktree=worktree, timezone=timezone, trust=Origin.USER)

    def _why_not_kept(self) -> str:
        """A server's own pause and folder say nothing about its clients."""
        return switch.why_not_kept(self._folder, self.settings.hooks.never_log) if self.caller.holds_store else ""

    def _keepable(self, entries: list[Entry]) -> list[Entry]:
        """The hooks act for their senders, and have judged each event where and when it happened."""
        is_from_hooks = not self._owns_backend and all(each.event for each in entries)
        if is_from_hooks or not (why := self._why_not_kept()):
            return entries
        logging.getLogger("engram").warning("The text was not logged: %s.", why)
        return [replace(each, text="[not logged]") for each in entries]

    def _run(self, operation: Callable[Concatenate[Context, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        now = self._clock() if self._clock else None
        if self._clock and (not isinstance(now, datetime) or now.tzinfo is None):
            raise InvalidInput(f"The clock returned {now!r}. It must return a datetime with a time zone.")
        arguments = dict(zip(operation.__code__.co_varnames[1:], args, strict=False), **kwargs)
        result: T = self.backend.run(operation, self.caller, now, arguments)
        return result


def store_location(given: str | os.PathLike[str] | None, settings: Settings) -> str:
    return str(given or os.environ.get("ENGRAM_STORE") or settings.store.location or default_store())


def open_backend(store: str, settings: Settings, token: str | None, agent: str) -> Backend:
    if not credentials.is_server(store):
        return open_local(store, settings)
    from engram.remote.http import HttpBackend

    return HttpBackend(store, token, agent, settings.client)


def listed(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else checked_list(given, "entries in a list")


def absolute(folder: str | os.PathLike[str]) -> Path | None:
    try:
        return Path(folder).absolute()
    except FileNotFoundError:  # the current folder was deleted
        return None
