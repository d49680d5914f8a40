"""Keyed hashes of forgotten text: enough to recognise it, and no way to read it."""

import hmac
from collections.abc import Callable, Container, Iterable, Sequence

from engram.store.database import Connection, marks
from engram.text.shape import canonical


def of_id(memory_id: str) -> str:
    """What is hashed for an erased memory itself. Unlike its text's hash, saying it anew does not take this away."""
    return f"the erased memory {memory_id}"


def add_keys(db: Connection, rows: Iterable[Sequence[str]]) -> None:
    db.run_many("INSERT INTO fingerprint_keys (namespace, key) VALUES (?, ?) ON CONFLICT DO NOTHING", rows)


class Fingerprints:
    """One namespace's fingerprints, for one transaction. It has its own key, so an export gives away no other's."""

    def __init__(self, db: Connection, namespace: str) -> None:
        self._db = db
        self._namespace = namespace
        self._keys = {key for (key,) in db.rows("SELECT key FROM fingerprint_keys WHERE namespace = ?", [namespace])}
        self.any = bool(db.rows("SELECT 1 FROM fingerprints WHERE namespace = ? LIMIT 1", [namespace]))

    def __contains__(self, text: str) -> bool:
        if not self.any:
            return False
        hashes = self.hashes(text)
        sql = f"SELECT 1 FROM fingerprints WHERE namespace = ? AND hash IN {marks(hashes)}"
        return bool(self._db.rows(sql, [self._namespace, *hashes]))

    def among(self, hashes: Container[str]) -> Callable[[str], bool]:
        """A test for these hashes alone, which reads no rows."""
        return lambda text: any(each in hashes for each in self.hashes(text))

    def add(self, texts: Iterable[str]) -> None:
        ((secret,),) = self._db.rows("SELECT value FROM meta WHERE name = 'fingerprint_key'")
        key = hmac.digest(bytes.fromhex(secret), self._namespace.encode(), "sha256").hex()
        add_keys(self._db, [(self._namespace, key)])
        sql = "INSERT INTO fingerprints (namespace, hash) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.run_many(sql, [(self._namespace, _hash(key, text)) for text in texts])
        self._keys.add(key)
        self.any = True

    def discard(self, text: str) -> None:
        if self.any:
            self.drop(self.hashes(text))

    def drop(self, hashes: Iterable[str]) -> None:
        sql = "DELETE FROM fingerprints WHERE namespace = ? AND hash = ?"
        self._db.run_many(sql, [(self._namespace, each) for each in hashes])

    def hashes(self, text: str) -> list[str]:
        return [_hash(key, text) for key in self._keys]


def _hash(key: str, text: str) -> str:
    return hmac.digest(bytes.fromhex(key), canonical(text).encode(), "sha256")[:16].hex()
