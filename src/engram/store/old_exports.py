"""An export in an older format becomes a scratch store of that format, so that the store's own migrations apply."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from engram.domain.errors import StoreError
from engram.store import memories, portable, schema
from engram.store.database import marks
from engram.store.portable import Record
from engram.store.sqlite import TYPES, SqliteConnection


class OldExport:
    def __init__(self, version: int) -> None:
        self._version = version
        self._raw = sqlite3.connect("")  # a file without a name, which goes when it is closed
        self._db = SqliteConnection(self._raw)
        with _translated():
            schema.migrate(self._db, 0, "sqlite", TYPES, version)

    def add(self, record: Record) -> None:
        """Raises `ValueError` with the cause."""
        row, table = portable.row_from(record, self._version), record["table"]
        if "revision" in portable.carried(self._version)[table].columns:
            row["revision"] = 0
        if table == "memories":
            row["digest"] = memories.digest(row["text"])
        with _translated():
            for name in portable.TURN_NUMBERS.get(table, ()):
                row[name] = self._db.rows("SELECT coalesce(max(seq), 0) FROM turns WHERE id = ?", [row[name]])[0][0]
            columns = ", ".join(f'"{name}"' for name in row)
            if not self._db.run(f"INSERT OR IGNORE INTO {table} ({columns}) VALUES {marks(row)}", list(row.values())):
                raise ValueError("the row repeats an earlier one")

    def migrated(self) -> Iterator[Record]:
        with _translated():
            schema.migrate(self._db, self._version, "sqlite", TYPES)
            for table in portable.carried().values():
                yield from portable.records(self._db, table, None)

    def close(self) -> None:
        self._raw.close()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(
            f"The export could not be brought to the current format ({error}), so nothing was imported. "
            "Check that the temporary folder has room."
        ) from None
