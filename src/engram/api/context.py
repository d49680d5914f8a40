"""What an agent is handed: briefings, reminders, skills and handoffs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from engram.api.connection import Connection, absolute, listed
from engram.core.corrections import Bearing, Corrections
from engram.core.handoffs import Handoff
from engram.core.records import Briefing, Remembered
from engram.core.requests import When
from engram.core.skills import Outcome, Skill
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features import handoffs
    from engram.features.briefing import boot, reminders
    from engram.features.rules import calls, check, corrections
    from engram.features.skills import skills
else:
    boot = LazyModule("engram.features.briefing.boot")
    reminders = LazyModule("engram.features.briefing.reminders")
    corrections = LazyModule("engram.features.rules.corrections")
    calls = LazyModule("engram.features.rules.calls")
    check = LazyModule("engram.features.rules.check")
    handoffs = LazyModule("engram.features.handoffs")
    skills = LazyModule("engram.features.skills.skills")
    skills = LazyModule("engram.features.skills.skills")


class ContextMethods(Connection):
    def boot(
        self,
        *,
        task: str | None = None,
        domain: str | None = None,
        budget: int = 2000,
        audience: str = "private",
        without: Iterable[str] = (),
        session: str | None = None,
        preview: bool = False,
        loaded: Iterable[str] = (),
        subagent: bool = False,
    ) -> Briefing:
        """The text that starts a session, within `budget` tokens of four UTF-8 bytes each.

        `without` names, by id, invariants that the reader has from elsewhere. `session` adds that one's summary.
        A `preview` leaves no trace: no memory counts as used, and no news as told.
        `loaded` names, by real path, files that the reader has: what was imported from them is left out.
        A `subagent` has its task from its parent, so it is told nothing of where the work stands.
        """
        return self._run(
            boot.boot, task, domain, budget, audience, listed(without), session, preview, listed(loaded), subagent
        )

    def remind(self, prompt: str, *, without: Iterable[str] = (), loaded: Iterable[str] = ()) -> Briefing:
        """The few memories and skills that clearly bear on a prompt, but for the ids in `without`. Often empty."""
        return self._run(reminders.remind, prompt, listed(without), listed(loaded))

    def corrections_for(
        self,
        command: str = "",
        *,
        files: Iterable[str] = (),
        without: Iterable[str] = (),
        error: str = "",
        session: str | None = None,
        reading: bool = False,
        folder: str | os.PathLike[str] | None = None,
    ) -> Corrections:
        """The rules that concern a shell command or these files, but for the ids in `without`. Often empty.

        Those that the call obeys are left out, going by the log of `session` and the checkout at `folder`.
        With a `.refusal`, a guard forbids the call. `reading` says that the files are not changed.
        With the `error` of a call that failed, it gives the known cures instead.
        """
        call = (command, listed(files), listed(without), error, session, reading)
        found = self._run(corrections.corrections_for, *call)
        if not found.awaits_worktree:
            return found
        worktree = calls.worktree_at(absolute(folder) if folder else self._folder, found.awaits_worktree)
        return self._run(corrections.corrections_for, *call, worktree)

    def check(self, text: str, *, limit: int = 10, audience: str = "private") -> list[Bearing]:
        """The corrections and decisions that bear on a plan or a diff, each with its reasons."""
        return self._run(check.check, text, limit, audience)

    def handoff(
        self,
        state: str,
        *,
        name: str | None = None,
        blockers: Iterable[str] = (),
        next_actions: Iterable[str] = (),
        replaces: str | None = None,
        until: When | None = None,
        namespace: str | None = None,
    ) -> Remembered:
        """Leave work for a later session. Only `replaces` overwrites a handoff: a name that is taken gets a number."""
        lists = listed(blockers), listed(next_actions)
        return self._run(handoffs.save_handoff, state, name, lists[0], lists[1], replaces, until, namespace)

    def handoffs(self) -> list[Handoff]:
        """The handoffs that wait, newest first."""
        return self._run(handoffs.list_handoffs)

    def pick_up(self, name: str | None = None) -> Handoff:
        """Take a handoff, by default this worktree's, and retire it. A second taker gets `NotFound`."""
        return self._run(handoffs.pick_up, name)

    def save_skill(self, /, name: str, behaviour: str | None = None, **parts: Any) -> Remembered:
        """Store a skill, or change the parts given: trigger, steps, tools, script, why, source, scope."""
        return self._run(skills.save_skill, name, {"text": behaviour, **parts})

    def skill(self, name: str, *, to_use: bool = False) -> Skill:
        """The skill with this id or name. With `to_use`, this counts as its latest use."""
        return self._run(skills.get_skill, name, to_use)

    def skills(self) -> list[Skill]:
        """This project's skills and the global ones, oldest first."""
        return self._run(skills.list_skills)

    def install_skills(self, *, restore: Iterable[str] = ()) -> dict[str, Outcome]:
        """Store or upgrade the shipped skills. One that was edited or removed stays so, unless `restore` names it."""
        return self._run(skills.install_skills, listed(restore))
