"""What follows from `Memory` and `Draft`: the columns, and which fields are checked, searched, erased and written out.

Code that treats fields alike takes their names from here. To add a field, see `Draft`; nothing changes in this file.
"""

from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from engram.core.kinds import Choice
from engram.core.limits import NOTE_CHARS
from engram.core.records import Draft, Memory
from engram.core.requests import Filters

# Worked out as a row is read.
_DERIVED = ("type", "domain", "scope", "project", "notes")
# The only strings that are not free text. A key is made of words, but is unique, so forgetting gives it a new one.
_NAMES = ("id", "key", "namespace", "author", "superseded_by")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True, kw_only=True)
class Field:
    """An argument of `remember`. `argument` sets `help` and whatever follows it."""

    name: str
    sort: type
    """The type in `Memory`, if it is stored under this name. That decides how it is checked."""
    help: str
    metavar: str | None = None
    """What the command's help calls its value."""
    label: str | None = None
    """With one, agents and people are shown the field beneath the memory's text."""
    limit: int = NOTE_CHARS
    """The most characters of a text."""
    updatable: bool = True
    searched: bool = True
    """Whether `recall` goes by the words of a text."""
    is_claim: bool = True
    """Whether a text is part of what the memory says, and not a mere label such as a URL or an id.

    An agent that saves in the user's name must then quote it, and an agent's edit of it makes the memory the agent's.
    """
    is_detail: bool = True
    """Whether an optional field belongs to the claim, and not to one telling of it, as its source does.

    It is then written into notes, and survives a repeat of the claim. A new claim under the same key starts without.
    """

    def read(self, text: str) -> Any:
        """A value as a note spells it. What cannot be read is returned as it is, for `remember` to refuse."""
        with suppress(ValueError, KeyError):
            if self.sort is bool:
                return _TRUTH[text.lower()]
            if self.sort in (int, float):
                return self.sort(text.replace(",", "."))
        return text


def _sort(hint: Any) -> type:
    last = [each for each in get_args(hint) if each is not NoneType][-1] if isinstance(hint, UnionType) else hint
    sort: type = get_origin(last) or last
    return sort


_HINTS = {each.name: each.type for each in fields(Memory)}
COLUMNS = {name: _sort(hint) for name, hint in _HINTS.items() if name not in _DERIVED}
FIELDS = {
    each.name: Field(name=each.name, sort=_sort(_HINTS.get(each.name, each.type)), **each.metadata)
    for each in fields(Draft)
}
STORED = tuple(name for name in FIELDS if name in _HINTS)
"""The arguments that a memory holds under the same name."""
OPTIONAL = tuple(name for name in STORED if NoneType in get_args(_HINTS[name]))
"""Those of them that may be None."""
DETAILS = tuple(name for name in OPTIONAL if FIELDS[name].is_detail)
"""The why, the trigger and their like: what a statement may add to its text."""
UPDATABLE = tuple(name for name, each in FIELDS.items() if each.updatable)
TEXTS = tuple(name for name, sort in COLUMNS.items() if sort is str and name not in _NAMES)
"""All of these are redacted on the way in, and searched by `forget` and for secrets. No declaration can exempt one."""
WORDING = tuple(name for name in STORED if name in TEXTS and FIELDS[name].is_claim)
"""The texts that make up what a memory says."""
FILTERED = tuple(each.name for each in fields(Filters) if each.name in TEXTS)
SEARCHED = tuple(name for name in STORED if name in TEXTS and FIELDS[name].searched)

for _name, _type in COLUMNS.items():
    if _name != "data" and _type not in (str, bool, int, float, datetime) and not issubclass(_type, Choice):
        raise TypeError(f"Text in a {_type.__name__} would escape `forget`. Make Memory.{_name} a str, or use `data`.")


def details_of(memory: Memory) -> dict[str, str]:
    """Those that are set, as a note spells them."""
    values = {name: getattr(memory, name) for name in DETAILS}
    return {name: str(it).lower() if isinstance(it, bool) else str(it) for name, it in values.items() if it is not None}


def wording_of(memory: Memory) -> list[str]:
    return [text for name in WORDING if (text := getattr(memory, name))]
