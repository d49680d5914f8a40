"""The operation `snapshot`: all that a folder needs in order to mirror the store, as of one moment."""

from collections import defaultdict
from collections.abc import Callable

from engram.domain.copies import Deed, Filed, Snapshot
from engram.domain.kinds import Link, Origin, Status, Topic
from engram.domain.records import Memory
from engram.domain.times import from_micros
from engram.runtime import Context
from engram.store import branches, edges, inbox, memories
from engram.store.database import Connection, chunks, marks
from engram.store.fingerprints import Fingerprints, of_id
from engram.store.view import View, Where

_IN_USE = f"m.status NOT IN ('{Status.SUPERSEDED}', '{Status.ARCHIVED}') AND m.origin <> '{Origin.UNTRUSTED}'"


def snapshot(ctx: Context, ids: list[str], project_only: bool, texts: dict[str, str] | None = None) -> Snapshot:
    """`ids` are those that the folder holds. With `project_only` it leaves out other scopes and deeds.

    An id that is not stored counts as erased also if its text in `texts` was.
    """
    with ctx.read() as (db, view):
        readable = view.any_memory()
        successors: dict[str, str | None] = dict(
            db.rows(f"SELECT m.id, m.superseded_by FROM memories m WHERE {readable.sql}", readable.parameters)
        )

        def latest(id_: str) -> str:
            while (later := successors[id_]) in successors:
                id_ = str(later)
            return id_

        where = readable.also("m.project = ? AND m.project <> ''", view.project) if project_only else readable
        found = memories.select(db, where.also(_IN_USE))
        forgotten = [Fingerprints(db, name) for name in view.versions]

        def is_erased(id_: str) -> bool:
            traces = [of_id(id_), *([texts[id_]] if texts and id_ in texts else [])]
            return any(trace in each for trace in traces for each in forgotten)

        topics = [str(each) for each in Topic if each.is_about_file]
        asked = inbox.select_open(db, view, Where(f"topic IN {marks(topics)}", tuple(topics)))
        return Snapshot(
            filed=_filed(db, view, found),
            deeds=[] if project_only else _deeds(db, view, latest),
            latest={id_: latest(id_) for id_ in ids if id_ in successors},
            erased=[id_ for id_ in ids if id_ not in successors and is_erased(id_)],
            waiting=sorted({memory.id for item in asked for memory in item.memories}),
        )


def _filed(db: Connection, view: View, found: list[Memory]) -> list[Filed]:
    ids = [each.id for each in found]
    forest, places = branches.Forest(branches.select(db, view.any_memory())), branches.places(db, ids)
    links: defaultdict[str, set[tuple[Link, str]]] = defaultdict(set)
    for edge in (each for some in chunks(ids) for each in edges.of(db, view, some)):
        links[edge.source].add((edge.link, edge.target))
        if edge.link.is_mutual:
            links[edge.target].add((edge.link, edge.source))
    return [
        Filed(
            memory=each,
            branch=forest.names(places[each.id].branch) if each.id in places else [],
            links=sorted(links[each.id]),
        )
        for each in found
    ]


def _deeds(db: Connection, view: View, latest: Callable[[str], str]) -> list[Deed]:
    readable = view.any_memory()
    learnt = db.rows(
        f"SELECT m.recorded_at, m.origin, m.id FROM memories m WHERE {readable.sql} AND m.origin <> 'untrusted'"
        " AND NOT EXISTS (SELECT 1 FROM memories earlier WHERE earlier.superseded_by = m.id) ORDER BY m.seq",
        readable.parameters,
    )
    decided = db.rows(
        "SELECT j.at, j.action, j.reason, j.undone_at, m.id FROM journal j"
        " JOIN journal_memories subject ON subject.entry = j.id AND subject.position = 0"
        f" JOIN memories m ON m.id = subject.memory WHERE {readable.sql} ORDER BY j.seq",
        readable.parameters,
    )
    rows = [(at, "stored", f"from {origin}", id_) for at, origin, id_ in learnt]
    for at, action, reason, undone_at, id_ in decided:
        rows += [(at, action, reason, id_), *([(undone_at, "undone", action, id_)] if undone_at else [])]
    rows.sort(key=lambda row: row[0])
    return [Deed(at=from_micros(at), action=did, reason=why, memory=latest(id_)) for at, did, why, id_ in rows]
