"""One connection to PostgreSQL: its prepared statements, and noticing a server that has frozen."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.abc import PQGen

from engram.db.database import Row, chunks

T = TypeVar("T")
Cursor = psycopg.RawCursor[Row]
_PREPARED_AFTER, _MOST_PREPARED = 2, 200
# A plan that suited a small table is kept until the table is next analysed, which a long import does not wait for.
_REPLANNED_AFTER = 5000


class Session(psycopg.Connection[Row]):
    options: dict[str, Any]
    patience: float
    _sent = 0

    def send(self, sql: str, values: Sequence[Any], prepare: bool = True) -> Cursor:
        """One statement. Its result is good until the next."""
        self._count(1)
        return self._cursor.execute(sql, values, binary=True, prepare=None if prepare else False)

    def send_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        if len(rows) == 1:  # spares the pipeline
            self.send(sql, rows[0])
            return
        for some in chunks(rows, _REPLANNED_AFTER):
            self._count(len(some))
            self._cursor.executemany(sql, some)

    def script(self, sql: str) -> Cursor:
        """Any number of statements without parameters, in one round trip."""
        return self._cursor.execute(sql, prepare=False)

    def last_rows(self) -> list[Row]:
        while self._cursor.nextset():
            pass
        return self._cursor.fetchall()

    @cached_property
    def _cursor(self) -> Cursor:
        cursor = psycopg.RawCursor(self)
        # A pooler makes up the id that it gives its client, and may run each transaction on another connection.
        is_direct = cursor.execute("SELECT pg_backend_pid()").fetchall() == [(self.info.backend_pid,)]
        self.prepare_threshold, self.prepared_max = _PREPARED_AFTER if is_direct else None, _MOST_PREPARED
        return cursor

    def _count(self, statements: int) -> None:
        if self._sent >= _REPLANNED_AFTER:
            self._sent = 0
            self.script("DISCARD PLANS")
        self._sent += statements

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._watching(gen), *args, **kwargs)

    def _watching(self, steps: PQGen[T]) -> PQGen[T]:
        """A frozen server keeps its sockets open, so no timeout of TCP's notices it, and a long statement is as silent.

        psycopg resumes this several times a second, whether or not the socket is ready.
        """
        due = time.monotonic() + self.patience
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() > due:
                    if self._has_hung():
                        self.pgconn.finish()
                        raise errors.ConnectionTimeout("it does not answer")
                    due = time.monotonic() + self.patience
                wanted = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _has_hung(self) -> bool:
        """Whether a new connection goes unanswered too. A refusal is an answer."""
        try:
            psycopg.connect(**self.options).close()
        except psycopg.Error as error:
            return isinstance(error, errors.ConnectionTimeout)
        return False
