"""Counts how often memories are used, without ever making a reader wait."""

import threading
import time
from collections.abc import Iterable
from datetime import datetime

from engram.core.errors import StoreError, WriteUnconfirmed
from engram.core.times import to_micros
from engram.db.database import Database

_FLUSH_SECONDS = 30


class UseCounter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()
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

    def flush(self) -> None:
        """Write the counts if the store is free right now; else they wait for the next try."""
        with self._lock:
            self._flushed = time.monotonic()
            if not self._pending:
                return
            try:
                with self._database.write(wait=False) as db:
                    rows = [(uses, at, memory_id) for memory_id, (uses, at) in self._pending.items()]
                    db.run_many("UPDATE memories SET uses = uses + ?, used_at = ? WHERE id = ?", rows)
            except WriteUnconfirmed:
                pass  # better lost than counted twice
            except StoreError:
                return
            self._pending.clear()
