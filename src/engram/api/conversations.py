"""The log, its sessions and their summaries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from engram.api.connection import Connection
from engram.core.records import LoggedSession, Session, Turn, TurnHit
from engram.core.requests import Entry, When, from_mappings
from engram.features.summaries.rows import Summary
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features.summaries import digests
    from engram.memories import log
    from engram.memories import log as memories_log
    from engram.search import log as search_log
    from engram.search import lookup
else:
    digests = LazyModule("engram.features.summaries.digests")
    search_log = LazyModule("engram.search.log")
    lookup = LazyModule("engram.search.lookup")
    search_log = LazyModule("engram.search.log")
    log = LazyModule("engram.memories.log")
    memories_log = LazyModule("engram.memories.log")


class ConversationMethods(Connection):
    def log(
        self,
        text: str,
        *,
        session: str,
        role: str = "user",
        speaker: str | None = None,
        at: When | None = None,
        ref: str | None = None,
        origin: str | None = None,
    ) -> Turn:
        """Add a turn to the log. `ref` is the caller's own id for it: returned, never indexed."""
        entry = Entry(text=text, session=session, role=role, speaker=speaker, at=at, ref=ref, origin=origin)
        return self._run(log.log, self._keepable([entry]), True)[0]

    def log_many(self, items: Iterable[Mapping[str, Any]], *, embed: bool = True) -> list[Turn]:
        """Log all of these or none. `embed` is as in `remember_many`."""
        return self._run(log.log, self._keepable(from_mappings(Entry, items)), embed)

    def search_log(self, query: str, *, limit: int = 10, by: str = "turn") -> list[TurnHit]:
        """The best turns for the query; with `by="session"`, each session's best turn."""
        return self._run(search_log.search_log, query, limit, by)

    def turns(self, *, session: str | None = None, limit: int = 20) -> list[Turn]:
        """The latest turns of the log, or of one session, oldest first."""
        return self._run(lookup.latest_turns, session, limit)

    def turns_around(self, turn: str, *, each_side: int = 2) -> list[Turn]:
        """The turn with this id, among those before and after it in its session."""
        return self._run(search_log.turns_around, turn, each_side)

    def sessions(self, *, limit: int = 20) -> list[LoggedSession]:
        """The sessions of the log, the latest first."""
        return self._run(search_log.logged_sessions, limit)

    def summary(self, session: str, *, budget: int = 400) -> Summary:
        """What a session has asked, decided, done and left open, up to its latest turn and within `budget` tokens."""
        return self._run(digests.summary, session, budget)

    def digests(self, period: str = "day", *, limit: int = 7, budget: int = 400) -> list[Summary]:
        """Decisions and outcomes by "day", "week" or "month", the latest first, each within `budget` tokens."""
        return self._run(digests.digests, period, limit, budget)

    def mark_session(self, session: str, mark: str, *, client: str | None = None, at: When | None = None) -> None:
        """Note that a session was "compacted" or has "ended", which makes its handoff due."""
        self._run(memories_log.mark_session, session, mark, client, at)

    def marked_sessions(self, *, limit: int = 20) -> list[Session]:
        """The sessions that were marked, the latest first."""
        return self._run(memories_log.marked_sessions, limit)
