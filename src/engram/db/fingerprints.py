"""Keyed hashes of forgotten text: enough to recognise it, and no way to read it."""

import hmac
import re
import unicodedata
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from functools import cached_property

from engram.db import meta
from engram.db.database import Connection, marks
from engram.db.holdings import Holding, Kept, declare

_LITERAL, _MOST_WORDS = "w", 12
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]++")
_DRESS = re.compile(
    r"^[ \t]*+(?:(?:[-+*•>]|#{1,6}|\d{1,3}[.)]|\[[ xX]\])[ \t]++)++|\]\([^()\s]{0,500}+\)|</?(?:[biu]|em"
    r"|strong|code|mark|li|p)>"
    r"|[*`\"“”„«»\[\]\\\u200b\ufe0f\u2600-\u27bf\U0001f300-\U0001faff]"
    r"|~~|==(?=\w)|(?<=\S)==(?!\S)|(?<!\w)['‘_]++|['_]{1,3}(?!\w)|,(?= )",
    re.MULTILINE,
)


def of_id(memory_id: str) -> str:
    """What is hashed for an erased memory itself. Unlike its text's hash, saying it anew does not take this away."""
    return f"the erased memory {memory_id}"


def by_namespace(db: Connection, *, beyond: Mapping[str, set[str]] | None = None) -> dict[str, set[str]]:
    """The store's hashes, without those in `beyond`."""
    found: dict[str, set[str]] = {}
    for namespace, hash_ in db.rows("SELECT namespace, hash FROM fingerprints"):
        if not (beyond and hash_ in beyond.get(namespace, ())):
            found.setdefault(namespace, set()).add(hash_)
    return found


def count(db: Connection) -> int:
    return int(db.value("SELECT count(*) FROM fingerprints"))


def copy(source: Connection, db: Connection, hashes: Mapping[str, set[str]]) -> None:
    """These hashes, with the keys that they were made with."""
    for namespace, some in hashes.items():
        Fingerprints(db, namespace).add_hashes(sorted(some))
    _add_keys(db, source.rows("SELECT namespace, key FROM fingerprint_keys"))


class Fingerprints:
    """One namespace's fingerprints, for one transaction. It has its own key, so an export gives away no other's."""

    def __init__(self, db: Connection, namespace: str) -> None:
        self._db = db
        self._namespace = namespace
        self._keys = set(db.column("SELECT key FROM fingerprint_keys WHERE namespace = ?", [namespace]))
        self.any = bool(self._keys and db.rows("SELECT 1 FROM fingerprints WHERE namespace = ? LIMIT 1", [namespace]))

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
        key = self._own_key()
        self.add_hashes(_hash(key, _bare(text)) for text in texts)

    def add_literal(self, text: str) -> None:
        """For text that is to be recognised inside any other. Its hash starts with its number of words."""
        if 0 < len(words := _WORD.findall(text)) <= _MOST_WORDS:
            self.add_hashes([_literal_hash(self._own_key(), words)])
        else:
            self.add([text])

    @cached_property
    def literals(self) -> set[str]:
        sql = "SELECT hash FROM fingerprints WHERE namespace = ? AND hash > ?"
        return set(self._db.column(sql, [self._namespace, _LITERAL])) if self.any else set()

    def without_literals(self, text: str, blank: str, among: Collection[str] | None = None) -> str:
        hashes = self.literals if among is None else among
        for size in sorted({int(each[1:3]) for each in hashes}, reverse=True):
            found = list(_WORD.finditer(text))
            for last in range(len(found), size - 1, -1):
                words = [each[0] for each in found[last - size : last]]
                if any(_literal_hash(key, words) in hashes for key in self._keys):
                    text = text[: found[last - size].start()] + blank + text[found[last - 1].end() :]
        return text

    def _own_key(self) -> str:
        key = hmac.digest(bytes.fromhex(meta.secret(self._db)), self._namespace.encode(), "sha256").hex()
        _add_keys(self._db, [(self._namespace, key)])
        self._keys.add(key)
        return key

    def add_hashes(self, hashes: Iterable[str]) -> None:
        sql = "INSERT INTO fingerprints (namespace, hash) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.run_many(sql, [(self._namespace, each) for each in hashes])
        self.any = True

    def discard(self, text: str) -> None:
        if self.any:
            self.drop(self.hashes(text))

    def drop(self, hashes: Iterable[str]) -> None:
        sql = "DELETE FROM fingerprints WHERE namespace = ? AND hash = ?"
        self._db.run_many(sql, [(self._namespace, each) for each in hashes])

    def hashes(self, text: str) -> list[str]:
        """Format 1 hashed a text with its markup."""
        return [_hash(key, form) for key in self._keys for form in {_bare(text), _folded(text)}]


def _add_keys(db: Connection, rows: Iterable[Sequence[str]]) -> None:
    db.run_many("INSERT INTO fingerprint_keys (namespace, key) VALUES (?, ?) ON CONFLICT DO NOTHING", rows)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(" .!?;,:…。！？") or text


def _bare(text: str) -> str:
    """The same for a text in bold, in a list, in quotes or as a link."""
    return _folded(_DRESS.sub("", unicodedata.normalize("NFKC", text).replace("’", "'")).strip()) or _folded(text)


def _hash(key: str, text: str) -> str:
    return hmac.digest(bytes.fromhex(key), text.encode(), "sha256")[:16].hex()


def _literal_hash(key: str, words: list[str]) -> str:
    return f"{_LITERAL}{len(words):02}{_hash(key, ' '.join(words).casefold())}"


declare(
    Holding("fingerprints", Kept.EXPORTED), Holding("fingerprint_keys", Kept.EXPORTED, checks={"key": bytes.fromhex})
)
