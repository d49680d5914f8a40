"""The operation `changes`: what happened to memories, in order, from a cursor on."""

import base64
import heapq
import json
from contextlib import suppress
from itertools import islice

from engram.domain.checks import checked_count, optional_text
from engram.domain.errors import InvalidInput
from engram.domain.kinds import Event
from engram.domain.records import Change, Changes
from engram.domain.times import from_micros
from engram.runtime import Context
from engram.store import feed, memories

NOW = "now"
_MOST_CHANGES = 1000


def changes(ctx: Context, after: str | None, namespace: str | None, limit: int) -> Changes:
    """Changes to the memories that the caller may read, in every project, oldest first."""
    limit, only = min(checked_count(limit, "limit", 1), _MOST_CHANGES), optional_text(namespace, "namespace")
    with ctx.read() as (db, view):
        reached = {name: feed.head(db, name) for name in view.versions} if after == NOW else _positions(after)
        names = [name for name in view.versions if only in (None, name)]
        streams = [feed.following(db, name, reached.get(name, 0), limit + 1) for name in names]
        # Merging keeps each namespace's own order, even where writers' clocks disagree.
        entries = list(islice(heapq.merge(*streams, key=lambda entry: entry.at), limit))
        stored = {each.id: each for each in memories.select(db, memories.with_ids({e.memory for e in entries}))}
    return Changes(
        changes=[
            Change(
                event=Event(entry.event),
                id=entry.memory,
                namespace=entry.namespace,
                agent=entry.agent,
                at=from_micros(entry.at),
                memory=stored.get(entry.memory),
            )
            for entry in entries
        ],
        cursor=_cursor(reached | {entry.namespace: entry.position for entry in entries}),
        more=sum(map(len, streams)) > limit,
    )


def _cursor(positions: dict[str, int]) -> str:
    """A position for each namespace. One counter for all would make every writer wait for every other."""
    return base64.urlsafe_b64encode(json.dumps(positions, separators=(",", ":")).encode()).decode().rstrip("=")


def _positions(cursor: object) -> dict[str, int]:
    if cursor is None:
        return {}
    if isinstance(cursor, str):
        with suppress(ValueError, RecursionError):
            read = json.loads(base64.urlsafe_b64decode(f"{cursor}=="))
            if isinstance(read, dict) and all(type(each) is int and 0 <= each < 2**63 for each in read.values()):
                return read
    raise InvalidInput(f"That is not a cursor. Give the one that the last call returned, or {NOW!r}, or none.")
