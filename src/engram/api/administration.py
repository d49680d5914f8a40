"""The store as a whole: indexes, projects, figures and tokens."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from engram.api.connection import Connection, Progress, listed
from engram.core.caller import SHARED
from engram.core.records import Memory, MirrorState, NewToken, Project, Rehomed, StoreHealth, Token
from engram.core.spend import Spend
from engram.features.stats import Stats
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features import stats, tokens
    from engram.features.backup import health
    from engram.features.projects import projects
    from engram.features.projects import projects as projects_projects
    from engram.search import index
else:
    stats = LazyModule("engram.features.stats")
    stats = LazyModule("engram.features.stats")
    index = LazyModule("engram.search.index")
    health = LazyModule("engram.features.backup.health")
    health = LazyModule("engram.features.backup.health")
    projects = LazyModule("engram.features.projects.projects")
    projects_projects = LazyModule("engram.features.projects.projects")
    tokens = LazyModule("engram.features.tokens")


class AdministrationMethods(Connection):
    def index(self, *, progress: Progress | None = None) -> int:
        """Embed whatever is waiting, and return how many passages that was. `progress` gets done and total."""
        done = 0
        while (step := self._run(index.embed_some, max(done, 64))).done:
            done += step.done
            if progress:
                progress(done, done + step.left)
        return done

    def projects(self) -> list[Project]:
        return self._run(projects.list_projects)

    def merge_projects(self, source: str, target: str) -> Project:
        """Move one project's memories and log into another, which is then found from the folders of both."""
        return self._run(projects.merge_projects, source, target)

    def mend_projects(self, *, dry_run: bool = False) -> list[Rehomed]:
        """Move what is global by a guess into its project, and split the projects that are several repositories."""
        return self._run(projects_projects.misplaced) if dry_run else self._run(projects_projects.mend_projects)

    def split_project(self, taking: Iterable[str] = ()) -> Rehomed:
        """Make this checkout a project of its own, with its sessions, their memories, and those named in `taking`."""
        return self._run(projects_projects.split_project, listed(taking))

    def move_memories(self, names: Iterable[str]) -> list[Memory]:
        """Bring memories into this project, from another or from the global scope. `undo` takes it back."""
        return self._run(projects_projects.move_memories, listed(names))

    def stats(self, *, days: int = 30) -> Stats:
        """Size, the briefing's tokens, what is used and what never is; growth and LLM spend over `days`."""
        return self._run(stats.stats, days)

    def spend(self, *, days: int = 7) -> Spend:
        """What the optional LLM has cost, by day and purpose, and how much of today's cap is used."""
        return self._run(stats.llm_spend, days)

    def try_llm(self) -> None:
        """Make one small call, or raise `LlmError`. If it works, a pause ends."""
        self._run(stats.try_llm)

    def health(self) -> StoreHealth:
        """Whether the store is sound and can be written to. It reads the whole file."""
        return self._run(health.store_health)

    def sync_meilisearch(self, *, rebuild: bool = False) -> MirrorState:
        """Send Meilisearch what waits for it, or with `rebuild` everything anew. Writes do the former by themselves."""
        return self._run(health.sync_meilisearch, rebuild)

    def meilisearch_state(self) -> MirrorState:
        return self._run(health.meilisearch_state)

    def create_token(
        self, agent: str, *, read: Iterable[str] = (), write: Iterable[str] | None = None, trust: str = "user"
    ) -> NewToken:
        """Let a client of `engram serve` act as this agent, and use these shared namespaces. Keep its `.secret`.

        With none named it reads and writes "shared"; with `write=[]` it has only the agent's own memory.
        """
        reads = listed(read)
        writes = [SHARED] if write is None and not reads else listed(write or ())
        return self._run(tokens.create_token, agent, reads, writes, trust)

    def tokens(self) -> list[Token]:
        return self._run(tokens.list_tokens)

    def revoke_token(self, token: str) -> Token:
        """By its id or its secret. Every server refuses it from the next request on."""
        return self._run(tokens.revoke_token, token)
