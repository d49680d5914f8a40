"""Typed links between memories.

A row names the versions that were linked. Reading follows both ends to their latest versions, so a link outlives an
edit, and undoing the edit needs no repair here.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from engram.core.kinds import Link
from engram.db.database import Connection, chunks, marks
from engram.db.holdings import Holding, Kept, declare
from engram.db.view import View

_PAGE = 200


class Edge(NamedTuple):
    source: str
    link: Link
    target: str
    namespace: str
    """Whose edge it is: only those who may read this namespace see it."""

    def other(self, memory: str) -> str:
        return self.target if self.source == memory else self.source

    def joins(self, source: str, target: str) -> bool:
        ends = (self.source, self.target)
        return ends == (source, target) or (self.link.is_mutual and ends == (target, source))


def add(db: Connection, namespace: str, source: str, link: Link, target: str) -> None:
    """Adding an edge that is there changes nothing."""
    db.run(
        "INSERT INTO edges (namespace, source, relation, target) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [namespace, source, str(link), target],
    )


def remove(db: Connection, namespace: str, source: str, link: Link, target: str) -> int:
    """Remove the edge from every version of the two memories. Returns how many rows that was."""
    latest = _latest(db, [source, target])
    sources, targets = (list(_versions(db, [latest.get(end, end)])) for end in (source, target))
    sql = "DELETE FROM edges WHERE namespace = ? AND relation = ? AND source IN {} AND target IN {}"
    ways = [(sources, targets), (targets, sources)] if link.is_mutual else [(sources, targets)]
    return sum(db.run(sql.format(marks(a), marks(b)), [namespace, str(link), *a, *b]) for a, b in ways)


def of(db: Connection, view: View, ids: Collection[str], link: Link | None = None) -> list[Edge]:
    """The edges of these memories and their earlier versions, between latest versions that the caller may read.

    The other end may be in another project, or archived.
    """
    if not ids or not db.rows("SELECT 1 FROM edges LIMIT 1"):
        return []
    versions = list(_versions(db, ids))
    rows = db.rows(
        "SELECT source, relation, target, namespace FROM edges"
        f" WHERE source IN {marks(versions)} OR target IN {marks(versions)} ORDER BY 2, 1, 3, 4",
        [*versions, *versions],
    )
    rows = [row for row in rows if row[3] in view.versions and link in (None, row[1])]
    latest = _latest(db, {end for source, _, target, _ in rows for end in (source, target)}, view)
    found: dict[tuple[str, ...], Edge] = {}
    for source, relation, target, namespace in rows:
        if source in latest and target in latest and latest[source] != latest[target]:
            edge = Edge(latest[source], Link(relation), latest[target], namespace)
            ends = (edge.source, edge.target)
            found.setdefault((relation, *(sorted(ends) if edge.link.is_mutual else ends)), edge)
    return list(found.values())


def in_pages(db: Connection, view: View, link: Link) -> Iterator[list[Edge]]:
    """Those of one type that start in the caller's project or are global, the latest memory's first."""
    where = view.readable("e").also("e.relation = ? AND m.id = e.source", str(link)).tested(view.memories())
    sql = f"SELECT e.source, e.target, e.namespace FROM edges e CROSS JOIN memories m WHERE {where.sql}"
    for rows in chunks(db.rows(f"{sql} ORDER BY m.seq DESC, 2", where.parameters), _PAGE):
        latest = _latest(db, {end for row in rows for end in row[:2]}, view)
        yield [Edge(latest[a], link, latest[b], owner) for a, b, owner in rows if a in latest and b in latest]


def _versions(db: Connection, ids: Collection[str]) -> set[str]:
    """These and all that they replaced."""
    found, generation = set(ids), list(ids)
    while generation:
        rows = db.rows(f"SELECT id FROM memories WHERE superseded_by IN {marks(generation)}", generation)
        generation = [id_ for (id_,) in rows if id_ not in found]
        found.update(generation)
    return found


def _latest(db: Connection, ids: Collection[str], view: View | None = None) -> dict[str, str]:
    """For each id its latest version's, if the view may read that."""
    latest: dict[str, str] = {}
    reached = {id_: id_ for id_ in ids}
    while reached:
        wanted = list(set(reached.values()))
        rows = db.rows(f"SELECT id, superseded_by, namespace FROM memories WHERE id IN {marks(wanted)}", wanted)
        successors = {id_: later for id_, later, namespace in rows if view is None or namespace in view.versions}
        latest.update({start: at for start, at in reached.items() if at in successors})
        reached = {start: later for start, at in reached.items() if (later := successors.get(at))}
    return latest


declare(
    Holding("edges", Kept.EXPORTED, goes_with={"source": "memories", "target": "memories"}, checks={"relation": Link})
)
