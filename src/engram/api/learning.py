"""Habits, reflection, and what learning says as it happens."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from engram.api.connection import Connection, listed
from engram.core.memory_marks import Habit, Heard
from engram.core.records import Memory
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features.learning import habits, live, reflection
else:
    habits = LazyModule("engram.features.learning.habits")
    live = LazyModule("engram.features.learning.live")
    reflection = LazyModule("engram.features.learning.reflection")


class LearningMethods(Connection):
    def habits(self) -> list[Habit]:
        """What the user keeps saying in this project, most often first. A candidate has no `.memory` yet."""
        return self._run(habits.habits)

    def keep_habit(self, habit: Habit | str, text: str | None = None) -> Memory:
        """Make a habit or a candidate your own rule, in the words of `text` if you give them."""
        return self._run(habits.settle_habit, habit.id if isinstance(habit, Habit) else habit, True, text)

    def drop_habit(self, habit: Habit | str) -> Memory:
        """Archive a habit or a candidate. Saying it again does not bring it back."""
        return self._run(habits.settle_habit, habit.id if isinstance(habit, Habit) else habit, False, None)

    def reflect(self) -> str:
        """The candidates of many sessions, with a request to a model to word them as memories."""
        return self._run(reflection.reflect)

    def heed(self, prompt: str, *, session: str, given: Iterable[str] = ()) -> Heard:
        """At a correction or a repeat, a `.line` that asks the agent to save a rule. `given` is the ids that it has."""
        return self._run(live.heed, prompt, session, listed(given))

    def notices(self) -> list[str]:
        """Lines for the user about what was remembered since the last call, each with how to undo it."""
        return self._run(live.notices)
