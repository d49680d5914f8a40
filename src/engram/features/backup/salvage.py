"""Fills a new store with what can be read of a damaged one, the gaps with a backup's rows, and makes it consistent."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from engram.db import meta
from engram.db.database import Connection, Corpus, marks, new_id
from engram.db.fingerprints import Fingerprints
from engram.db.holdings import Holding, Kept
from engram.db.memories import LATEST
from engram.db.schema import SECRET, Table, shared_tables
from engram.features.backup.damaged import DamagedFile
from engram.features.backup.health import altered_texts, is_sound
from engram.runtime import every_holding

COUNTED = ("memories", "turns", "items")
"""The tables whose losses the user is told in numbers."""
_ERASURES = ("fingerprints", "fingerprint_keys")
_HOLDER = f"SELECT id, observed_at FROM memories m WHERE namespace = ? AND project = ? AND key = ? AND {LATEST}"
_BATCH = 100


class Salvage:
    """One reading of a damaged file."""

    def __init__(self, file: DamagedFile) -> None:
        self._file, self._tables, self.format = file, shared_tables(file.format), file.format
        self.is_engrams = any(file.select(f"SELECT 1 FROM {corpus}_passages LIMIT 0")[1] for corpus in Corpus)
        self.secret: str | None = None
        """The store's identity, if that can be read."""
        self.from_backup: Counter[str] = Counter()
        self._listed = {name: file.from_index(name) for name in COUNTED}
        keys, _ = file.select(f"SELECT seq, key FROM memories m INDEXED BY memories_current_key WHERE {LATEST}")
        self._keys: dict[int, object] = dict(keys)

    @property
    def incomplete(self) -> list[str]:
        """The tables that lost rows, but for those that can be made again."""
        lost = (name for name in self._tables if name in self._file.incomplete)
        return [name for name in lost if every_holding()[name].kept is not Kept.DERIVED]

    @property
    def may_have_unforgotten(self) -> bool:
        return "fingerprints" in self.incomplete and bool(self.from_backup["memories"] or self.from_backup["turns"])

    def read_into(self, db: Connection) -> None:
        for table in self._tables.values():
            self._insert(db, table, self._file.rows(table))
        self._read_second_copy_of_erasures(db)
        # Since jobs remember how far they have read, no row's number may be given out again.
        for name, last in self._file.select("SELECT name, seq FROM sqlite_sequence")[0]:
            if name in self._tables and isinstance(last, int) and last < 2**53:
                known = db.column("DELETE FROM sqlite_sequence WHERE name = ? RETURNING seq", [name])
                db.run("INSERT INTO sqlite_sequence VALUES (?, ?)", [name, max([last, *known])])
        # SQLite passes over a page that only claims to be empty.
        self._file.incomplete.update(name for name in COUNTED if self.missing(db, name))
        for name in Corpus:  # no other table's rows look like a memory or a turn
            if self.missing(db, name) or not self.knows_all(name):
                table, stored = self._tables[name], set(db.column(f"SELECT seq FROM {name}"))
                self._insert(db, table, (row for row in self._file.strays(table) if row[0] not in stored))

    def take_erasures(self, db: Connection, backup: Connection | None) -> None:
        """Comes before `fill`, so that the backup can be cleared of what was forgotten since."""
        if backup:
            for name in (each for each in _ERASURES if each in self.incomplete):
                self._fill(db, backup, self._tables[name])
            self.secret = self.secret or meta.secret(backup)
        if self.secret:
            meta.put(db, SECRET, self.secret)
            for namespace in db.column("SELECT DISTINCT namespace FROM fingerprints"):
                Fingerprints(db, namespace).add([])  # which stores its key again

    def fill(self, db: Connection, backup: Connection) -> None:
        for holding in (every_holding()[name] for name in self.incomplete if name not in _ERASURES):
            if holding.kept is not Kept.LIVE:
                self.from_backup[holding.name] = self._fill(db, backup, holding.table)
        for id_ in altered_texts(db):
            for text, digest in backup.rows("SELECT text, digest FROM memories WHERE id = ?", [id_]):
                sql = "UPDATE memories SET text = ?, digest = ? WHERE id = ?"
                self.from_backup["memories"] += db.run(sql, [text, digest, id_])

    def missing(self, db: Connection, name: str) -> set[int]:
        """The numbers of the rows that a counted table is known to have lost."""
        return {number for (number,) in self._listed[name][0]} - set(db.column(f"SELECT seq FROM {name}"))

    def knows_all(self, name: str) -> bool:
        """Whether `missing` is all that the table lost."""
        return name not in self.incomplete or self._listed[name][1]

    def keys_of(self, numbers: set[int]) -> list[str]:
        """Of these memories, if they were current."""
        return sorted(str(self._keys[each]) for each in numbers if each in self._keys)

    def _insert(self, db: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> int:
        """Returns how many of them could be used."""
        sql, added = f"INSERT OR IGNORE INTO {table.name} ({table.listed}) VALUES {marks(table.columns)}", 0
        for row in rows:
            if not is_sound(table, row):
                self._file.incomplete.add(table.name)
            elif table.name == "meta" and row[0] == SECRET:
                self.secret = self.secret or (row[1] if re.fullmatch("[0-9a-f]{64}", row[1]) else None)
            elif db.run(sql, row) or (table.name == "memories" and _insert_as_outdated(db, table, sql, row)):
                added += 1
            else:
                self._file.incomplete.add(table.name)
        return added

    def _read_second_copy_of_erasures(self, db: Connection) -> None:
        table = self._tables["fingerprints"]
        rows, are_all = self._file.from_index(table.name, table.listed)
        sound = [row for row in rows if is_sound(table, row)]
        db.run_many("INSERT OR IGNORE INTO fingerprints VALUES (?, ?)", sound)
        if are_all and sound == rows:
            self._file.incomplete.discard(table.name)

    def _fill(self, db: Connection, backup: Connection, table: Table) -> int:
        rows = (row for some in backup.batches(f"SELECT {table.listed} FROM {table.name}", [], _BATCH) for row in some)
        if table.name in COUNTED and self.knows_all(table.name):  # the others were deleted on purpose
            missing = self.missing(db, table.name)
            rows = (row for row in rows if row[0] in missing)
        return self._insert(db, table, rows)


def tie_up(db: Connection) -> list[str]:
    """Make the rows agree. Returns the keys whose latest version is lost, so that an earlier one is current again."""
    holdings = every_holding().values()
    stamped = (each.name for each in holdings if {"namespace", "revision"} <= set(each.table.columns))
    revisions = " UNION ALL ".join(f"SELECT namespace, revision FROM {name}" for name in stamped)
    db.run(
        f"INSERT INTO namespaces (name, revision, epoch) SELECT namespace, max(revision), ? FROM ({revisions})"
        " GROUP BY namespace ON CONFLICT (name) DO UPDATE SET revision = max(revision, excluded.revision)",
        [new_id()],
    )
    while sum(_mend(db, each) for each in holdings):  # each deletion may leave other rows with nothing to refer to
        pass
    orphans = db.rows(
        "SELECT id, namespace, project, key FROM memories WHERE status = 'superseded'"
        " AND superseded_by NOT IN (SELECT id FROM memories) ORDER BY observed_at DESC, seq DESC"
    )
    return sorted(key for id_, *home, key in orphans if not _rejoin(db, id_, [*home, key]))


def _mend(db: Connection, holding: Holding) -> int:
    """Returns how many rows changed."""
    changed = db.run(holding.mend) if holding.mend else 0
    for column, target in holding.goes_with.items():
        lost = f"FROM {holding.name} WHERE {column} IS NOT NULL AND {column} NOT IN (SELECT id FROM {target})"
        if holding.drop and target == "memories":
            for id_ in db.column(f"SELECT DISTINCT {column} {lost}"):
                holding.drop(db, id_)
        changed += db.run(f"DELETE {lost}")
    return changed


def _rejoin(db: Connection, id_: str, place: list[str]) -> bool:
    """Lead it to the memory that has its key now. Without one, it is current again."""
    for holder, _ in db.rows(_HOLDER, place):
        db.run("UPDATE memories SET superseded_by = ? WHERE id = ?", [holder, id_])
        return True
    db.run("UPDATE memories SET status = 'open', superseded_by = NULL, superseded_at = NULL WHERE id = ?", [id_])
    return False


def _insert_as_outdated(db: Connection, table: Table, sql: str, row: Sequence[Any]) -> bool:
    """A backup's memory may have lost its key to a successor since."""
    values = dict(zip(table.columns, row, strict=True))
    holders = db.rows(_HOLDER, [values["namespace"], values["project"], values["key"]])
    for id_, observed_at in holders:
        values.update(status="superseded", superseded_by=id_, superseded_at=max(observed_at, values["observed_at"]))
    return bool(holders and db.run(sql, list(values.values())))
