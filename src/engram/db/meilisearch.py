"""Keeps Meilisearch in step with the database through the outbox, and never lets it hold up a caller."""

import hashlib
import http.client
import json
import logging
import os
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from engram.core.errors import SettingsError, StoreError, StoreUnavailable
from engram.core.fields import SEARCHED
from engram.core.settings import MeilisearchSettings
from engram.db import feed, meta
from engram.db.database import Connection, Database, Row, marks
from engram.db.holdings import Holding, Kept, declare

logger = logging.getLogger("engram")
KEY_VARIABLE = "ENGRAM_MEILISEARCH_KEY"
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
_SEARCHED = ("title", *(name for name in SEARCHED if name != "title"))  # the first counts most
COLUMNS = ("id", "namespace", "project", *_SEARCHED)
_LAYOUT = {
    "searchableAttributes": _SEARCHED,
    "filterableAttributes": ["namespace", "project"],
    # Searches give ids alone, so that what a caller reads always comes from the database.
    "displayedAttributes": ["id"],
}
_POLL_SECONDS = 0.05
_MOST_CANDIDATES = 100  # for one misspelt word
_WRITE_SECONDS = 120  # to index one batch
_BATCH = 2000
_BATCH_CHARS = 10_000_000
_ENQUEUE = "INSERT INTO outbox (namespace, memory)"
_RETRY_SECONDS = 30  # how long Meilisearch is left alone after a failure
_CATCH_UP_SECONDS = 1  # how long `forget` and closing wait for it


class Index:
    """One store's index, over the HTTP API."""

    def __init__(self, settings: MeilisearchSettings, name: str) -> None:
        self.name, self._path, self._settings = name, f"/indexes/{name}", settings
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        try:
            self._url = urlsplit(settings.url)
            is_plain = self._url.port != 0 and self._url.hostname and "@" not in self._url.netloc
        except ValueError:
            is_plain = False
        if not is_plain or self._url.scheme not in _CONNECTIONS:
            raise SettingsError("The setting meilisearch.url is not a plain URL. Use one like http://127.0.0.1:7700.")
        self.label = f"Meilisearch at {settings.url}"

    def is_set_up(self) -> bool:
        return bool(self._call("GET", f"{self._path}/settings/filterable-attributes"))

    def set_up(self) -> None:
        self._finish("PATCH", "/settings", _LAYOUT)

    def drop(self) -> None:
        self._finish("DELETE", "")

    def count(self) -> int:
        return int((self._call("GET", f"{self._path}/stats") or {}).get("numberOfDocuments", 0))

    def put(self, rows: Sequence[Sequence[Any]]) -> None:
        """Each row holds `COLUMNS`."""
        documents = [
            {"id": id_, "namespace": _exact(namespace), "project": _exact(project)}
            | dict(zip(_SEARCHED, texts, strict=True))
            for id_, namespace, project, *texts in rows
        ]
        if documents:
            self._finish("POST", "/documents?primaryKey=id", documents)

    def remove(self, ids: Sequence[str]) -> None:
        if ids:
            self._finish("POST", "/documents/delete-batch", ids)

    def search(self, words: Sequence[str], namespaces: Collection[str], projects: Collection[str]) -> list[list[str]]:
        """For each word, the ids of the memories that hold something like it, best first."""
        visible = [f"namespace IN {_listed(namespaces)}", f"project IN {_listed(projects)}"]
        common = {"indexUid": self.name, "filter": visible, "limit": _MOST_CANDIDATES}
        answer = self._call("POST", "/multi-search", {"queries": [{"q": word, **common} for word in words]})
        try:
            return [[str(hit["id"]) for hit in result["hits"]] for result in answer["results"]]
        except (KeyError, TypeError):
            raise StoreError(f"{self.label} has no index of this store. Run `engram meilisearch`.") from None

    def _finish(self, method: str, path: str, body: object = None) -> None:
        """Meilisearch only queues a write, and it may still fail."""
        deadline = time.monotonic() + _WRITE_SECONDS
        task = self._call(method, self._path + path, body) or {}
        while task.get("status") in ("enqueued", "processing"):
            if time.monotonic() > deadline:
                raise StoreUnavailable(f"{self.label} is too busy to finish a write. Try again later.")
            time.sleep(_POLL_SECONDS)
            task = self._call("GET", f"/tasks/{task.get('taskUid', task.get('uid'))}") or {}
        error = task.get("error") or {}
        if task.get("status") != "succeeded" and error.get("code") != "index_not_found":
            raise StoreError(f"{self.label} failed a write ({error.get('code', 'no reason given')}). See its log.")

    def _call(self, method: str, path: str, body: object = None) -> Any:
        """None if there is no such index. It follows no redirect and uses no proxy."""
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        content = None if body is None else json.dumps(body).encode()
        try:
            connect = _CONNECTIONS[self._url.scheme]
            with closing(connect(self._url.netloc, timeout=self._settings.request_seconds)) as connection:
                connection.request(method, self._url.path.rstrip("/") + path, content, headers)
                with connection.getresponse() as response:
                    status, answer = response.status, json.load(response)
        except OSError as error:
            cause = error.strerror or error
            raise StoreUnavailable(
                f"{self.label} does not answer ({cause}). Start it, or mend meilisearch.url."
            ) from None
        except (http.client.HTTPException, ValueError):
            status, answer = 0, None
        code = answer.get("code") if isinstance(answer, dict) else None
        if status in (401, 403):
            raise StoreError(f"{self.label} refused the key. Put a valid one in {KEY_VARIABLE}.")
        if code == "index_not_found":
            return None
        if status not in (200, 202) or not isinstance(answer, dict | list):
            raise StoreError(f"{self.label} gave an unexpected answer ({code or status}). Check meilisearch.url.")
        return answer


def _exact(name: str) -> str:
    """Filters ignore case and accents, and namespaces do not."""
    return f"x{name.encode().hex()}"


def _listed(names: Collection[str]) -> str:
    return f"[{', '.join(map(_exact, names))}]"


class Mirror:
    """A write notes its memories in the table `outbox`, and a thread sends them on."""

    def __init__(self, database: Database, settings: MeilisearchSettings) -> None:
        self._database, self._settings = database, settings
        with database.read() as db:
            secret = meta.secret(db)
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
            return self._state.wait_for(lambda: self._tried >= asked, _CATCH_UP_SECONDS) and not self._has_failed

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
            self._resting_until = time.monotonic() + _RETRY_SECONDS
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
                pause = _RETRY_SECONDS if self._has_failed else None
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


declare(Holding("outbox", Kept.LIVE, outlives=("memory",)))
