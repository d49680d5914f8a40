"""Fills a new store with what can be read of a damaged one, and the gaps with a backup's rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from engram.db.database import Connection, Corpus, marks, new_id
from engram.db.fingerprints import Fingerprints
from engram.db.holdings import Holding, Kept
from engram.db.memories import CURRENT
from engram.db.schema import FORMAT_VERSION, Table, shared_tables
from engram.features.backup.pages import Pages, Record, Tree
from engram.features.backup.soundness import altered_texts, is_sound
from engram.runtime import every_holding

# Makes a store consistent after some of its rows were lost.

HOLDER = f"SELECT id, observed_at FROM memories m WHERE namespace = ? AND project = ? AND key = ? AND {CURRENT}"
_MEMORIES = "(SELECT id FROM memories)"
_WITHOUT_SUCCESSOR = (
    "SELECT id, namespace, project, key FROM memories"
    f" WHERE status = 'superseded' AND superseded_by NOT IN {_MEMORIES} ORDER BY observed_at DESC, seq DESC"
)


def tie_up(db: Connection) -> list[str]:
    """Returns the keys whose latest version is lost, so that an earlier one is current again."""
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
    return sorted(key for id_, *home, key in db.rows(_WITHOUT_SUCCESSOR) if not _rejoin(db, id_, [*home, key]))


def _mend(db: Connection, holding: Holding) -> int:
    """Returns how many rows changed."""
    changed = db.run(holding.mend) if holding.mend else 0
    for column, target in holding.goes_with.items():
        lost = f"{column} IS NOT NULL AND {column} NOT IN (SELECT id FROM {target})"
        if holding.drop and target == "memories":
            for id_ in db.column(f"SELECT DISTINCT {column} FROM {holding.name} WHERE {lost}"):
                holding.drop(db, id_)
        changed += db.run(f"DELETE FROM {holding.name} WHERE {lost}")
    return changed


def _rejoin(db: Connection, id_: str, place: list[str]) -> bool:
    """Lead it to the memory that has its key now. Without one, it is current again."""
    for holder, _ in db.rows(HOLDER, place):
        db.run("UPDATE memories SET superseded_by = ? WHERE id = ?", [holder, id_])
        return True
    db.run("UPDATE memories SET status = 'open', superseded_by = NULL, superseded_at = NULL WHERE id = ?", [id_])
    return False


# Fills a new store with what can be read of a damaged one, and the gaps with a backup's rows.

_FORGETTING = ("fingerprints", "fingerprint_keys")
_COUNTED = ("memories", "turns", "items")
_FINGERPRINT, _SECRET = re.compile("[0-9a-f]{32}"), re.compile("[0-9a-f]{64}")
_SECRET_NAME = "fingerprint_key"
_BATCH = 100


class Salvage:
    """One reading of a damaged file."""

    def __init__(self, pages: Pages) -> None:
        self._pages, self._trees = pages, pages.trees()
        self.format = min(pages.user_version() or FORMAT_VERSION, FORMAT_VERSION)
        self._tables = shared_tables(self.format)
        self.secret: str | None = None
        """The store's identity, if that can be read."""
        self.from_backup: Counter[str] = Counter()
        self._listed: dict[str, set[int]] = {}

    @property
    def is_engrams(self) -> bool:
        return any(f"{corpus}_passages" in self._trees for corpus in Corpus)

    @property
    def incomplete(self) -> list[str]:
        """The tables that lost rows, but for those that can be made again."""
        return [
            name
            for name in self._tables
            if every_holding()[name].kept is not Kept.DERIVED and not self._tree(name).is_whole
        ]

    @property
    def may_have_unforgotten(self) -> bool:
        return "fingerprints" in self.incomplete and bool(self.from_backup["memories"] or self.from_backup["turns"])

    def read_into(self, db: Connection) -> None:
        for table in self._tables.values():
            self._insert(db, table, self._sound_rows(table))
        self._read_strays(db)
        self._read_fingerprints_index(db)
        for name in _COUNTED:
            self._listed[name] = {values[-1] for values in self._index(name) if isinstance(values[-1], int)}
        for _, values in self._pages.records(self._tree("sqlite_sequence")):
            match values:
                case [str(name), int(last)] if name in self._tables and last < 2**53:
                    db.run("DELETE FROM sqlite_sequence WHERE name = ? AND seq <= ?", [name, last])
                    known = "SELECT 1 FROM sqlite_sequence WHERE name = ?1"
                    db.run(f"INSERT INTO sqlite_sequence SELECT ?1, ?2 WHERE NOT EXISTS ({known})", [name, last])

    def take_forgetting(self, db: Connection, backup: Connection | None) -> None:
        """Comes before `fill`, so that the backup can be cleared of what was forgotten since."""
        for name in _FORGETTING:
            if backup and name in self.incomplete:
                self._fill(db, backup, self._tables[name])
        if backup and not self.secret:
            self.secret = backup.value("SELECT value FROM meta WHERE name = ?", [_SECRET_NAME])
        if self.secret:
            db.run("UPDATE meta SET value = ? WHERE name = ?", [self.secret, _SECRET_NAME])
            for namespace in db.column("SELECT DISTINCT namespace FROM fingerprints"):
                Fingerprints(db, namespace).add([])  # which stores its key again

    def fill(self, db: Connection, backup: Connection) -> None:
        for table in (each.table for each in every_holding().values() if each.kept is not Kept.LIVE):
            if table.name in self.incomplete and table.name not in _FORGETTING:
                self.from_backup[table.name] = self._fill(db, backup, table)
        for id_ in altered_texts(db):
            for text, digest in backup.rows("SELECT text, digest FROM memories WHERE id = ?", [id_]):
                self.from_backup["memories"] += db.run(
                    "UPDATE memories SET text = ?, digest = ? WHERE id = ?", [text, digest, id_]
                )

    def missing(self, db: Connection, name: str) -> set[int]:
        """The numbers of rows that the table's index lists, and that are not there."""
        if name not in self.incomplete:
            return set()
        return self._listed[name] - set(db.column(f"SELECT seq FROM {name}"))

    def knows_all(self, name: str) -> bool:
        """Whether `missing` is all that the table lost."""
        return name not in self.incomplete or self._tree(_index_of(name)).is_whole

    def keys_of(self, numbers: set[int]) -> list[str]:
        """Of these memories, if they were current."""
        entries = self._pages.records(self._tree("memories_current_key"))
        return sorted(str(values[1]) for _, values in entries if len(values) == 4 and values[3] in numbers)

    def _tree(self, name: str) -> Tree:
        return self._trees.setdefault(name, Tree(is_whole=False))

    def _index(self, table: str) -> Iterator[list[Any]]:
        return (values for _, values in self._pages.records(self._tree(_index_of(table))))

    def _sound_rows(self, table: Table) -> Iterator[list[Any]]:
        tree = self._tree(table.name)
        for record in self._pages.records(tree):
            if row := _row(table, record):
                yield row
            else:
                tree.is_whole = False

    def _insert(self, db: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> int:
        sql, added = f"INSERT OR IGNORE INTO {table.name} ({table.listed}) VALUES {marks(table.columns)}", 0
        for row in rows:
            if table.name == "meta" and row[0] == _SECRET_NAME:
                self.secret = self.secret or (row[1] if _SECRET.fullmatch(row[1]) else None)
            elif db.run(sql, row) or (table.name == "memories" and _insert_as_outdated(db, table, sql, row)):
                added += 1
            else:
                self._tree(table.name).is_whole = False
        return added

    def _read_strays(self, db: Connection) -> None:
        """A row that has lost its way is known by its shape, if only one table that lacks rows has that shape."""
        wanting = [each for each in self._tables.values() if not self._tree(each.name).is_whole]
        for record in self._pages.strays():
            fitting = [(table, row) for table in wanting if (row := _row(table, record)) and _is_plausible(table, row)]
            certain = [each for each in fitting if each[0].name in ("fingerprints", "meta")]
            if len(found := certain or fitting) == 1:
                self._insert(db, found[0][0], [found[0][1]])

    def _read_fingerprints_index(self, db: Connection) -> None:
        """It holds a second copy of them all."""
        table, tree = self._tables["fingerprints"], self._tree("fingerprints")
        entries = [values[:2] for values in self._index(table.name)]
        sound = [row for row in entries if is_sound(table, row) and _is_plausible(table, row)]
        was_whole = tree.is_whole
        self._insert(db, table, sound)
        tree.is_whole = was_whole or (self._tree(_index_of(table.name)).is_whole and len(sound) == len(entries))

    def _fill(self, db: Connection, backup: Connection, table: Table) -> int:
        rows = (row for some in backup.batches(f"SELECT {table.listed} FROM {table.name}", [], _BATCH) for row in some)
        if table.name in _COUNTED and self.knows_all(table.name):  # the others were deleted on purpose
            missing = self.missing(db, table.name)
            rows = (row for row in rows if row[0] in missing)
        return self._insert(db, table, rows)


def _index_of(table: str) -> str:
    return f"sqlite_autoindex_{table}_1"


def _row(table: Table, record: Record) -> list[Any] | None:
    """SQLite keeps a numbered table's key as the rowid, with NULL in its column."""
    rowid, values = record
    row = [rowid, *values[1:]] if table.is_numbered and values[0] is None else values
    return row if is_sound(table, row) else None


def _is_plausible(table: Table, row: Sequence[Any]) -> bool:
    """Several tables are pairs of texts. These two matter most, and their values tell them apart."""
    if table.name == "fingerprints":
        return bool(_FINGERPRINT.fullmatch(row[1]))
    return table.name != "meta" or row[0] == _SECRET_NAME


def _insert_as_outdated(db: Connection, table: Table, sql: str, row: Sequence[Any]) -> bool:
    """A backup's memory may have lost its key to a successor since."""
    values = dict(zip(table.columns, row, strict=True))
    holders = db.rows(HOLDER, [values["namespace"], values["project"], values["key"]])
    for id_, observed_at in holders:
        values.update(status="superseded", superseded_by=id_, superseded_at=max(observed_at, values["observed_at"]))
    return bool(holders and db.run(sql, list(values.values())))
