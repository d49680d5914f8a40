"""The tree as a lens: detail in the branch at hand, titles nearby, and a line for each distant branch."""

from collections import Counter
from collections.abc import Iterator, Sequence

from engram.briefing.candidates import Candidates
from engram.briefing.layout import Entry, Form
from engram.briefing.wording import plain
from engram.domain.kinds import Audience, Kind
from engram.domain.records import Hit, Memory
from engram.store import branches
from engram.store.branches import Forest, Node

_NAME_CHARS = 100
_SUMMARY_CHARS = 80
_RECENT = 12
_CHANGES_READ = 500


class Lens:
    """It reads only the branches that it shows, however large the tree."""

    def __init__(self, pool: Candidates, hits: Sequence[Hit], kinds: Sequence[Kind]) -> None:
        self._pool, self._kinds, self._limits = pool, kinds, pool.ctx.settings.briefing
        self._tops = branches.under(pool.db, [root.id for root in branches.roots(pool.db, pool.view)])
        self._focus = self._path_at_hand([hit.id for hit in hits] or self._recent()) if self._tops else []
        # Names and summaries draw on all of a branch, personal memories included.
        self._may_name = pool.audience == Audience.PRIVATE and pool.domain is None

    def heading(self) -> str:
        path = plain("/".join(node.name for node in self._focus), _NAME_CHARS)
        return f"At hand: {path}" if self._may_name else "At hand"

    def at_hand(self) -> list[Memory]:
        return self._best(self._focus[-1:], self._limits.at_hand)

    def nearby(self) -> list[Memory]:
        """The rest of the branch at hand and those below it, and those beside it unless they are other subjects."""
        near = self._focus[-2:]
        return self._best([*near, *branches.under(self._pool.db, [node.id for node in near])], self._limits.nearby)

    def distant(self) -> Iterator[Entry]:
        """The top branches, this project's first."""
        tops = [node for node in self._tops if self._may_name and node.total and [node] != self._focus]
        forest = Forest(branches.under(self._pool.db, [node.id for node in tops]))
        for node in sorted(tops, key=lambda node: (not node.project, -node.total)):
            line = f"- {plain(node.name, _NAME_CHARS)} ({node.total})"
            summary = plain(forest.summary(node), _SUMMARY_CHARS)
            yield [Form(f"{line}: {summary}"), Form(line)] if summary else [Form(line)]

    def _recent(self) -> list[str]:
        """Not imports: what a file happens to end with says nothing about the work at hand."""
        view = self._pool.view
        latest = "SELECT memory, position FROM changes WHERE namespace = ? AND project = ? ORDER BY 2 DESC LIMIT ?"
        sql = (
            f"SELECT m.id FROM ({latest}) c CROSS JOIN memories m"
            " WHERE m.id = c.memory AND m.origin IN ('user', 'agent') ORDER BY c.position DESC LIMIT ?"
        )
        return [id_ for (id_,) in self._pool.db.rows(sql, [view.agent, view.project, _CHANGES_READ, _RECENT])]

    def _path_at_hand(self, ids: list[str]) -> list[Node]:
        """Earlier ones have more of a say."""
        places, votes = branches.places(self._pool.db, ids), Counter[str]()
        for rank, id_ in enumerate(ids):
            if id_ in places:
                votes[places[id_].branch] += 100 // (rank + 2)
        paths = (branches.lineage(self._pool.db, branch)[1:] for branch, _ in votes.most_common())
        return next((path for path in paths if path and path[0] in self._tops), [])

    def _best(self, nodes: list[Node], most: int) -> list[Memory]:
        where = branches.hanging_in([node.id for node in nodes])
        return self._pool.best_of(where, self._kinds, most) if nodes else []
