"""The operation `tree`. Each scope has a tree of its own; a reader sees those in view laid over one another."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from engram.core.checks import checked_count
from engram.core.errors import Ambiguous, InvalidInput, NotFound
from engram.core.records import Memory, fields_of
from engram.core.requests import Filters
from engram.db import memories
from engram.db.database import Connection, marks
from engram.db.view import View, Where
from engram.features.tree import rows
from engram.features.tree.changes import names_in
from engram.features.tree.rows import TOP, Forest, Node
from engram.runtime import Context, operation
from engram.search.filters import selection_of
from engram.search.notes import Reading, with_notes

_PAGE = 30
_MANY = 2000
_NOWHERE = "-"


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
        shadowed = "1 = 0" if status else memories.is_shadowed(db, view)
        where, forest = selection.where(view).also(f"NOT {shadowed}"), rows.visible(db, view)
        sizes = _sizes(db, where) if status else _current_sizes(db, view, forest, where, shadowed)
        overlay = _Overlay(forest, sizes, view.agent)
        nodes = overlay.find(names := names_in(path))
        below = list(overlay.descend(nodes, checked_count(depth, "depth")))
        opened = fields_of(overlay.branch(nodes))
        opened |= {} if names else {"size": sizes.total(), "summary": ""}
        own = [_hanging([node.id for node in nodes], sizes, where)]
        own += [] if names else [_unsorted(forest, sizes, where)]
        pages = max(1, math.ceil(sum(size for _, size in own) / _PAGE))
        if checked_count(page, "page", least=1) > pages:
            raise InvalidInput(f"There is no page {page}. The last is {pages}.")
        found: dict[int, Memory] = {}
        for which in (which for which, size in own if size):
            found |= memories.numbered(db, which, "m.observed_at DESC, m.seq DESC", page * _PAGE)
        newest = sorted(found, key=lambda seq: (found[seq].observed_at, seq), reverse=True)
        shown = [found[seq] for seq in newest[(page - 1) * _PAGE : page * _PAGE]]
        return Tree(**opened, branches=below, memories=with_notes(Reading(ctx, db, view), shown), pages=pages)


def _sizes(db: Connection, where: Where) -> Counter[str]:
    """By branch. It looks each memory up, so it is for a few."""
    joined = "memories m LEFT JOIN placements p ON p.memory = m.id"
    sql = f"SELECT coalesce(p.branch, '{_NOWHERE}'), count(*) FROM {joined} WHERE {where.sql} GROUP BY 1"
    return Counter(dict(db.rows(sql, where.parameters)))


def _current_sizes(db: Connection, view: View, forest: Forest, where: Where, shadowed: str) -> Counter[str]:
    """The same from indexes alone: all that hangs in each branch, less the few that are not current."""
    hanging = db.rows("SELECT branch, count(*) FROM placements GROUP BY 1")
    sizes = Counter({branch: size for branch, size in hanging if branch in forest.nodes})
    sizes[_NOWHERE] = memories.count(db, view.memories()) - sizes.total()
    unusual = view.memories().also(f"(m.status <> 'open' OR {view.is_lapsed} OR {shadowed})")
    numbers = Where(f"m.seq IN (SELECT m.seq FROM memories m WHERE {unusual.sql})", unusual.parameters)
    for branch, size in _sizes(db, numbers.tested(where, holds=False)).items():
        sizes[branch if branch in forest.nodes else _NOWHERE] -= size
    return sizes


def _hanging(ids: list[str], sizes: Counter[str], where: Where) -> tuple[Where, int]:
    """The memories of these branches, and their number. If they are most of all, they are soon met by date."""
    size = sum(sizes[each] for each in ids)
    if size > max(_MANY, sizes.total() / 2):
        return where.also(f"(SELECT p.branch FROM placements p WHERE p.memory = m.id) IN {marks(ids)}", *ids), size
    return rows.hanging_in(ids).tested(where), size


def _unsorted(forest: Forest, sizes: Counter[str], where: Where) -> tuple[Where, int]:
    """The memories that hang in no branch, and their number. Many are soon met by date, and a few are sought out."""
    size = sum(size for branch, size in sizes.items() if branch not in forest.nodes)
    standing = "FROM placements p JOIN branches b ON b.id = p.branch WHERE b.retired = 0"
    if size > _MANY:
        return where.also(f"NOT EXISTS (SELECT 1 {standing} AND p.memory = m.id)"), size
    unplaced = "SELECT id FROM memories EXCEPT SELECT memory FROM placements"
    retired = "SELECT memory FROM placements WHERE branch IN (SELECT id FROM branches WHERE retired <> 0)"
    return Where(f"m.id IN (SELECT id FROM ({unplaced} ORDER BY 1) u UNION ALL {retired})").tested(where), size


@dataclass(frozen=True)
class _Overlay:
    forest: Forest
    sizes: Counter[str]
    agent: str
    _totals: dict[str, int] = field(default_factory=dict)

    def find(self, names: list[str]) -> list[Node]:
        """By its path, or by the end of its path if only one branch has that."""
        if not names:
            return self.forest.children(TOP)
        wanted, found = [name.casefold() for name in names], dict[str, list[Node]]()
        for node in (each for each in self.forest.nodes.values() if each.name.casefold() == wanted[-1]):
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
        for node in nodes:
            if node.id not in self._totals:
                self._totals[node.id] = self.sizes[node.id] + self._size(self.forest.children(node.id))
        return sum(self._totals[node.id] for node in nodes)

    def _home(self, node: Node) -> str:
        return node.namespace if node.namespace != self.agent else "project" if node.project else "global"
