"""Finds what earlier versions put in the wrong place: guesses that went global, and projects joined or cut in two."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from engram.core.caller import Caller, ProjectRef
from engram.core.checkouts import detect_project, folder_in, git, path_alias, worktree_of
from engram.core.handoffs import worktree_of as saved_in
from engram.core.memory_marks import is_captured
from engram.core.records import Memory
from engram.core.times import to_micros
from engram.db import journal, memories, projects
from engram.db.database import Connection
from engram.db.projects import Identity
from engram.db.view import GLOBAL, Where
from engram.memories.scope import holds_everywhere, is_wrongly_global, says_everywhere

_MEANWHILE = 30 * 60 * 1_000_000
_SESSIONS = (
    "SELECT DISTINCT t.project, s.worktree, t.session FROM turns t JOIN session_progress s"
    " ON s.namespace = t.namespace AND s.project = t.project AND s.session = t.session WHERE t.namespace = ? AND"
)


@dataclass(frozen=True)
class Clone:
    """A checkout on this machine, as it is now."""

    folder: Path
    ref: ProjectRef

    @cached_property
    def identity(self) -> Identity:
        return Identity(self.ref.aliases)

    @cached_property
    def worktrees(self) -> set[str]:
        listed = (git(self.folder, "worktree", "list", "--porcelain") or "").splitlines()
        linked = (line.removeprefix("worktree ") for line in listed if line.startswith("worktree "))
        return {name for each in (str(self.folder), *linked) if (name := worktree_of(each))}


class Survey:
    """Of the whole store, for one who holds it."""

    def __init__(self, db: Connection, caller: Caller) -> None:
        self._db, self._caller = db, caller
        self.names: dict[str, str] = dict(db.rows("SELECT id, name FROM projects ORDER BY namespace DESC"))

    def identity(self, project: str) -> Identity:
        return Identity(projects.aliases_of(self._db, projects.COMMON, project))

    def clones(self, project: str) -> list[Clone]:
        """Those that still lead to it."""
        return [clone for clone, leads_to in self._known[project] if leads_to == project]

    def joined(self) -> Iterator[tuple[str, list[Clone]]]:
        """Each project with checkouts of another repository, and those. What was merged by hand is meant."""
        for project, name in self.names.items():
            groups: list[list[Clone]] = []
            for clone in self.clones(project):
                kin = [each for each in groups if any(clone.identity.shares_a_remote(it.identity) for it in each)]
                groups = [each for each in groups if each not in kin] + [[*(it for each in kin for it in each), clone]]
            if len(groups) > 1 and not (known := self.identity(project)).names:
                groups.sort(key=lambda group: max(_claim(each, name, known) for each in group), reverse=True)
                yield from ((project, each) for each in groups[1:])

    def cut_off(self) -> Iterator[tuple[str, str]]:
        """Each project whose own checkouts have all become part of another, as a submodule does, and that other."""
        for project, found in self._known.items():
            known, others = self.identity(project), {leads_to for _, leads_to in found}
            is_all = len(found) == len(known.paths) and len(others) == 1 and others <= self.names.keys() - {project}
            if is_all and all(it.identity.births & known.births or ".git" in it.folder.parts for it, _ in found):
                yield project, others.pop()

    def untold_sessions(self) -> dict[tuple[str, str], str]:
        """The project of each client's session that was logged in none, by namespace and name."""
        rows = self._db.rows(
            "SELECT s.namespace, s.session, s.worktree FROM session_progress s WHERE s.project = '' AND EXISTS"
            " (SELECT 1 FROM turns t WHERE t.namespace = s.namespace AND t.session = s.session AND t.event IS NOT NULL)"
        )
        homes = {name: id_ for id_ in (self.names if rows else ()) for it in self.clones(id_) for name in it.worktrees}
        return {(namespace, session): homes[worktree] for namespace, session, worktree in rows if worktree in homes}

    def strays(self) -> Iterator[tuple[Memory, str | None]]:
        """Each global memory that is so by a guess or a fault, and its project if anything shows that."""
        untold = self.untold_sessions()
        where = Where(f"m.project = '' AND {memories.LATEST} AND m.status <> 'archived' AND m.layer <> 'invariant'")
        for memory in memories.select(self._db, where) if self.names else ():
            is_guess = is_wrongly_global(memory)
            if not (is_guess or is_captured(memory) or (untold and not memory.source)):
                continue
            sessions = self._sessions_of(memory)
            homes = {untold.get((memory.author, session), project) for project, _, session in sessions}
            was_untold = sessions and all((memory.author, session) in untold for *_, session in sessions)
            is_local = (was_untold or (is_captured(memory) and homes - {GLOBAL})) and not (
                says_everywhere(memory.text) or holds_everywhere(memory.text)
            )
            if (is_local or (is_guess and homes != {GLOBAL})) and not self._was_chosen(memory):
                yield memory, homes.pop() if len(homes) == 1 else self._likely_home(memory)

    def written_in(self, project: str, leaving: list[Clone]) -> Iterator[Memory]:
        """The project's memories that came from these checkouts, as far as anything shows it."""
        worktrees = {name for each in leaving for name in each.worktrees}
        for memory in memories.select(self._db, Where(f"m.project = ? AND {memories.LATEST}", (project,))):
            places = {saved_in(memory)} - {None} or {worktree for _, worktree, _ in self._sessions_of(memory)}
            is_named = any(_mentions(memory, each.ref.name) for each in leaving)
            if any(_was_read_in(memory, each) for each in leaving) or (
                places <= worktrees if places else is_named and not _mentions(memory, self.names[project])
            ):
                yield memory

    @cached_property
    def _known(self) -> dict[str, list[tuple[Clone, str]]]:
        """For each project, its folders that are still repositories, with the project that each leads to now."""
        found: dict[str, list[tuple[Clone, str]]] = {project: [] for project in self.names}
        for project in self.names:
            for folder in filter(None, map(folder_in, sorted(self.identity(project).aliases))):
                outside = Path(*folder.parts[: folder.parts.index(".git")]) if ".git" in folder.parts else folder
                ref = detect_project(outside, {}) if os.path.isdir(folder) else None  # noqa: PTH112
                if ref and path_alias(outside) in ref.aliases:
                    leads_to = projects.find(self._db, self._caller, ref)
                    found[project].append((Clone(folder, ref), leads_to))
        return found

    def _sessions_of(self, memory: Memory) -> list[tuple[str, str | None, str]]:
        """Project, worktree and name of the session that it quotes, or of those going on as it was stored."""
        if (source := memory.source or "").startswith("turn:"):
            return self._db.rows(f"{_SESSIONS} t.id = ?", [memory.author, source.removeprefix("turn:")])
        at = to_micros(memory.recorded_at)
        return self._db.rows(f"{_SESSIONS} t.at BETWEEN ? AND ?", [memory.author, at - _MEANWHILE, at + _MEANWHILE])

    def _likely_home(self, memory: Memory) -> str | None:
        at = to_micros(memory.recorded_at)
        sql = "SELECT DISTINCT project FROM memories WHERE author = ? AND project <> '' AND recorded_at BETWEEN ? AND ?"
        clues = (
            [id_ for id_ in self.names if any(_was_read_in(memory, each) for each in self.clones(id_))],
            [id_ for id_, name in self.names.items() if _mentions(memory, name)],
            self._db.column(sql, [memory.author, at - _MEANWHILE, at + _MEANWHILE]),
            list(self.names),
        )
        return next((each[0] for each in clues if len(each) == 1), None)

    def _was_chosen(self, memory: Memory) -> bool:
        """The user has made it global, or taken back a move."""
        earlier = memories.earlier_versions(self._db, memory)
        ids = [each.id for each in (memory, *earlier)]
        undone = journal.concerning(ids).also("j.action = ? AND j.undone_at IS NOT NULL", journal.REHOMED)
        return any(each.project for each in earlier) or bool(journal.select(self._db, undone, 1))


def _claim(clone: Clone, name: str, known: Identity) -> tuple[bool, ...]:
    """How surely the project began in this checkout. It got its name there."""
    return bool(clone.identity.births & known.firsts), clone.ref.name == name, clone.folder.name == name


def _mentions(memory: Memory, name: str) -> bool:
    return re.search(rf"\b{re.escape(name)}\b", memory.text, re.IGNORECASE) is not None


def _was_read_in(memory: Memory, clone: Clone) -> bool:
    return os.path.expanduser(memory.source or "").startswith(f"{clone.folder}{os.sep}")  # noqa: PTH111
