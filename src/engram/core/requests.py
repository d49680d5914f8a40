"""What callers ask for, as they gave it. The operations validate these."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, fields
from datetime import datetime
from typing import Any, TypeVar

from engram.core import limits
from engram.core.checks import checked_list
from engram.core.errors import InvalidInput

When = datetime | str
Names = Collection[str]
"""An operation's list of ids, names or paths. A caller may give any iterable, or one string."""
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """The arguments of `log`."""

    text: str
    session: str
    role: str = "user"
    speaker: str | None = None
    at: When | None = None
    ref: str | None = None
    origin: str | None = None
    event: str | None = None
    """A name for this delivery: a second entry with the same one is not logged again."""


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Which memories `recall`, `list` and `select` consider.

    A line that names a text field of `Memory` filters by its exact value, and gives the commands their option.
    """

    kind: str | None = None
    type: str | None = None
    domain: str | None = None
    layer: str | None = None
    scope: str | None = None
    namespace: str | None = None
    status: str | None = None
    origin: str | None = None
    personal: bool | None = None
    since: When | None = None
    before: When | None = None
    as_of: When | None = None
    audience: str = "private"


def listed(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else checked_list(given, "entries in a list")


def from_mappings(request: type[T], items: Iterable[Mapping[str, Any]]) -> list[T]:
    if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping):
        raise InvalidInput(f"Expected a list of dicts, not {type(items).__name__}. Use [{{'text': ...}}].")
    return checked_list(_within_size(request, items), "items", limits.BATCH_ITEMS)


def _within_size(request: type[T], items: Iterable[Mapping[str, Any]]) -> Iterator[T]:
    size = 0
    for item in items:
        yield from_mapping(request, item)
        if (size := size + sum(len(each) for each in item.values() if isinstance(each, str))) > limits.BATCH_CHARS:
            raise InvalidInput(
                f"The items have more characters than the limit of {limits.BATCH_CHARS:,}. Pass fewer at a time."
            )


def from_mapping(request: type[T], given: Mapping[str, Any]) -> T:
    """Build a request from a dict of arguments, naming what is wrong with its keys."""
    known = {each.name: each for each in fields(request)}  # type: ignore[arg-type]
    if not isinstance(given, Mapping):
        raise InvalidInput(f"Expected a dict of arguments, not {type(given).__name__}. Use {{'text': ...}}.")
    if unknown := [name for name in given if name not in known]:
        raise InvalidInput(f"Unknown argument {unknown[0]!r}. Use any of: {', '.join(known)}.")
    if absent := [name for name, each in known.items() if each.default is MISSING and name not in given]:
        raise InvalidInput(f"The argument {absent[0]!r} is missing. Add it.")
    return request(**given)
