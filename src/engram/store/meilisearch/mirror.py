"""Keeps Meilisearch in step with the database through the outbox, and never lets it hold up a caller."""

import hashlib
import logging
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress

from engram.domain.errors import StoreError
from engram.domain.settings import MeilisearchSettings
from engram.store import feed
from engram.store.database import Connection, Database, Row, marks
from engram.store.meilisearch.index import COLUMNS, Index

logger = logging.getLogger("engram")
_BATCH = 2000
_BATCH_CHARS = 10_000_000
_ENQUEUE = "INSERT INTO outbox (namespace, memory)"


class Mirror:
    def __init__(self, database: Database, settings: MeilisearchSettings) -> None:
        self._database, self._settings = database, settings
        with database.read() as db:
            ((secret,),) = db.rows("SELECT value FROM meta WHERE name = 'fingerprint_key'")
        # Stores can share a Meilisearch, and a migrated store keeps its index.
        self.index = Index(settings, f"engram-{hashlib.sha256(secret.encode()).hexdigest()[:12]}")
        self._draining = threading.RLock()
        self._state = threading.Condition()
        self._asked = self._tried = 0
        self._sender: threading.Thread | None = None
        self._is_closed = self._has_failed = False
        self._resting_until = 0.0

    def enqueue(self, db: Connection) -> bool:
        """Put this transaction's changes in the outbox. Returns whether there were any."""
        return db.run(f"{_ENQUEUE} SELECT namespace, memory FROM {feed.UNSIGNED}") > 0

    def drain(self) -> int:
        """Send all that waits, and return how many entries that was. What is not confirmed stays in the outbox."""
        with self._draining:
            if not self.index.is_set_up():
                self._enqueue_all()
                self.index.set_up()
            sent = 0
            while not self._is_closed and (some := self._send_some()):
                sent += some
            self._resting_until = 0
            return sent

    def rebuild(self) -> int:
        with self._draining:
            self.index.drop()
            return self.drain()

    def drain_soon(self) -> None:
        """In the background, trying again for as long as the store is open."""
        with self._state:
            self._asked += 1
            self._state.notify_all()
            if self._sender is None:
                self._sender = threading.Thread(target=self._keep_sending, name="engram-meilisearch", daemon=True)
                self._sender.start()

    def catch_up(self) -> bool:
        """Wait a moment for the background. Returns whether it has sent all that it was asked to."""
        with self._state:
            asked = self._asked
            return (
                self._state.wait_for(lambda: self._tried >= asked, self._settings.wait_seconds) and not self._has_failed
            )

    def search(self, words: Sequence[str], namespaces: Collection[str], projects: Collection[str]) -> list[list[str]]:
        """As `Index.search`, but empty if the answer is late or bad. Meilisearch is then left alone for a while."""
        if time.monotonic() < self._resting_until:
            return []
        answer: Future[list[list[str]]] = Future()

        def ask() -> None:
            try:
                answer.set_result(self.index.search(words, namespaces, projects))
            except StoreError as error:
                answer.set_exception(error)

        # A socket's timeout covers neither the name look-up nor an answer that trickles in.
        threading.Thread(target=ask, daemon=True).start()
        try:
            return answer.result(self._settings.search_seconds)
        except (StoreError, TimeoutError) as error:
            self._resting_until = time.monotonic() + self._settings.retry_seconds
            logger.warning("Searched the database alone. %s", str(error) or f"{self.index.label} was too slow.")
            return []

    def close(self) -> None:
        self.catch_up()
        with self._state:
            self._is_closed = True
            self._state.notify_all()

    def _keep_sending(self) -> None:
        while True:
            with self._state:
                pause = self._settings.retry_seconds if self._has_failed else None
                self._state.wait_for(lambda: self._is_closed or self._asked > self._tried, pause)
                if self._is_closed:
                    return
                asked, has_failed = self._asked, True
            with suppress(StoreError):  # doctor and `engram meilisearch` tell the cause
                self.drain()
                has_failed = False
            with self._state:
                self._tried, self._has_failed = asked, has_failed
                self._state.notify_all()

    def _enqueue_all(self) -> None:
        with self._database.write() as db:
            db.run(f"{_ENQUEUE} SELECT namespace, id FROM memories EXCEPT SELECT namespace, memory FROM outbox")

    def _send_some(self) -> int:
        with self._database.read() as db:
            entries = _next_entries(db)
            ids = {id_ for _, _, id_ in entries}
            rows = _documents(db, ids)
        if not entries:
            return 0
        done: list[Row] = []
        try:
            self.index.remove([id_ for id_ in ids if id_ not in rows])
            self.index.put(list(rows.values()))
            done = entries
        finally:
            self._settle(done, rows)
        return len(entries)

    def _settle(self, done: list[Row], sent: dict[str, Row]) -> None:
        """Another process may have sent a later change, even an erasure, just before ours. Those go again."""
        with self._database.write() as db:
            db.run_many("DELETE FROM outbox WHERE seq = ?", [entry[:1] for entry in done])
            now = _documents(db, sent)
            db.run_many(
                f"{_ENQUEUE} VALUES (?, ?)", [(row[1], id_) for id_, row in sent.items() if now.get(id_) != row]
            )


def _next_entries(db: Connection) -> list[Row]:
    """The oldest, as many as one request can carry."""
    entries, chars = [], 0
    for *entry, length in db.rows(
        "SELECT o.seq, o.namespace, o.memory, (SELECT length(text) FROM memories WHERE id = o.memory)"
        f" FROM outbox o ORDER BY o.seq LIMIT {_BATCH}"
    ):
        entries.append(tuple(entry))
        if (chars := chars + (length or 0)) > _BATCH_CHARS:
            break
    return entries


def _documents(db: Connection, ids: Collection[str]) -> dict[str, Row]:
    columns = ", ".join(f'"{name}"' for name in COLUMNS)
    return {row[0]: row for row in db.rows(f"SELECT {columns} FROM memories WHERE id IN {marks(ids)}", list(ids))}
