"""What Engram has noticed that the user keeps asking for, and the user's word on it."""

from collections.abc import Callable

from engram.core.errors import InvalidInput
from engram.core.records import Memory
from engram.features.learning.habits import Habit
from engram.web.editor import changes_to, draft_of
from engram.web.pages.memory import own_entries
from engram.web.pages.selection import homes, moved
from engram.web.visit import Done, Notice, Values, Visit, action, fingerprint, page, told, url


@page("habits", "habits.html")
def habits(visit: Visit) -> Values:
    found = _here(visit)
    return {"habits": found, "seen": {each.id: _seen(each) for each in found}, "homes": homes(visit)}


def _settling(name: str) -> Callable[[Callable[[Visit, Habit], tuple[Memory, str]]], object]:
    """An action on the habit as the page showed it. One press of Undo takes back all of its steps."""

    def register(settle: Callable[[Visit, Habit], tuple[Memory, str]]) -> object:
        @action(name)
        def act(visit: Visit) -> Done:
            if not (habit := next((each for each in _here(visit) if _seen(each) == visit.text("seen")), None)):
                raise InvalidInput("This habit has changed since the page was loaded. Copy what you typed, and reload.")
            before = own_entries(visit, habit.memory) if habit.memory else []
            memory, said = settle(visit, habit)
            made = [each for each in own_entries(visit, memory) if each not in before]
            return Done(url("habits"), Notice(said, " ".join(made)))

        return act

    return register


@_settling("keep-habit")
def keep(visit: Visit, habit: Habit) -> tuple[Memory, str]:
    return _kept(visit, habit), "Kept. It is your own rule now."


@_settling("drop-habit")
def drop(visit: Visit, habit: Habit) -> tuple[Memory, str]:
    return visit.memory.drop_habit(habit), "Dropped. It will not come back."


@_settling("word-habit")
def word(visit: Visit, habit: Habit) -> tuple[Memory, str]:
    """In the user's words, and as a guard if the form says so."""
    if not draft_of(visit.fields)["text"]:  # it also refuses a guard that could stop nothing, before anything is kept
        raise InvalidInput("The rule is empty. Write what your agents should do.")
    kept = _kept(visit, habit)
    if not (changes := changes_to(kept, visit.fields)):
        return kept, "Kept. It is your own rule now."
    result = visit.memory.update(kept.id, **changes)
    outcome = "It is a guard now: calls that break it are stopped." if changes.get("guard") else "Kept in your words."
    return result.memory, told(outcome, result)


@_settling("move-habit")
def move(visit: Visit, habit: Habit) -> tuple[Memory, str]:
    if visit.text("project") not in homes(visit):
        raise InvalidInput("Nothing says where to. Choose a project.")
    kept = _kept(visit, habit)
    return kept, f"Kept, and moved {moved(visit, [kept])[0]}."


def _here(visit: Visit) -> list[Habit]:
    """Without those that have moved to another project."""
    return [each for each in visit.memory.habits() if not (each.memory and visit.elsewhere(each.memory))]


def _kept(visit: Visit, habit: Habit) -> Memory:
    return habit.memory if habit.memory and habit.is_settled else visit.memory.keep_habit(habit)


def _seen(habit: Habit) -> str:
    return fingerprint([], habit.id, habit.text, habit.is_settled, habit.memory and habit.memory.project)
