"""Takes a forgotten memory's words out of the knowledge tree."""

from engram.domain.records import Memory
from engram.store import branches, memories
from engram.store.branches import Forest, Node
from engram.store.database import Connection, marks
from engram.store.view import Where
from engram.text.words import content_terms, index_terms, tokens

UNNAMED = "Unnamed"


def prune(db: Connection, gone: Memory) -> None:
    """Call once the memory's row is deleted."""
    nodes = branches.select(db, Where("namespace = ?", (gone.namespace,)))
    forest, terms = Forest(nodes), _terms(gone)
    place = branches.places(db, [gone.id]).get(gone.id)
    db.run("DELETE FROM placements WHERE memory = ?", [gone.id])
    homes = forest.above(place.branch) if place else []
    branches.set_centres(db, dict.fromkeys(each.id for each in homes))
    for node in nodes:
        is_own = node.by_hand and not node.retired and _is_used(db, forest, node)
        if not is_own and (shared := content_terms(node.name) & terms) and not _still_said(db, forest, node, shared):
            node.name, node.named_at, node.by_hand, node.changed = f"{UNNAMED} {node.id[:4]}", 0, 0, 1
            branches.save(db, [node])
    branches.invalidate(db, [each.id for each in homes])


def _is_used(db: Connection, forest: Forest, node: Node) -> bool:
    """Whether another memory was put there by hand."""
    ids = [each.id for each in forest.below(node)]
    return bool(db.rows(f"SELECT 1 FROM placements WHERE by_hand > 0 AND branch IN {marks(ids)} LIMIT 1", ids))


def _still_said(db: Connection, forest: Forest, node: Node, terms: set[str]) -> bool:
    """Whether the branch's other memories account for these words of its name."""
    for each in forest.below(node):
        for memory in memories.select(db, branches.hanging_in([each.id]).also("m.origin <> 'untrusted'")):
            if not (terms := terms - _terms(memory)):
                return True
    return False


def _terms(memory: Memory) -> set[str]:
    return index_terms(tokens(f"{memory.context or ''}\n{memory.title}\n{memory.text}"))
