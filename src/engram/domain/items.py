"""Items: JSON objects that a framework stores by path. They are kept as given, apart from memories."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Item:
    path: tuple[str, ...]
    data: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    revision: int
    """Changes with every write of the item."""
    score: float | None = None
    """How well it matches a query. None without one, and for an item that is not searched."""


@dataclass(frozen=True, kw_only=True)
class ItemChange:
    """One entry of `put_items`."""

    path: list[str]
    data: dict[str, Any] | None
    """None deletes the item."""
    searched: list[str] | None = None
    """The texts by which a query finds it. None: all the text in `data`."""
    if_revision: int | None = None
    """The revision that the item must still have; 0 if there must be no item."""


@dataclass(frozen=True, kw_only=True)
class ItemFilter:
    data: dict[str, Any] | None = None
    """What the items' fields must be, or operators such as `{"$gt": 3}`."""
