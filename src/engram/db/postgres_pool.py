"""Connections to PostgreSQL: the address, a pool that outlives a restart, and errors that never show the password."""

import logging
import os
import re
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq.abc import PGresult
from psycopg_pool import ConnectionPool, PoolTimeout

from engram.core.errors import InvalidInput, StoreError, StoreUnavailable
from engram.core.settings import StoreSettings
from engram.db.postgres_session import Session, Statement

_DEFAULTS = {"application_name": "engram", "keepalives_idle": "30", "tcp_user_timeout": "30000"}
_CONNECT_SECONDS = 5
_POOL_SECONDS = 0.5
"""How long the pool may take to supply a connection before the server is asked why."""
_SPARE_TRIES = 10
_REFUSED = re.compile(r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied")
_FULL = re.compile(r"too many (?:clients|connections)|connection slots are reserved")
_FAULTS: dict[type[psycopg.Error], str] = {
    errors.DiskFull: "cannot grow: its disk is full. Free some space and try again.",
    errors.ReadOnlySqlTransaction: "is read-only. Give the address of the primary server.",
    errors.QueryCanceled: "cancelled a statement, and nothing was changed. Raise the role's statement_timeout.",
    errors.DuplicateTable: "holds another program's tables. It was left untouched; give Engram a database of its own.",
}
# The pool warns of each lost connection, which Python would print where no logging is set up.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class Pool:
    def __init__(self, url: str, settings: StoreSettings) -> None:
        self._options = options = _options_of(url)
        self.label = _label_of(options)
        self._settings = settings
        if not self._await_server(deadline=0):
            raise self._full()
        # Apart, so that writers who queue for a lock cannot keep readers waiting.
        self._readers, self._writers = (threading.Semaphore(settings.connections) for _ in range(2))
        self._pool = ConnectionPool(
            connection_class=Session,
            kwargs={"autocommit": True, "prepare_threshold": None, **options},
            min_size=0,
            max_size=2 * settings.connections,
            reconnect_timeout=0,  # its own tries grow ever rarer, so a server that is back would be found late
            open=True,
        )
        self.close = weakref.finalize(self, self._pool.close)

    @contextmanager
    def transaction(
        self, begin: Sequence[Statement], *, writes: bool, wait: bool = True
    ) -> Iterator[tuple[Session, list[PGresult]]]:
        """A connection on which `begin` has run, and the results. What the block does not commit is rolled back."""
        if self._pool.closed:
            raise StoreError(f"The store {self.label} is closed. Make a new Engram to use it again.")
        places = self._writers if writes else self._readers
        if not places.acquire(timeout=self._settings.busy_seconds if wait else 0):
            raise StoreUnavailable(f"All connections to {self.label} are busy. Try again, or raise store.connections.")
        try:
            raw, results = self._begun(begin, wait)
            try:
                yield raw, results
            finally:
                self._give_back(raw)
        except psycopg.Error as error:
            raise self._translated(error) from None  # the driver's details can quote rows
        finally:
            places.release()

    def _begun(self, begin: Sequence[Statement], wait: bool) -> tuple[Session, list[PGresult]]:
        """Beginning is also the test of a connection, and the only step that is safe to repeat."""
        patience = min(self._settings.reconnect_seconds, self._settings.busy_seconds) if wait else 0
        deadline = time.monotonic() + patience
        for _ in range(self._pool.max_size + _SPARE_TRIES):  # a restart breaks every connection that it holds
            if not (raw := self._connection(deadline, wait)):
                continue
            raw.options, raw.patience = self._options, max(self._settings.reconnect_seconds, 1)
            try:
                return raw, raw.exchange(begin)
            except BaseException as error:
                is_lost = raw.broken and isinstance(error, psycopg.Error)
                self._give_back(raw)
                if not is_lost:
                    raise
        raise StoreUnavailable(f"Cannot get a working connection to {self.label}, and nothing was changed. Try again.")

    def _connection(self, deadline: float, wait: bool) -> Session | None:
        """None if the server was away, and is back."""
        with suppress(PoolTimeout):
            return self._pool.getconn(_POOL_SECONDS)
        if self._await_server(deadline):
            return None
        try:  # for one of those that this process has
            return self._pool.getconn(self._settings.busy_seconds if wait else _POOL_SECONDS)
        except PoolTimeout:
            raise self._full() from None

    def _full(self) -> StoreUnavailable:
        remedy = "Raise its max_connections, or lower store.connections or server.workers."
        return StoreUnavailable(f"{self.label} takes no more connections. {remedy}")

    def _give_back(self, raw: Session) -> None:
        with suppress(psycopg.Error):
            raw.rollback()
        self._pool.putconn(raw)

    def _await_server(self, deadline: float) -> bool:
        """Whether it has room. This connects without the pool, which reports any refusal as a mere timeout."""
        while True:
            try:
                psycopg.connect(**self._options).close()
            except psycopg.Error as error:
                cause = _cause(error)
                if _REFUSED.search(cause) or not isinstance(error, psycopg.OperationalError):
                    remedy = "Check the user, the password and the database's name in its address."
                    raise StoreError(f"Cannot open {self.label}: {cause}. {remedy}") from None
                if _FULL.search(cause):
                    return False
                if time.monotonic() > deadline:
                    remedy = "Check that PostgreSQL is running there, and try again."
                    raise StoreUnavailable(f"Cannot reach {self.label}: {cause}. {remedy}") from None
                time.sleep(0.1)
            else:
                return True

    def _translated(self, error: psycopg.Error) -> StoreError:
        state = error.sqlstate or ""
        if fault := _FAULTS.get(type(error)):
            return StoreError(f"{self.label} {fault}")
        if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
            return StoreUnavailable(f"{self.label} is locked by another program. Try again when that has finished.")
        if state.startswith(("08", "57")) or (not state and isinstance(error, psycopg.OperationalError)):
            return StoreUnavailable(f"The connection to {self.label} was lost, and nothing was changed. Try again.")
        if 'extension "vector"' in str(error):
            return StoreError(
                f"{self.label} lacks pgvector. Install it on the server, and have an administrator run "
                "CREATE EXTENSION vector in that database."
            )
        if isinstance(error, errors.InsufficientPrivilege):
            return StoreError(f"{self.label} refused: {_cause(error)}. Connect as the owner of the database.")
        return StoreError(f"{self.label} failed: {_cause(error)}. PostgreSQL's log has the details.")


def _options_of(url: str) -> dict[str, Any]:
    given = None
    # With a bare @ or / in a password, part of it is taken for the host or the database, which messages show.
    if re.fullmatch(r"\w+://(?:[^@/]*@)?[^@\0]*", url):
        with suppress(psycopg.Error, UnicodeError):
            given = conninfo_to_dict(url)
    if given is None or not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
        raise InvalidInput(
            "The store's address is not a valid PostgreSQL URL. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with %40 for @, %2F for / and %25 for % in the password."
        )
    timeout = {} if "PGCONNECT_TIMEOUT" in os.environ else {"connect_timeout": _CONNECT_SECONDS}
    return {**_DEFAULTS, **timeout, **given, "client_encoding": "UTF8"}


def _label_of(options: dict[str, Any]) -> str:
    user = f"{options['user']}@" if "user" in options else ""
    port = f":{options['port']}" if "port" in options else ""
    return f"postgresql://{user}{options.get('host', '')}{port}/{options.get('dbname', '')}"


def _cause(error: psycopg.Error) -> str:
    line = (error.diag.message_primary or str(error)).partition("\n")[0]
    return line.rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
