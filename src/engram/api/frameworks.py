"""What frameworks and plain chat loops stand on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from engram.api.connection import Connection
from engram.domain.checks import optional_text
from engram.domain.items import Item, ItemChange, ItemFilter
from engram.domain.records import Turn
from engram.domain.requests import Entry, When, from_mappings
from engram.domain.working import WorkingMemory
from engram.lazy import LazyModule

if TYPE_CHECKING:
    from engram.briefing import working
    from engram.recall import item_search
    from engram.text import item_values
    from engram.write import items as item_writing
    from engram.write import log
else:
    working = LazyModule("engram.briefing.working")
    item_search = LazyModule("engram.recall.item_search")
    item_values = LazyModule("engram.text.item_values")
    item_writing = LazyModule("engram.write.items")
    log = LazyModule("engram.write.log")


class FrameworkMethods(Connection):
    def working_memory(
        self, prompt: str, *, session: str, budget: int = 4000, audience: str = "private"
    ) -> WorkingMemory:
        """The briefing, running summary, top matches and recent turns for answering `prompt`, in `budget` tokens."""
        return self._run(working.working_memory, prompt, session, budget, audience)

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
        checked = [item_values.checked_change(each) for each in from_mappings(ItemChange, changes)]
        self._run(item_writing.put_items, collection, checked)

    def item(self, collection: str, path: Sequence[str]) -> Item | None:
        """The item at this path, as it was stored but for secrets."""
        return self._run(item_search.get_item, collection, item_values.checked_path(path))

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
        path = item_values.checked_path(under, may_be_empty=True)
        return self._run(item_search.find_items, collection, path, query, ItemFilter(data=having), limit, offset)

    def item_folders(self, collection: str) -> list[tuple[str, ...]]:
        """The paths that have an item directly beneath them, sorted."""
        return self._run(item_search.item_folders, collection)


def _event(*parts: str) -> str:
    import hashlib

    return f"exchange:{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}"
