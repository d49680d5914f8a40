"""The rows of the knowledge tree: branches, and where each memory hangs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

from engram.db.database import Connection, chunks, marks, new_id
from engram.db.holdings import Holding, Kept, Words, declare
from engram.db.view import View, Where

TOP = ""
"""The parent of a root. Each scope of each namespace has one root, which has no name."""
EDITION = 1
"""Raise it to have every tree sorted anew, but for what was placed by hand."""


@dataclass
class Node:
    namespace: str
    project: str
    id: str
    parent: str
    name: str = ""
    summary: str = ""
    size: int = 0
    """Its own trusted memories at the last sorting, without those of the branches below."""
    total: int = 0
    """The same with them."""
    named_at: int = 0
    """For a root: the `EDITION` of the sorting that shaped its tree."""
    held_at: int = 0
    """Its size when reshaping it was undone. It is left alone until that has doubled."""
    by_hand: int = 0
    retired: int = 0
    """Kept only so that its removal can be undone."""
    changed: int = 1
    """Its summary and centre are due."""
    revision: int = 0
    """For a root: how far into the namespace's changes the sorting has got."""
    space: str = ""
    """For a root: the model that the centres come from. Empty: words."""


class Place(NamedTuple):
    branch: str
    by_hand: int = 0


_COLUMNS = [each.name for each in fields(Node)]


class Forest:
    """Branches that are not retired, with the ways up and down."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes: dict[str, Node] = {}
        self._children: dict[str, list[Node]] = {}
        for node in nodes:
            if not node.retired:
                self.add(node)

    def add(self, node: Node) -> Node:
        self.nodes[node.id] = node
        self._children.setdefault(node.parent, []).append(node)
        return node

    def remove(self, node: Node) -> None:
        del self.nodes[node.id]
        self._children[node.parent].remove(node)

    def children(self, parent: str) -> list[Node]:
        return list(self._children.get(parent, ()))

    def below(self, node: Node) -> Iterator[Node]:
        """The branch and all under it, parents first."""
        yield node
        for child in self.children(node.id):
            yield from self.below(child)

    def above(self, branch: str) -> list[Node]:
        """From the root down to the branch."""
        return [*self.above(node.parent), node] if (node := self.nodes.get(branch)) else []

    def names(self, branch: str) -> list[str]:
        return [each.name for each in self.above(branch)[1:]]

    def total(self, node: Node) -> int:
        return sum(each.size for each in self.below(node))

    def summary(self, node: Node) -> str:
        """A branch with branches is summed up by their names."""
        children = sorted(self.children(node.id), key=lambda each: each.total, reverse=True)
        return "; ".join(each.name for each in children) or node.summary


def new_node(namespace: str, project: str, parent: str = TOP, name: str = "") -> Node:
    return Node(namespace, project, new_id(), parent, name)


def select(db: Connection, where: Where) -> list[Node]:
    sql = f"SELECT {', '.join(_COLUMNS)} FROM branches m WHERE {where.sql} ORDER BY name, id"
    return [Node(*row) for row in db.rows(sql, where.parameters)]


def of_scope(db: Connection, namespace: str, project: str) -> list[Node]:
    return select(db, Where("namespace = ? AND project = ? AND retired = 0", (namespace, project)))


def visible(db: Connection, view: View) -> Forest:
    """For readers, who need none of the sorting's own columns."""
    where = view.memories().also("retired = 0")
    sql = f"SELECT namespace, project, id, parent, name, summary, size, total FROM branches m WHERE {where.sql}"
    return Forest(sorted(starmap(Node, db.rows(sql, where.parameters)), key=attrgetter("name", "id")))


def roots(db: Connection, view: View) -> list[Node]:
    return select(db, view.memories().also("parent = ?", TOP))


def under(db: Connection, parents: Collection[str]) -> list[Node]:
    return select(db, Where(f"parent IN {marks(parents)} AND retired = 0", tuple(parents))) if parents else []


def lineage(db: Connection, branch: str) -> list[Node]:
    """From the root down to the branch."""
    found = select(db, Where("id = ?", (branch,))) if branch else []
    return [*lineage(db, found[0].parent), *found] if found else []


def save(db: Connection, nodes: Iterable[Node]) -> None:
    updates = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS if name != "id")
    sql = f"INSERT INTO branches ({', '.join(_COLUMNS)}) VALUES {marks(_COLUMNS)} ON CONFLICT (id) DO UPDATE SET"
    db.run_many(f"{sql} {updates}", map(astuple, nodes))


def centres(db: Connection, namespace: str, project: str) -> dict[str, bytes]:
    sql = "SELECT id, centre FROM branches WHERE namespace = ? AND project = ? AND retired = 0 AND centre IS NOT NULL"
    return dict(db.rows(sql, [namespace, project]))


def set_centres(db: Connection, found: Mapping[str, bytes | None]) -> None:
    db.run_many("UPDATE branches SET centre = ? WHERE id = ?", [(centre, id_) for id_, centre in found.items()])


def invalidate(db: Connection, ids: Collection[str]) -> None:
    """A summary may only draw on memories that hang in its branch, or forgetting would miss it."""
    db.run_many("UPDATE branches SET summary = '', changed = 1 WHERE id = ?", [(each,) for each in ids])


def places(db: Connection, memory_ids: Sequence[str]) -> dict[str, Place]:
    sql = "SELECT memory, branch, by_hand FROM placements WHERE memory IN "
    return {row[0]: Place(*row[1:]) for some in chunks(memory_ids) for row in db.rows(sql + marks(some), some)}


def hanging_in(ids: Collection[str]) -> Where:
    return Where(f"m.id IN (SELECT memory FROM placements WHERE branch IN {marks(ids)})", tuple(ids))


def place(db: Connection, namespace: str, moved: Mapping[str, Place]) -> None:
    """Passes over memories that have been erased."""
    db.run_many(
        "INSERT INTO placements (namespace, memory, branch, by_hand) SELECT ?, id, ?, ? FROM memories WHERE id = ?"
        " ON CONFLICT (memory) DO UPDATE SET branch = excluded.branch, by_hand = excluded.by_hand",
        [(namespace, *where, memory) for memory, where in moved.items()],
    )


def absorb(db: Connection, old: str, new: str, name: str) -> None:
    """The tree of a project that is merged into another becomes a branch of that one's."""
    for root in select(db, Where("project = ? AND parent = ?", (old, TOP))):
        for target in Forest(of_scope(db, root.namespace, new)).children(TOP):
            root.parent, root.name, root.by_hand, target.space = target.id, name.replace("/", " "), 1, "?"
            target.revision = 0
            save(db, [root, target])
    db.run("UPDATE branches SET project = ?, revision = 0, changed = 1 WHERE project IN (?, ?)", [new, old, new])


declare(
    Holding(
        "branches",
        Kept.EXPORTED,
        Words("branches of the tree", "id", ("name", "summary")),
        on_merge=absorb,
        sizes=("named_at", "held_at"),
        mend="DELETE FROM branches WHERE parent <> '' AND parent NOT IN (SELECT id FROM branches)",
    ),
    Holding("placements", Kept.EXPORTED, goes_with={"memory": "memories", "branch": "branches"}),
)
