"""What a page or an action is given, and what it gives back."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from engram.api import Engram
from engram.domain.errors import InvalidInput
from engram.serve.web.logins import Login, Notice


@dataclass(frozen=True)
class Visit:
    memory: Engram
    login: Login
    fields: QueryParams
    """The query of a GET, or the form of a POST."""

    def text(self, name: str) -> str:
        return self.fields.get(name, "").replace("\r\n", "\n")

    def optional(self, name: str) -> str | None:
        return self.text(name).strip() or None

    def number(self, name: str, default: int, most: int = 1_000_000) -> int:
        given = self.optional(name) or str(default)
        if not re.fullmatch("[0-9]{1,18}", given):
            raise InvalidInput(f"The {name} is not a whole number from 0 up. Give one, such as {default}.")
        return min(int(given), most)


@dataclass(frozen=True)
class Page:
    template: str
    values: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Done:
    """Where the browser goes after an action, and what it is told there."""

    to: str
    notice: Notice | None = None


def url(page: str = "", /, **query: object) -> str:
    """Users' text goes in the query, never in the path."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"/ui/{page}{'?' * bool(given)}{given}"
