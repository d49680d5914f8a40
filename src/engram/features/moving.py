"""Where memories are filed, and moving many at once to another project or branch."""

from collections import defaultdict

from engram.core import limits
from engram.core.checks import checked_list
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.kinds import Layer, Origin, Status
from engram.core.memory_marks import is_habit
from engram.core.records import Memory
from engram.db import memories
from engram.db.database import Connection
from engram.db.view import GLOBAL
from engram.features.projects.mend import project_of, rehome
from engram.features.projects.projects import place
from engram.features.tree import rows
from engram.features.tree.changes import checked_path, file_under
from engram.features.update import changeable
from engram.memories.apply import adopt
from engram.runtime import Context, operation
from engram.search.lookup import named

_MOST_PATHS = 300


@operation(reads=True)
def branch_of(ctx: Context, name: str) -> str:
    """The path of the memory's branch. It is empty if it has none yet, or is an earlier version."""
    with ctx.read() as (db, view):
        memory = named(db, view, name)
        found = memory.status is not Status.SUPERSEDED and rows.places(db, [memory.id]).get(memory.id)
        return "/".join(each.name for each in rows.lineage(db, found.branch)[1:]) if found else ""


@operation(reads=True)
def branch_paths(ctx: Context) -> list[str]:
    """Those of the largest branches in view, in alphabetical order."""
    with ctx.read() as (db, view):
        forest = rows.visible(db, view)
    largest = sorted((each for each in forest.nodes.values() if each.parent), key=lambda each: -each.total)
    return sorted({"/".join(forest.names(each.id)) for each in largest[:_MOST_PATHS]}, key=str.casefold)


@operation()
def move_many(ctx: Context, ids: list[str], project: str | None = None, branch: str | None = None) -> list[str]:
    """Move all or none: to the project with this id, or with "" to the global scope, and under this path of its tree.

    Returns the journal's entries, the latest first.
    """
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can move many memories at once. Update them one at a time.")
    names, entries = None if branch is None else checked_path(branch), []
    if project and place(ctx, project).ref != ctx.caller.project:
        ctx.caller.require_store("Moving memories between projects")
    with ctx.write() as (db, view):
        found = (changeable(ctx, db, view, each) for each in checked_list(ids, "memories", limits.LIST_ITEMS))
        going = list({each.id: each for each in found}.values())
        if project and any(each.layer is Layer.INVARIANT for each in going):
            raise InvalidInput("Nothing was moved: an invariant holds in every project. Give it the layer long first.")
        for (_, old), some in _by_home(db, going).items():
            if project is not None and old != project:
                # No request in the new project supports a habit, so it would fade there.
                kept = [adopt(db, each) if is_habit(each) and project != GLOBAL else each for each in some]
                entries += rehome(ctx, db, kept, old, project)
        for (_, home), some in _by_home(db, [memories.reread(db, each) for each in going]).items():
            if names is not None and (entry := file_under(ctx, db, some, home, names)):
                entries.append(entry)
        return ctx.conclude(db, entries[::-1])


def _by_home(db: Connection, found: list[Memory]) -> dict[tuple[str, str], list[Memory]]:
    homes = defaultdict(list)
    for each in found:
        homes[each.namespace, project_of(db, each)].append(each)
    return homes
