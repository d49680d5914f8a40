"""Putting a memory in a branch by hand."""

from engram.domain import limits
from engram.domain.errors import InvalidInput, NotAllowed
from engram.domain.kinds import Origin
from engram.domain.records import Memory
from engram.runtime import Context
from engram.store import branches, journal
from engram.store.branches import TOP, Forest, Node, Place
from engram.store.database import Connection
from engram.store.journal import Effects
from engram.store.view import next_revision
from engram.text.secrets import redact
from engram.text.shape import one_line, printable

BY_AGENT, BY_USER = 1, 2


def names_in(path: object) -> list[str]:
    if not isinstance(path, str):
        raise InvalidInput(f"A branch is a string, not {type(path).__name__}. Give a path such as 'Testing/Fixtures'.")
    return [name for part in path.split("/") if (name := one_line(printable(part)).strip())]


def checked_path(path: object) -> list[str]:
    names = names_in(path)
    if len(names) > limits.BRANCH_LEVELS or any(len(name) > limits.BRANCH_NAME_CHARS for name in names):
        raise InvalidInput(
            f"That branch is too long."
            f" Give at most {limits.BRANCH_LEVELS} names of {limits.BRANCH_NAME_CHARS} characters."
        )
    if any(redact(text)[1] for text in (*names, "/".join(names))):
        raise InvalidInput("That branch's name looks like a secret. Choose another.")
    return names


def grow(forest: Forest, root: Node, names: list[str]) -> Node:
    """The branch at this path, made if need be. Whatever someone has named or chosen keeps its name."""
    node = root
    for name in names:
        same = (each for each in forest.children(node.id) if each.name.casefold() == name.casefold())
        node = next(same, None) or forest.add(branches.new_node(root.namespace, root.project, node.id, name))
        node.by_hand = 1
    node.changed = 1
    return node


def file_under(ctx: Context, db: Connection, memory: Memory, project: str, names: list[str]) -> bool:
    """With no names, it is handed back to the sorting. Returns whether anything changed."""
    revision = next_revision(db, memory.namespace)
    forest = Forest(branches.of_scope(db, memory.namespace, project))
    root = next(iter(forest.children(TOP)), None) or forest.add(branches.new_node(memory.namespace, project))
    before = branches.places(db, [memory.id]).get(memory.id, Place(TOP))
    hand = BY_USER if ctx.caller.trust is Origin.USER else BY_AGENT
    after = Place(grow(forest, root, names).id, hand) if names else Place(TOP)
    if before.branch == after.branch and before.by_hand >= after.by_hand:
        return False
    if before.by_hand > hand:
        raise NotAllowed(f"The user chose the branch of {memory.key}. They can move it with `engram update --branch`.")
    branches.save(db, forest.above(after.branch) or [root])
    branches.place(db, memory.namespace, {memory.id: after})
    branches.invalidate(db, [before.branch])
    db.run("UPDATE memories SET revision = ? WHERE id = ?", [revision, memory.id])
    effects = Effects(placed={memory.id: (before, after)})
    reason = "asked to put it in a branch" if names else "asked to have it sorted anew"
    journal.add(db, [memory], effects, at=ctx.now, actor=ctx.caller.agent, action="moved", reason=reason)
    return True
