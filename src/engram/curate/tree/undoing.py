"""Taking back a change to the tree."""

from engram.domain.errors import InvalidInput
from engram.store import branches
from engram.store.branches import TOP, Forest, Place
from engram.store.database import Connection, marks
from engram.store.journal import Effects
from engram.store.view import Where, next_revision


def restore(db: Connection, entry: str, namespace: str, effects: Effects) -> None:
    """Memories that have come into a removed branch since move up. What is restored is not reshaped again soon."""
    if not effects.placed and not effects.grafted:
        return
    revision = next_revision(db, namespace)
    nodes = {node.id: node for node in branches.select(db, Where("namespace = ?", (namespace,)))}
    now, was = branches.places(db, list(effects.placed)), Forest(nodes.values())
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
    branches.place(db, namespace, back)
    touched = {*effects.grafted, *(place.branch for id_ in back for place in (back[id_], now[id_]))} & nodes.keys()
    for id_ in list(touched):
        if nodes[id_].retired:
            home = next(node.id for node in _upwards(nodes, id_) if not node.retired)
            db.run("UPDATE placements SET branch = ? WHERE branch = ?", [home, id_])
            touched.add(home)
    for id_ in touched if effects.grafted else ():
        ((size,),) = db.rows("SELECT count(*) FROM placements WHERE branch = ?", [id_])
        nodes[id_].held_at = size
        nodes[id_].by_hand |= effects.grafted.get(id_, (None, TOP))[1] is None
    branches.save(db, nodes.values())
    branches.invalidate(db, touched)
    if not effects.grafted:
        db.run(f"UPDATE memories SET revision = ? WHERE id IN {marks(back)}", [revision, *back])


def _upwards(nodes: dict[str, branches.Node], branch: str) -> list[branches.Node]:
    return [nodes[branch], *_upwards(nodes, nodes[branch].parent)] if branch in nodes else []
