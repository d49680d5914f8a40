"""A caller's handle on an open store: what `Engram` stands on, and what features use for work on the caller's side.

An operation runs where the store is. Reading the user's files or checkout happens here, between operations.
"""

import copy
import inspect
import os
from collections.abc import Callable
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from engram.core import switch
from engram.core.caller import Caller, ProjectRef, checked_agent
from engram.core.checkouts import UNPLACED, detect_project, worktree_of
from engram.core.errors import InvalidInput
from engram.core.kinds import Origin
from engram.core.requests import Names, listed
from engram.core.settings import Settings
from engram.core.times import Clock, local_zone_name
from engram.runtime import Backend, Context

P = ParamSpec("P")
T = TypeVar("T")
Progress = Callable[[int, int], None]
DETECT: Any = object()
"""The default for `project`: the git repository of the current folder."""
_signature = cache(inspect.signature)


class Handle:
    agent_id: str
    store: str
    settings: Settings
    folder: Path | None = None
    """Where the checkout is looked for. None if the current folder was deleted."""
    backend: Backend
    owns_backend = True
    _project: str | None
    _clock: Clock | None

    @cached_property
    def caller(self) -> Caller:
        """Who asks, in which project and time zone."""
        if self.detects_project:
            # Of a current folder that was deleted, the shell still has the name.
            project = detect_project(self.folder or Path(os.environ.get("PWD", "")), self.settings.user.projects)
            project = project or (None if self.folder else UNPLACED)
        else:
            project = ProjectRef(self._project) if self._project else None
        timezone = self.settings.user.timezone or local_zone_name()
        worktree = worktree_of(self.folder) if self.folder else None
        return Caller(agent=self.agent_id, project=project, worktree=worktree, timezone=timezone, trust=Origin.USER)

    @property
    def detects_project(self) -> bool:
        return self._project is DETECT

    def why_not_kept(self) -> str:
        """A server's own pause and folder say nothing about its clients."""
        return switch.why_not_kept(self.folder, self.settings.hooks.never_log) if self.caller.holds_store else ""

    def acting_as(self, caller: Caller) -> Self:
        """The same open store for another caller, such as `replace(memory.caller, trust=Origin.AGENT)`."""
        other = copy.copy(self)
        other.caller, other.agent_id, other.owns_backend = caller, checked_agent(caller.agent), False
        return other

    def run(self, operation: Callable[Concatenate[Context, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs an operation for this caller: here, in the resident process or on a server."""
        now = self._clock() if self._clock else None
        if self._clock and (not isinstance(now, datetime) or now.tzinfo is None):
            raise InvalidInput(f"The clock returned {now!r}. It must return a datetime with a time zone.")
        _, *given = _signature(operation).bind(None, *args, **kwargs).arguments.items()
        hints = operation.__annotations__
        arguments = {name: listed(value) if hints[name] in (Names, "Names") else value for name, value in given}
        result: T = self.backend.run(operation, self.caller, now, arguments)
        return result


def absolute(folder: str | os.PathLike[str]) -> Path | None:
    try:
        return Path(folder).absolute()
    except FileNotFoundError:  # the current folder was deleted
        return None
