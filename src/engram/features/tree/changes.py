"""Changes to the tree from outside its job: filing a memory by hand, erasing a memory's words, and undoing."""

from engram.core import limits
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.kinds import Origin
from engram.core.records import Memory
from engram.db import journal, memories
from engram.db.database import Connection, marks
from engram.db.journal import Effects
from engram.db.view import Where, next_revision
from engram.features.tree import rows
from engram.features.tree.rows import TOP, Forest, Node, Place
from engram.language.secrets import redact
from engram.language.shape import one_line, printable
from engram.language.words import content_terms, index_terms, tokens
from engram.memories.erasure import when_erased
from engram.runtime import Context

BY_AGENT, BY_USER = 1, 2
UNNAMED = "Unnamed"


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
        node = next(same, None) or forest.add(rows.new_node(root.namespace, root.project, node.id, name))
        node.by_hand = 1
    node.changed = 1
    return node


def file_under(ctx: Context, db: Connection, filed: list[Memory], project: str, names: list[str]) -> str | None:
    """Memories of one namespace and scope. With no names, they are handed back to the sorting.

    Returns the journal's entry, if anything changed.
    """
    namespace = filed[0].namespace
    revision = next_revision(db, namespace)
    forest = Forest(rows.of_scope(db, namespace, project))
    root = next(iter(forest.children(TOP)), None) or forest.add(rows.new_node(namespace, project))
    were = {each.id: Place(TOP) for each in filed} | rows.places(db, [each.id for each in filed])
    hand = BY_USER if ctx.caller.trust is Origin.USER else BY_AGENT
    after = Place(grow(forest, root, names).id, hand) if names else Place(TOP)
    moved = [it for it in filed if were[it.id].branch != after.branch or were[it.id].by_hand < after.by_hand]
    if not moved:
        return None
    if fixed := next((each for each in moved if were[each.id].by_hand > hand), None):
        raise NotAllowed(f"The user chose the branch of {fixed.key}. They can move it with `engram update --branch`.")
    rows.save(db, forest.above(after.branch) or [root])
    rows.place(db, namespace, {each.id: after for each in moved})
    rows.invalidate(db, {were[each.id].branch for each in moved})
    db.run_many("UPDATE memories SET revision = ? WHERE id = ?", [(revision, each.id) for each in moved])
    effects = Effects(placed={each.id: (were[each.id], after) for each in moved})
    them = "them" if moved[1:] else "it"
    reason = f"{ctx.caller.who} " + (f"put {them} in a branch" if names else f"had {them} sorted anew")
    return journal.add(db, moved, effects, at=ctx.now, actor=ctx.caller.agent, action="moved", reason=reason)


@when_erased
def _prune_all(ctx: Context, db: Connection, erased: list[Memory]) -> None:
    for memory in erased:
        _prune(db, memory)


def _prune(db: Connection, gone: Memory) -> None:
    """No name, summary or centre of a branch may keep what only this memory gave it."""
    nodes = rows.select(db, Where("namespace = ?", (gone.namespace,)))
    forest, terms = Forest(nodes), _terms(gone)
    place = rows.places(db, [gone.id]).get(gone.id)
    db.run("DELETE FROM placements WHERE memory = ?", [gone.id])
    homes = forest.above(place.branch) if place else []
    rows.set_centres(db, dict.fromkeys(each.id for each in homes))
    for node in nodes:
        is_own = node.by_hand and not node.retired and _is_used(db, forest, node)
        if not is_own and (shared := content_terms(node.name) & terms) and not _still_said(db, forest, node, shared):
            node.name, node.by_hand, node.changed = f"{UNNAMED} {node.id[:4]}", 0, 1
            rows.save(db, [node])
    rows.invalidate(db, [each.id for each in homes])


def _is_used(db: Connection, forest: Forest, node: Node) -> bool:
    """Whether another memory was put there by hand."""
    ids = [each.id for each in forest.below(node)]
    return bool(db.rows(f"SELECT 1 FROM placements WHERE by_hand > 0 AND branch IN {marks(ids)} LIMIT 1", ids))


def _still_said(db: Connection, forest: Forest, node: Node, terms: set[str]) -> bool:
    """Whether the branch's other memories account for these words of its name."""
    for each in forest.below(node):
        for memory in memories.select(db, rows.hanging_in([each.id]).also("m.origin <> 'untrusted'")):
            if not (terms := terms - _terms(memory)):
                return True
    return False


def _terms(memory: Memory) -> set[str]:
    return index_terms(tokens(f"{memory.context or ''}\n{memory.title}\n{memory.text}"))


def restore(db: Connection, entry: str, namespace: str, effects: Effects) -> None:
    """Memories that have come into a removed branch since move up. What is restored is not reshaped again soon."""
    if not effects.placed and not effects.grafted:
        return
    revision = next_revision(db, namespace)
    nodes = {node.id: node for node in rows.select(db, Where("namespace = ?", (namespace,)))}
    now, was = rows.places(db, list(effects.placed)), Forest(nodes.values())
    moves = {id_: (Place(*before), Place(*after)) for id_, (before, after) in effects.placed.items() if id_ in now}
    back = {id_: before for id_, (before, after) in moves.items() if now[id_] == after}
    is_overtaken = any(
        (None if nodes[id_].retired else nodes[id_].parent) != after for id_, (_, after) in effects.grafted.items()
    )
    for id_, (parent, _) in effects.grafted.items():
        nodes[id_].retired, nodes[id_].parent = int(parent is None), parent or nodes[id_].parent
    orphans = any(node.parent and not node.retired and nodes[node.parent].retired for node in nodes.values())
    if is_overtaken or orphans or (moves and not back):
        raise InvalidInput(f"Cannot undo {entry}: the tree has changed since. Undo the later entries first.")
    for id_, before in back.items():
        if before.branch == TOP and not moves[id_][1].by_hand:  # or the next sorting would do the same again
            back[id_] = Place(was.above(now[id_].branch)[0].id)
        elif before.by_hand:  # its branch may have been cleared away since it left
            for node in _upwards(nodes, before.branch):
                node.retired = 0
    rows.place(db, namespace, back)
    touched = {*effects.grafted, *(place.branch for id_ in back for place in (back[id_], now[id_]))} & nodes.keys()
    for id_ in list(touched):
        if nodes[id_].retired:
            home = next(node.id for node in _upwards(nodes, id_) if not node.retired)
            db.run("UPDATE placements SET branch = ? WHERE branch = ?", [home, id_])
            touched.add(home)
    for id_ in touched if effects.grafted else ():
        size = db.value("SELECT count(*) FROM placements WHERE branch = ?", [id_])
        nodes[id_].held_at = size
        nodes[id_].by_hand |= effects.grafted.get(id_, (None, TOP))[1] is None
    rows.save(db, nodes.values())
    rows.invalidate(db, touched)
    if not effects.grafted:
        db.run(f"UPDATE memories SET revision = ? WHERE id IN {marks(back)}", [revision, *back])


def _upwards(nodes: dict[str, rows.Node], branch: str) -> list[rows.Node]:
    return [nodes[branch], *_upwards(nodes, nodes[branch].parent)] if branch in nodes else []
