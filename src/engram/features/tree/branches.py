"""The operation `tree`. Each scope has a tree of its own; a reader sees those in view laid over one another."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from engram.core.checks import checked_count
from engram.core.errors import Ambiguous, InvalidInput, NotFound
from engram.core.records import Memory, fields_of
from engram.core.requests import Filters
from engram.db import memories
from engram.db.database import marks
from engram.features.tree import rows
from engram.features.tree.changes import names_in
from engram.features.tree.rows import TOP, Forest, Node
from engram.runtime import Context, operation
from engram.search.filters import selection_of
from engram.search.notes import Reading, with_notes

_PAGE = 30


@dataclass(frozen=True, kw_only=True)
class Branch:
    path: str
    """The names from the top, as in "Testing/Fixtures". Empty for the top itself."""
    name: str
    summary: str
    size: int
    """How many memories it holds, with those of the branches below."""
    homes: tuple[str, ...]
    """Whose memories they are: "project", "global" or a shared namespace."""


@dataclass(frozen=True, kw_only=True)
class Tree(Branch):
    """One branch, opened."""

    branches: list[Branch] = field(default_factory=list)
    """Those below it, as deep as was asked for: the largest first, each followed by its own."""
    memories: list[Memory] = field(default_factory=list)
    """One page of those that are in no branch below, newest first. At the top, the unsorted are among them."""
    pages: int = 1


@operation(reads=True)
def tree(ctx: Context, path: str = "", *, depth: int = 1, status: str | None = None, page: int = 1) -> Tree:
    """A branch by its path or name, by default the top: the branches below it, and a page of its own memories."""
    selection = selection_of(ctx, Filters(status=status))
    with ctx.read() as (db, view):
        where = selection.where(view) if status else view.without_shadowed(selection.where(view))
        forest = rows.visible(db, view)
        joined = "memories m LEFT JOIN placements p ON p.memory = m.id"
        counting = f"SELECT p.branch, count(*) FROM {joined} WHERE {where.sql} GROUP BY 1"
        sizes: dict[str, int] = dict(db.rows(counting, where.parameters))
        overlay = _Overlay(forest, sizes, view.agent)
        nodes = overlay.find(names := names_in(path))
        below = list(overlay.descend(nodes, checked_count(depth, "depth")))
        opened = fields_of(overlay.branch(nodes))
        if names:
            own = rows.hanging_in([node.id for node in nodes])
            where = own.also(f"(CASE WHEN {where.sql} THEN 1 ELSE 0 END) = 1", *where.parameters)
        else:
            opened.update(size=sum(sizes.values()), summary="")
            named = [node.id for node in forest.nodes.values() if node.parent]
            inside = f"SELECT 1 FROM placements p WHERE p.memory = m.id AND p.branch IN {marks(named)}"
            where = where.also(f"NOT EXISTS ({inside})", *named)
        pages = max(1, math.ceil(memories.count(db, where) / _PAGE))
        if checked_count(page, "page", least=1) > pages:
            raise InvalidInput(f"There is no page {page}. The last is {pages}.")
        found = memories.select(db, where, "m.observed_at DESC, m.seq DESC", page * _PAGE)[(page - 1) * _PAGE :]
        return Tree(**opened, branches=below, memories=with_notes(Reading(ctx, db, view), found), pages=pages)


@dataclass(frozen=True)
class _Overlay:
    forest: Forest
    sizes: dict[str, int]
    agent: str

    def find(self, names: list[str]) -> list[Node]:
        """By its path, or by the end of its path if only one branch has that."""
        if not names:
            return self.forest.children(TOP)
        wanted, found = [name.casefold() for name in names], dict[str, list[Node]]()
        for node in self.forest.nodes.values():
            if [name.casefold() for name in self.forest.names(node.id)][-len(wanted) :] == wanted:
                found.setdefault("/".join(self.forest.names(node.id)).casefold(), []).append(node)
        if not found:
            raise NotFound(f"There is no branch {'/'.join(names)!r}. `engram tree` shows them.")
        if len(found) > 1 and "/".join(wanted) not in found:
            paths = tuple("/".join(self.forest.names(nodes[0].id)) for nodes in found.values())
            raise Ambiguous(f"Several branches have that name. Give one's path: {'; '.join(paths)}.", paths)
        return found.get("/".join(wanted)) or next(iter(found.values()))

    def branch(self, nodes: list[Node]) -> Branch:
        names = self.forest.names(nodes[0].id) if nodes else []
        return Branch(
            path="/".join(names),
            name="".join(names[-1:]),
            summary="; ".join(filter(None, map(self.forest.summary, nodes))),
            size=self._size(nodes),
            homes=tuple(sorted({self._home(node) for node in nodes})),
        )

    def descend(self, nodes: list[Node], depth: int) -> Iterator[Branch]:
        by_name: dict[str, list[Node]] = {}
        for node in nodes if depth else ():
            for child in self.forest.children(node.id):
                by_name.setdefault(child.name.casefold(), []).append(child)
        for same in sorted(filter(self._size, by_name.values()), key=self._size, reverse=True):
            yield self.branch(same)
            yield from self.descend(same, depth - 1)

    def _size(self, nodes: list[Node]) -> int:
        return sum(self.sizes.get(each.id, 0) for node in nodes for each in self.forest.below(node))

    def _home(self, node: Node) -> str:
        return node.namespace if node.namespace != self.agent else "project" if node.project else "global"
