"""What frameworks and plain chat loops stand on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from engram.api.connection import Connection
from engram.core.checks import optional_text
from engram.core.records import Turn
from engram.core.requests import Entry, When, from_mappings
from engram.features.briefing.working_memory import WorkingMemory
from engram.features.items.values import Item, ItemChange, ItemFilter
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.features.briefing import working_memory
    from engram.features.items import items, values
    from engram.memories import log
else:
    working_memory = LazyModule("engram.features.briefing.working_memory")
    items = LazyModule("engram.features.items.items")
    values = LazyModule("engram.features.items.values")
    items = LazyModule("engram.features.items.items")
    log = LazyModule("engram.memories.log")


class FrameworkMethods(Connection):
    def working_memory(
        self, prompt: str, *, session: str, budget: int = 4000, audience: str = "private"
    ) -> WorkingMemory:
        """The briefing, running summary, top matches and recent turns for answering `prompt`, in `budget` tokens."""
        return self._run(working_memory.working_memory, prompt, session, budget, audience)

    def record_exchange(
        self,
        prompt: str,
        reply: str | None,
        *,
        session: str,
        speaker: str | None = None,
        at: When | None = None,
        ref: str | None = None,
    ) -> list[Turn]:
        """Log a prompt and its reply, if any, together. An exchange with the same session and `ref` is logged once."""
        is_silent = reply is None or (isinstance(reply, str) and not reply.strip())
        said = {"user": prompt} if is_silent else {"user": prompt, "assistant": reply or ""}
        ref = optional_text(ref, "ref")
        entries = [
            Entry(
                text=text,
                session=session,
                role=role,
                speaker=speaker if role == "user" else None,
                at=at,
                ref=ref,
                event=ref and _event(session, ref, role),
            )
            for role, text in said.items()
        ]
        return self._run(log.log, self._keepable(entries), True)

    # Paths and data are checked here too, because what is sent to a server is redacted and made JSON on the way.

    def put_items(self, collection: str, changes: Iterable[Mapping[str, Any]]) -> None:
        """Make all of these changes or none. Each has a `path` and its `data`, which is None to delete the item."""
        checked = [values.checked_change(each) for each in from_mappings(ItemChange, changes)]
        self._run(items.put_items, collection, checked)

    def item(self, collection: str, path: Sequence[str]) -> Item | None:
        """The item at this path, as it was stored but for secrets."""
        return self._run(items.get_item, collection, values.checked_path(path))

    def items(
        self,
        collection: str,
        under: Sequence[str] = (),
        *,
        query: str | None = None,
        having: dict[str, Any] | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Item]:
        """The items beneath a path whose fields match `having`: the oldest first, or the best for `query` first."""
        path = values.checked_path(under, may_be_empty=True)
        return self._run(items.find_items, collection, path, query, ItemFilter(data=having), limit, offset)

    def item_folders(self, collection: str) -> list[tuple[str, ...]]:
        """The paths that have an item directly beneath them, sorted."""
        return self._run(items.item_folders, collection)


def _event(*parts: str) -> str:
    import hashlib

    return f"exchange:{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}"
