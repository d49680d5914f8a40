"""Archiving and erasing by filter: `select` is the preview, and the other two act on what it gave."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from engram.api.memories import MemoryMethods
from engram.core import limits
from engram.core.checks import checked_list, required_text
from engram.core.errors import InvalidInput
from engram.core.memory_marks import is_captured
from engram.core.records import Activity, Erased, Memory
from engram.core.requests import Filters, from_mapping
from engram.language.shape import one_line
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features.forgetting import forget
else:
    forget = LazyModule("engram.features.forgetting.forget")


class BulkMethods(MemoryMethods):
    def select(
        self, /, *, containing: str | None = None, captured: bool = False, **filters: Any
    ) -> builtins.list[Memory]:
        """The memories that meet every filter, for `archive_many` or `forget_many`. It needs at least one.

        It takes the filters of `list`, but keeps to your own namespace unless `namespace` names another.
        `containing` is text in the memory, its title or its why, in any case.
        `captured` keeps those that Engram took from the log by itself.
        """
        if containing is None and not captured and from_mapping(Filters, filters) == Filters():
            raise InvalidInput("Without a filter that would be every memory. Give one, such as kind or containing.")
        words = "" if containing is None else _folded(required_text(containing, "text to look for"))
        if filters.get("namespace") is None:
            filters["namespace"] = self.caller.agent
        return [
            each
            for each in self.list(**filters)
            if (is_captured(each) or not captured)
            and any(words in _folded(text) for text in (each.text, each.title, each.why or ""))
        ]

    def archive_many(self, memories: Iterable[Memory | str]) -> Activity | None:
        """Archive these memories or ids, all or none. Returns the one entry that `undo` takes back, if any changed."""
        return self._run(forget.archive_many, _ids(memories))

    def forget_many(self, memories: Iterable[Memory | str]) -> Erased:
        """Erase these memories or ids as `forget` does, all or none. Its `remains` is for the first 20."""
        erased = Erased(self._run(forget.forget_many, _ids(memories)))
        self._erase_from_mirrors()
        erased.blanked, erased.remains = (
            {},
            self._remains([each.text.rstrip(".") or "." for each in erased[:20]], erased),
        )
        return erased


def _folded(text: str) -> str:
    return one_line(text).casefold()


def _ids(memories: Iterable[Memory | str]) -> list[str]:
    given = checked_list(memories, "memories", limits.BATCH_ITEMS)
    return [each.id if isinstance(each, Memory) else each for each in given]
