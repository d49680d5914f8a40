"""A LangGraph store, over an agent's items."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from engram.adapters import engram_of, needing_extra
from engram.api import AsyncEngram, Engram
from engram.core.checks import checked_count
from engram.core.errors import InvalidInput
from engram.features.items import values
from engram.features.items.values import exact_data
from engram.language.secrets import redact_data

with needing_extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        get_text_at_path,
    )


class EngramStore(BaseStore):
    """`fields` are the paths within a value that a query searches, unless `put` names others; by default, all of it.

    Stores with different `collection`s see nothing of each other. Closing `memory` is left to its owner.

    Unlike in `InMemoryStore`, `created_at` survives an update, and only a namespace that holds an item is listed.
    With `$gt` and its kin, a missing field does not match, and a bound that is no number is compared as text.
    """

    def __init__(
        self, memory: Engram | AsyncEngram, *, collection: str = "langgraph", fields: Sequence[str] | None = None
    ) -> None:
        self._memory, self._collection = engram_of(memory), collection
        self._fields = [fields] if isinstance(fields, str) else fields

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in `InMemoryStore`, reads see nothing of the batch's writes. Those are made all together or not at all."""
        ops = list(ops)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        if changes := [self._change(op) for op in ops if isinstance(op, PutOp)]:
            self._memory.put_items(self._collection, changes)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            item = self._memory.item(self._collection, (*op.namespace, op.key))
            return Item(**_fields_of(item)) if item else None
        if isinstance(op, SearchOp):
            found = self._memory.items(
                self._collection,
                op.namespace_prefix,
                query=op.query,
                having=op.filter,
                limit=op.limit,
                offset=op.offset,
            )
            return [SearchItem(**_fields_of(each), score=each.score) for each in found]
        if isinstance(op, ListNamespacesOp):
            names = {
                name[: op.max_depth]
                for name in self._memory.item_folders(self._collection)
                if all(_meets(name, condition) for condition in op.match_conditions or ())
            }
            return sorted(names)[checked_count(op.offset, "offset") :][: checked_count(op.limit, "limit")]
        raise InvalidInput(f"A store has no operation {type(op).__name__}. Use those of langgraph.store.base.")

    def _change(self, op: PutOp) -> dict[str, Any]:
        if op.ttl is not None:
            raise InvalidInput("Items never expire. Leave out the ttl, and delete the item when it is due.")
        data = dict(op.value) if isinstance(op.value, Mapping) else op.value
        fields = self._fields if op.index is None else op.index or []
        searched = None
        if data is not None and fields is not None and "$" not in fields:
            # Redacted first: a password is known by its field's name, which the extracted text has lost.
            clean, _ = redact_data(exact_data(data))
            searched = [text for field in fields for text in get_text_at_path(clean, field)]
        return {"path": (*op.namespace, op.key), "data": data, "searched": searched}


def _fields_of(item: values.Item) -> dict[str, Any]:
    times = {"created_at": item.created_at, "updated_at": item.updated_at}
    return {"namespace": item.path[:-1], "key": item.path[-1], "value": item.data, **times}


def _meets(name: tuple[str, ...], condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise InvalidInput(f"Cannot match namespaces by {condition.match_type!r}. Use 'prefix' or 'suffix'.")
    if (spare := len(name) - len(condition.path)) < 0:
        return False
    compared = name if condition.match_type == "prefix" else name[spare:]
    return all(wanted in ("*", label) for wanted, label in zip(condition.path, compared, strict=False))
