"""Counts how often memories are used, without ever making a reader wait."""

import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from engram.core.errors import StoreError, WriteUnconfirmed
from engram.core.records import Memory
from engram.core.times import from_micros, to_micros
from engram.db.database import Database

_FLUSH_SECONDS = 30
_RETRY_SECONDS = 0.02


class UseCounter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: dict[str, tuple[int, int]] = {}
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._flushed = time.monotonic()

    def count(self, memory_ids: Iterable[str], now: datetime, times: int = 1) -> None:
        """With `times=0` they count as in use, and their rank gains nothing."""
        with self._lock:
            for each in memory_ids:
                self._pending[each] = (self.pending(each) + times, to_micros(now))
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self.flush()

    def pending(self, memory_id: str) -> int:
        return self._pending.get(memory_id, (0, 0))[0]

    def with_pending(self, memory: Memory) -> Memory:
        uses, at = self._pending.get(memory.id, (0, None))
        return memory if at is None else replace(memory, uses=memory.uses + uses, used_at=from_micros(at))

    def flush(self, seconds: float = 0) -> None:
        """Write the counts if the store is free now, or within `seconds`; else they wait for the next try.

        It never queues for a lock, which could put a writer in a deadlock.
        """
        self._flushed = started = time.monotonic()
        while not self._written() and time.monotonic() < started + seconds:
            time.sleep(_RETRY_SECONDS)

    def _written(self) -> bool:
        with self._flushing:
            with self._lock:
                taken = dict(self._pending)
            if not taken:
                return True
            try:
                with self._database.write(wait=False) as db:
                    # In one order, so that of two processes that meet, one gets through.
                    rows = [(uses, at, memory_id) for memory_id, (uses, at) in sorted(taken.items())]
                    db.run_many("UPDATE memories SET uses = uses + ?, used_at = ? WHERE id = ?", rows)
            except WriteUnconfirmed:
                pass  # better lost than counted twice
            except StoreError:
                return False
            with self._lock:
                since = {each: now for each, now in self._pending.items() if now != taken.get(each)}
                self._pending = {each: (uses - taken.get(each, (0,))[0], at) for each, (uses, at) in since.items()}
            return True
