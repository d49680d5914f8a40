"""Keyed hashes of forgotten text: enough to recognise it, and no way to read it."""

import hmac
from collections.abc import Callable, Container, Iterable

from engram.store.database import Connection
from engram.text.shape import canonical


def of_id(memory_id: str) -> str:
    """What is hashed for an erased memory itself. Unlike its text's hash, saying it anew does not take this away."""
    return f"the erased memory {memory_id}"


class Fingerprints:
    """One namespace's fingerprints, for one transaction."""

    def __init__(self, db: Connection, namespace: str) -> None:
        self._db = db
        self._namespace = namespace
        self._key = bytes.fromhex(db.rows("SELECT value FROM meta WHERE name = 'fingerprint_key'")[0][0])
        self.any = bool(db.rows("SELECT 1 FROM fingerprints WHERE namespace = ? LIMIT 1", [namespace]))

    def __contains__(self, text: str) -> bool:
        sql = "SELECT 1 FROM fingerprints WHERE namespace = ? AND hash = ?"
        return self.any and bool(self._db.rows(sql, self._row(text)))

    def among(self, hashes: Container[str]) -> Callable[[str], bool]:
        """A test for these hashes alone, which reads no rows."""
        return lambda text: self._row(text)[1] in hashes

    def add(self, texts: Iterable[str]) -> None:
        sql = "INSERT INTO fingerprints (namespace, hash) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.run_many(sql, [self._row(text) for text in texts])
        self.any = True

    def discard(self, text: str) -> None:
        if self.any:
            self._db.run("DELETE FROM fingerprints WHERE namespace = ? AND hash = ?", self._row(text))

    def _row(self, text: str) -> tuple[str, str]:
        return self._namespace, hmac.digest(self._key, canonical(text).encode(), "sha256")[:16].hex()
