"""One store's index in Meilisearch, over its HTTP API."""

import http.client
import json
import os
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from engram.domain.errors import SettingsError, StoreError, StoreUnavailable
from engram.domain.settings import MeilisearchSettings

KEY_VARIABLE = "ENGRAM_MEILISEARCH_KEY"
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
_SEARCHED = ("title", "text", "why", "trigger")
COLUMNS = ("id", "namespace", "project", *_SEARCHED)
_LAYOUT = {
    "searchableAttributes": _SEARCHED,
    "filterableAttributes": ["namespace", "project"],
    # Searches give ids alone, so that what a caller reads always comes from the database.
    "displayedAttributes": ["id"],
}
_POLL_SECONDS = 0.05


class Index:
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
        common = {"indexUid": self.name, "filter": visible, "limit": self._settings.candidates}
        answer = self._call("POST", "/multi-search", {"queries": [{"q": word, **common} for word in words]})
        try:
            return [[str(hit["id"]) for hit in result["hits"]] for result in answer["results"]]
        except (KeyError, TypeError):
            raise StoreError(f"{self.label} has no index of this store. Run `engram meilisearch`.") from None

    def _finish(self, method: str, path: str, body: object = None) -> None:
        """Meilisearch only queues a write, and it may still fail."""
        deadline = time.monotonic() + self._settings.write_seconds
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
