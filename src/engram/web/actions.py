"""What each form does, and what the user is told afterwards."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from engram.core.errors import InvalidInput
from engram.core.kinds import Status
from engram.core.records import Memory, Remembered
from engram.features.review.principles import Consolidated
from engram.web.editor import changes_to
from engram.web.logins import Notice
from engram.web.pages import Visit, url


class Done(NamedTuple):
    """Where the browser goes after an action, and what it is told there."""

    to: str
    notice: Notice | None = None


def edit(visit: Visit) -> Done:
    seen = _as_seen(visit)
    if not (changes := changes_to(seen, visit.fields)):
        return Done(url("memory", id=seen.id), Notice("Nothing was changed."))
    return _changed(visit, "Saved.", partial(visit.memory.update, seen.id, **changes))


def set_status(visit: Visit) -> Done:
    status = Status.parse(visit.text("status"))
    return _changed(visit, f"It is {status} now.", partial(visit.memory.update, visit.text("id"), status=status))


def add_exception(visit: Visit) -> Done:
    return _changed(visit, "Added.", partial(visit.memory.add_exception, visit.text("id"), visit.text("exception")))


def forget(visit: Visit) -> Done:
    visit.memory.forget(_as_seen(visit).id)
    return Done(url(), Notice("Erased for good."))


def settle(visit: Visit) -> Done:
    settled = visit.memory.settle(visit.text("item"), visit.text("answer"))
    label = next((each.label for each in settled.item.answers if each.value is settled.answer), settled.answer)
    back = url("inbox", at=visit.text("at"), held=visit.text("held"))
    return Done(back, Notice(f"Answered: {label}.", settled.entry))


def consolidate(visit: Visit) -> Done:
    if not (names := visit.fields.getlist("id")):
        raise InvalidInput("No memory is ticked. Tick those that the principle replaces.")
    done = visit.memory.consolidate(names, visit.text("text"), why=visit.optional("why"), scope=visit.optional("scope"))
    outcome = f"One principle replaced {len(done.replaced)}: {done.tokens_before} tokens became {done.tokens_after}."
    return Done(url("memory", id=done.memory.id), Notice(_told(outcome, done), done.entry))


def undo(visit: Visit) -> Done:
    entry, back = visit.memory.undo(visit.text("entry")), visit.text("back")
    if back in ("inbox", "timeline") or not entry.memories:
        return Done(url("inbox" if back == "inbox" else "timeline"), Notice("Undone."))
    holding = next((each for each in entry.memories if each.status is Status.OPEN), entry.memories[0])
    return Done(url("memory", id=holding.id), Notice("Undone."))


def switch_project(visit: Visit) -> Done:
    name = visit.text("name")
    if name and name not in [each.name for each in visit.memory.projects()]:
        raise InvalidInput(f"There is no project {name!r}. Reload the list, and choose again.")
    visit.login.project = name
    return Done(url())


def _as_seen(visit: Visit) -> Memory:
    seen = visit.memory.get(visit.text("id"))
    if seen.status is Status.SUPERSEDED:
        raise InvalidInput("This memory has changed since the page was loaded. Copy anything you typed, and reload.")
    return seen


def _changed(visit: Visit, outcome: str, change: Callable[[], Remembered]) -> Done:
    before = {each.id for each in visit.memory.activity(visit.text("id"))}
    result = change()
    made = visit.memory.activity(result.memory.id)
    entry = next((each.id for each in made if each.id not in before and each.actor == visit.memory.agent_id), None)
    return Done(url("memory", id=result.memory.id), Notice(_told(outcome, result), entry))


def _told(outcome: str, result: Remembered | Consolidated) -> str:
    """A warning may say that the change only waits for review, so it stands in for the outcome."""
    removed = [f"Secrets were removed: {', '.join(result.redacted)}."] if result.redacted else []
    return " ".join([*(result.warnings or [outcome]), *removed])


ACTIONS: dict[str, Callable[[Visit], Done]] = {
    "edit": edit,
    "status": set_status,
    "exception": add_exception,
    "forget": forget,
    "settle": settle,
    "consolidate": consolidate,
    "undo": undo,
    "project": switch_project,
}
