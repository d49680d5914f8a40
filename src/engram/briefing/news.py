"""What other agents have put in shared namespaces since this agent's last briefing."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product

from engram.briefing.candidates import Candidates
from engram.briefing.layout import Form
from engram.briefing.wording import plain
from engram.domain.errors import StoreError
from engram.domain.records import Memory
from engram.runtime import Context
from engram.store import memories
from engram.store.view import Where

_MOST_COUNTED = 1000
_MOST_SOURCES = 6
_NAME_CHARS = 60


@dataclass
class News:
    latest: list[Memory] = field(default_factory=list)
    sources: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many memories are new, by author and namespace."""
    reached: dict[tuple[str, str], int] = field(default_factory=dict)
    """How far the feed was read, for each namespace and project in which it has moved."""
    is_partial: bool = False

    def summary(self) -> Form:
        """Who wrote how much, and where."""
        named = self.sources.most_common(_MOST_SOURCES)
        parts = [
            f"{count} from {plain(author, _NAME_CHARS)} in {plain(namespace, _NAME_CHARS)}"
            for (author, namespace), count in named
        ]
        if rest := self.sources.total() - sum(count for _, count in named):
            parts.append(f"{rest} from others")
        lead = f"Since your last briefing{', at least' * self.is_partial}:"
        return Form(f"{lead} {'; '.join(parts)}.")


def gather_news(pool: Candidates) -> News:
    db, view, news = pool.db, pool.view, News()
    shared = [name for name in view.versions if name != view.agent]
    if not shared or not (wanted := pool.ctx.settings.briefing.news):
        return news
    rows = db.rows("SELECT shared, project, position FROM briefed WHERE namespace = ?", [view.agent])
    told = {(namespace, project): position for namespace, project, position in rows}
    dated: dict[str, int] = {}
    for place in product(shared, view.projects):
        ((head,),) = db.rows("SELECT max(position) FROM changes WHERE namespace = ? AND project = ?", place)
        if (head or 0) > told.get(place, 0):
            news.reached[place] = head
            unseen = Where("c.namespace = ? AND c.project = ? AND c.position > ?", (*place, told.get(place, 0)))
            found = _by_others(pool, unseen)
            news.is_partial |= len(found) == _MOST_COUNTED
            news.sources.update((author, place[0]) for author in {id_: by for id_, by, _ in found}.values())
            dated.update((id_, at) for id_, _, at in found[:wanted])
    newest = sorted(dated, key=dated.__getitem__, reverse=True)[:wanted]
    news.latest = sorted(memories.select(db, memories.with_ids(newest)), key=lambda memory: newest.index(memory.id))
    return news


def _by_others(pool: Candidates, unseen: Where) -> list[tuple[str, str, int]]:
    """The id, author and time of each, the latest first."""
    agent, showable = pool.view.agent, pool.showable()
    # CROSS JOIN and CASE keep the planner on the feed's index.
    return pool.db.rows(
        f"SELECT m.id, m.author, c.at FROM changes c CROSS JOIN memories m WHERE {unseen.sql} AND c.agent <> ?"
        f" AND m.id = c.memory AND (CASE WHEN m.author <> ? AND {showable.sql} THEN 1 ELSE 0 END) = 1"
        " ORDER BY c.position DESC LIMIT ?",
        [*unseen.parameters, agent, agent, *showable.parameters, _MOST_COUNTED],
    )


def mark_told(ctx: Context, news: News) -> None:
    """A briefing never waits for a writer. If the store is busy, the next one tells the same news again."""
    if not news.reached:
        return
    with suppress(StoreError), ctx.runtime.database.write(wait=False) as db:
        db.run_many(
            "INSERT INTO briefed (namespace, shared, project, position) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (namespace, shared, project) DO UPDATE SET position = excluded.position"
            " WHERE briefed.position < excluded.position",
            [(ctx.caller.agent, *place, position) for place, position in news.reached.items()],
        )
