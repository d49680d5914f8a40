"""One connection to PostgreSQL: statements that are prepared and sent together, and noticing a frozen server.

A round trip costs both sides far more than a small statement does. This uses libpq's pipeline itself, because the
driver's own wakes the server for each statement.
"""

import time
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, TypeVar

import psycopg
from psycopg import abc, errors
from psycopg.abc import PQGen
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ConnStatus, ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.waiting import Wait

from engram.db.database import Row

T = TypeVar("T")
_MOST_PREPARED, _MOST_SEEN = 300, 2000
# A plan that suited a small table is kept until the table is next analysed, which a long import does not wait for.
_REPLANNED_AFTER = 5000
_names = count()


class Statement(NamedTuple):
    sql: str
    values: Sequence[Any] = ()
    may_prepare: bool = True


class Session(psycopg.Connection[Row]):
    options: dict[str, Any]
    patience: float

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._seen: set[str] = set()
        self._names: dict[tuple[str, Any], bytes] = {}
        self._since_planning = 0

    def exchange(self, statements: Sequence[Statement]) -> list[PGresult]:
        """Their results, in one round trip. The first fault is raised, and what follows it is not run."""
        self._keep_up(len(statements))
        pgconn, prepares = self.pgconn, self._is_direct
        # Dumped first, so that a value which cannot be sent leaves nothing half sent.
        dumper = self._transformer
        dumped = [
            (dumper.dump_sequence(each.values, [PyFormat.AUTO] * len(each.values)), dumper.types, dumper.formats)
            for each in statements
        ]
        named: dict[tuple[str, Any], bytes] = {}
        is_answer: list[bool] = []
        try:
            pgconn.enter_pipeline_mode()
            for (sql, _, may_prepare), (values, types, formats) in zip(statements, dumped, strict=True):
                name = self._names.get((sql, types)) or named.get((sql, types))
                if not name and prepares and may_prepare and self._recurs(sql):
                    name = named[sql, types] = b"engram_%d" % next(_names)
                    pgconn.send_prepare(name, sql.encode(), types)
                    is_answer.append(False)
                if name and may_prepare:
                    pgconn.send_query_prepared(name, values, formats, Format.BINARY)
                else:
                    pgconn.send_query_params(sql.encode(), values, types, formats, Format.BINARY)
                is_answer.append(True)
            pgconn.pipeline_sync()
            results = self.wait(self._results())
            pgconn.exit_pipeline_mode()
        except BaseException:
            pgconn.finish()  # there is no telling what is still to come from it
            raise
        if fault := next((each for each in results if each.status == ExecStatus.FATAL_ERROR), None):
            raise errors.error_from_result(fault)
        self._names |= named
        return [each for each, wanted in zip(results, is_answer, strict=True) if wanted]

    def rows_of(self, result: PGresult) -> list[Row]:
        self._transformer.set_pgresult(result)
        rows: list[Row] = self._transformer.load_rows(0, result.ntuples, tuple)
        self._transformer.set_pgresult(None)
        return rows

    @cached_property
    def _transformer(self) -> abc.Transformer:
        return Transformer(self)

    @cached_property
    def _is_direct(self) -> bool:
        """A pooler makes up the id that it gives its client, and may run each transaction on another connection."""
        return self.execute("SELECT pg_backend_pid()").fetchall() == [(self.info.backend_pid,)]

    def _recurs(self, sql: str) -> bool:
        if sql in self._seen:
            return True
        if len(self._seen) >= _MOST_SEEN:
            self._seen.clear()
        self._seen.add(sql)
        return False

    def _keep_up(self, statements: int) -> None:
        """Apart from the pipeline, in which nothing may come before a BEGIN."""
        self._since_planning += statements
        if len(self._names) >= _MOST_PREPARED:
            self._names.clear()
            self.execute("DEALLOCATE ALL")
        elif self._names and self._since_planning > _REPLANNED_AFTER:
            self._since_planning = 0
            self.execute("DISCARD PLANS")

    def _results(self) -> PQGen[list[PGresult]]:
        pgconn, results = self.pgconn, list[PGresult]()
        while pgconn.flush():
            if (yield Wait.RW):
                pgconn.consume_input()
        while True:
            while pgconn.is_busy():
                if (yield Wait.R):
                    pgconn.consume_input()
            if result := pgconn.get_result():
                if result.status == ExecStatus.PIPELINE_SYNC:
                    return results
                results.append(result)
            elif pgconn.status == ConnStatus.BAD:
                raise errors.OperationalError("the connection is lost")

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
