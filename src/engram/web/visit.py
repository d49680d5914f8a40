"""What a page or an action is given, what it gives back, and its address.

An address is /ui/PROJECT/PAGE. Links are relative, so every link, form and fetch stays in the project that is shown.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from starlette.datastructures import QueryParams

from engram.api import Engram
from engram.core import switch
from engram.core.errors import InvalidInput
from engram.core.kinds import Origin, Status
from engram.core.records import Memory, Remembered
from engram.features.projects import projects
from engram.features.review.principles import Consolidated

Values = dict[str, Any]
SCREENFUL = 20
MOST_ROWS = 2000
NO_PROJECT = "global"


@dataclass(frozen=True)
class Visit:
    memory: Engram
    """It acts as the visitor, in the project of the address."""
    project: str
    """That project's id, or empty for global memories only."""
    fields: QueryParams
    """The query of a GET, or the form of a POST."""
    csrf: str

    @property
    def is_user(self) -> bool:
        """Whether the visitor's word is the user's. A token may have less trust."""
        return self.memory.caller.trust is Origin.USER

    @property
    def may_write(self) -> bool:
        """Whether the visitor can change its own agent's memories."""
        return self.memory.caller.trust is not Origin.UNTRUSTED

    @property
    def is_paused(self) -> bool:
        """A server's own pause says nothing about its clients."""
        return self.memory.caller.holds_store and switch.is_paused()

    def may_change(self, *memories: Memory) -> bool:
        return self.may_write and all(self.memory.caller.may_write(each.namespace) for each in memories)

    def text(self, name: str) -> str:
        return self.fields.get(name, "").replace("\r\n", "\n")

    def optional(self, name: str) -> str | None:
        return self.text(name).strip() or None

    def number(self, name: str, default: int, most: int = 1_000_000) -> int:
        given = self.optional(name) or str(default)
        if not re.fullmatch("[0-9]{1,18}", given):
            raise InvalidInput(f"The {name} is not a whole number from 0 up. Give one, such as {default}.")
        return min(int(given), most)

    def back(self, otherwise: str) -> str:
        """The address in the field `back`, if it is that of a page in this project."""
        given = self.text("back")
        return given if given.startswith("./") and given[2:].partition("?")[0] in PAGES else otherwise

    def elsewhere(self, memory: Memory) -> str:
        """The id of its project, unless that is the one shown or it has none."""
        home = self.memory.run(projects.home_of, memory.id) if memory.project else ""
        return "" if home == self.project else home

    def as_seen(self, name: str | None = None) -> Memory:
        """The memory that the form's `id` names, unless it has a newer version, or another status than `was`."""
        seen = self.memory.get(name or self.text("id"))
        if seen.status is Status.SUPERSEDED or self.optional("was") not in (None, seen.status):
            raise InvalidInput(
                "This memory has changed since the page was loaded. Copy anything you typed, and reload."
            )
        if self.elsewhere(seen):
            raise InvalidInput(f"This memory belongs to {seen.project}. Switch to that project to change it.")
        return seen

    def all_as_seen(self) -> list[Memory]:
        """For a form with many an `id`."""
        return [self.as_seen(name) for name in self.fields.getlist("id")]


class Notice(NamedTuple):
    """Shown once, on the next page."""

    text: str
    undo: str | None = None
    """The journal's entries that take it back, the latest first, with spaces between."""


class Done(NamedTuple):
    """Where the browser goes after an action, and what it is told there."""

    to: str
    notice: Notice | None = None


Page = Callable[[Visit], Values]
Action = Callable[[Visit], Done]
PAGES: dict[str, tuple[str, Page]] = {}
ACTIONS: dict[str, Action] = {}


def page(name: str, template: str) -> Callable[[Page], Page]:
    """The function gives the template its values. A template that starts with `_` is a part of a page."""

    def register(values: Page) -> Page:
        PAGES[name] = template, values
        return values

    return register


def action(name: str) -> Callable[[Action], Action]:
    return lambda act: ACTIONS.setdefault(name, act)


def url(page: str = "", /, **query: object) -> str:
    """Within the project that is shown. Users' text goes in the query, never in the path."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"./{page}{'?' * bool(given)}{given}"


def url_in(project: str, page: str = "", /, **query: object) -> str:
    """Within the project that has this id."""
    return f"/ui/{quote(project or NO_PROJECT, safe='')}{url(page, **query).removeprefix('.')}"


def fingerprint(shown: Iterable[Memory], *more: object) -> str:
    """A form carries it as `seen`, so that its action can tell whether the page still shows what is so."""
    return hashlib.sha256(json.dumps([[(each.id, each.status) for each in shown], more]).encode()).hexdigest()[:16]


def further(limit: int, found: int) -> int:
    """The limit of the next, longer page, or 0 if there is none."""
    return 3 * limit if limit < min(found, MOST_ROWS) else 0


def told(outcome: str, result: Remembered | Consolidated) -> str:
    """A warning may say that the change only waits for review, so it stands in for the outcome."""
    removed = [f"Secrets were removed: {', '.join(result.redacted)}."] if result.redacted else []
    return " ".join([*(result.warnings or [outcome]), *removed])
