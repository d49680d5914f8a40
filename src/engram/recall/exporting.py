"""Reads everything that a caller may take out, from one snapshot."""

from collections.abc import Callable, Iterator

from engram.runtime import Context
from engram.store import portable
from engram.store.portable import Record

# They let their holder test guesses at what was forgotten, as only a writer otherwise can.
_FOR_WRITERS = ("fingerprints", "fingerprint_keys")


def export_records(ctx: Context) -> list[dict[str, object]]:
    """The rows of the caller's own namespace, and of the shared ones that it reads."""
    found: list[Record] = []
    stream_records(ctx, found.append, all_agents=False)
    return found


def stream_records(ctx: Context, take: Callable[[Record], object], all_agents: bool) -> None:
    """For a caller in the store's own process, which need not hold all rows at once."""
    for record in _records(ctx, all_agents):
        take(record)


def _records(ctx: Context, all_agents: bool) -> Iterator[Record]:
    if all_agents:
        ctx.caller.require_store("Exporting all agents")
    ctx.runtime.uses.flush()
    with ctx.read() as (db, view):
        writable = [name for name in view.versions if ctx.caller.may_write(name)]
        for table in portable.carried().values():
            namespaces = writable if table.name in _FOR_WRITERS else list(view.versions)
            yield from portable.records(db, table, None if all_agents else namespaces)
