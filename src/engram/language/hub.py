"""Downloading a model's files from Hugging Face into its cache, in the layout that the hub's own client reads.

That client is not used, because with what it brings it would take a tenth of the installation.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import httpx2
from filelock import FileLock

_SILENT_SECONDS = 10
_ANNOUNCED_BYTES = 5_000_000
_REFUSED = (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN)


class HubError(Exception):
    """Says in a few words why there is no download."""


class Offer(NamedTuple):
    commit: str
    checksum: str
    """SHA-256 for a large file, and git's name for the blob for a small one."""


class Repository:
    """One revision of a model on the hub, and its folder in the cache."""

    def __init__(self, client: httpx2.Client, name: str, revision: str, folder: Path, token: str) -> None:
        self._client, self._revision, self._folder, self._token = client, revision, folder, token
        self._address = f"{(os.environ.get('HF_ENDPOINT') or 'https://huggingface.co').rstrip('/')}/{name}/resolve"

    def offer(self, name: str) -> Offer | None:
        """None if the model has no such file."""
        response = self._client.head(self._url(self._revision, name))
        if response.status_code in _REFUSED and self._token:  # the hub learns who asks only if it insists
            self._client.headers["Authorization"] = f"Bearer {self._token}"
            response = self._client.head(self._url(self._revision, name))
        if response.status_code == httpx2.codes.NOT_FOUND:
            return None
        _check(response)
        # The hub describes the file and may then redirect to a store, whose ETag is something else.
        said = next((each.headers for each in (*response.history, response) if "X-Repo-Commit" in each.headers), None)
        commit = said and re.fullmatch(r"[0-9a-f]{40}", said["X-Repo-Commit"])
        checksum = said and re.search(
            r"\b([0-9a-f]{40}|[0-9a-f]{64})\b", said.get("X-Linked-ETag", said.get("ETag", ""))
        )
        if not (commit and checksum):
            raise HubError("the answer is not the hub's")
        return Offer(commit[0], checksum[0])

    def fetch(self, name: str, offer: Offer) -> None:
        """The file appears whole and checked, or not at all. A damaged copy is replaced."""
        blob, entry = self._folder / "blobs" / offer.checksum, self._folder / "snapshots" / offer.commit / name
        for folder in (blob.parent, entry.parent, self._folder / "refs"):
            folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "engram.lock"):
            if not has_checksum(entry, offer.checksum):
                if not has_checksum(blob, offer.checksum):
                    self._download(self._url(offer.commit, name), blob)
                _link(entry, blob)
            if self._revision != offer.commit:
                (reference := self._folder / "refs" / self._revision).parent.mkdir(parents=True, exist_ok=True)
                reference.write_text(offer.commit)

    def _download(self, url: str, blob: Path) -> None:
        partial = blob.with_suffix(".partial")
        try:
            with self._client.stream("GET", url) as response, partial.open("wb") as file:
                _check(response)
                _announce(int(response.headers.get("Content-Length", 0)))
                file.writelines(response.iter_bytes())
                file.flush()
                os.fsync(file.fileno())
            if not has_checksum(partial, blob.name):
                raise HubError("a file arrived damaged")
            partial.replace(blob)
        finally:
            partial.unlink(missing_ok=True)

    def _url(self, revision: str, name: str) -> str:
        return f"{self._address}/{quote(revision, safe='')}/{quote(name)}"


@contextmanager
def repository(name: str, revision: str, folder: Path, home: Path) -> Iterator[Repository]:
    """Whatever fails inside is a `HubError`. `home` is where the hub's client keeps the user's token."""
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise HubError("HF_HUB_OFFLINE is set")
    try:
        seconds = float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT") or _SILENT_SECONDS)
        with httpx2.Client(timeout=seconds, follow_redirects=True, headers={"Accept-Encoding": "identity"}) as client:
            yield Repository(client, name, revision, folder, _token(home))
    except OSError as error:
        raise HubError(error.strerror or type(error).__name__) from error
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, ImportError) as error:  # the last for a SOCKS proxy
        raise HubError(type(error).__name__) from error


def _token(home: Path) -> str:
    saved = Path(os.environ.get("HF_TOKEN_PATH") or home / "token").expanduser()
    return (os.environ.get("HF_TOKEN") or (saved.read_text("utf-8") if os.access(saved, os.R_OK) else "")).strip()


def _check(response: httpx2.Response) -> None:
    if response.status_code in _REFUSED:
        raise HubError("there is no such model, or it needs a token in HF_TOKEN")
    if not response.is_success:
        raise HubError(f"the hub answered {response.status_code}")


def _announce(size: int) -> None:
    if size > _ANNOUNCED_BYTES and sys.stderr and sys.stderr.isatty():
        print(f"Downloading the sentence model, {size / 1e6:.0f} MB, once...", file=sys.stderr, flush=True)


def has_checksum(path: Path, checksum: str) -> bool:
    if not path.is_file():
        return False
    as_blob = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: as_blob if len(checksum) == 40 else hashlib.sha256())
    return digest.hexdigest() == checksum


def _link(entry: Path, blob: Path) -> None:
    entry.unlink(missing_ok=True)
    try:
        entry.symlink_to(os.path.relpath(blob, entry.parent))
    except OSError:  # Windows allows links only in developer mode
        blob.replace(entry)
