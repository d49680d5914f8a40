"""What a background job is. The table of them is in jobs/table.py."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import Enum, auto

from engram.domain.caller import ProjectRef
from engram.domain.curation import Work
from engram.runtime import Context

HOURLY = timedelta(hours=1)
# Short of a day, so that a job which is offered a turn at the same hour each day never misses one.
DAILY = timedelta(hours=20)
WEEKLY = timedelta(days=6) + DAILY


class Reach(Enum):
    AGENTS = auto()
    """It runs once for each agent's namespace."""
    NAMESPACES = auto()
    """It runs for the shared namespaces too. There `ctx.caller.agent` is the shared namespace's name."""
    STORE = auto()
    """It runs once for the whole store, and never for a token."""


@dataclass(frozen=True)
class Job:
    name: str
    run: Callable[[Context], Work]
    """Does a bounded piece of work for the namespace `ctx.caller.agent`, over all its projects.

    The context names no project. While it returns `more`, it is called again. If it raises, it is tried later.
    """
    every: timedelta | None = None
    """It is due at first, and then this long after it last finished,"""
    is_due: Callable[[Context], bool] | None = None
    """or whenever this says so. That is asked every minute or so, and must be cheap."""
    by_hand: bool = False
    """Whether `curate()` runs it even when it is not due."""
    reach: Reach = Reach.AGENTS
    goes_by_age: bool = False
    """Whether it puts things away for being old. Such a job is slow to believe a leap of the clock."""


def in_project(ctx: Context, project: str) -> Context:
    """The same context inside the project with this id. '' is the global scope."""
    return replace(ctx, caller=replace(ctx.caller, project=ProjectRef(project) if project else None))
