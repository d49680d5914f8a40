"""Reads what SQLite can still make of a damaged store. It works on a copy, so the file itself is only read."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from engram.core.errors import StoreUnavailable
from engram.db.backup_files import scratch_file
from engram.db.database import Row, chunks
from engram.db.schema import FORMAT_VERSION, Table, shared_tables
from engram.db.sqlite import uri_of

_UNREADABLE = (sqlite3.Error, UnicodeError, MemoryError)
_PAGE, _LEAF = 4096, b"\x0d"  # a page's size, and how one with rows starts: sqlite.org/fileformat2.html


class DamagedFile:
    def __init__(self, copy: Path) -> None:
        self._copy = copy
        versions, _ = self.select("PRAGMA user_version")
        self.format: int = versions[0][0] if versions and 0 < versions[0][0] < FORMAT_VERSION else FORMAT_VERSION
        self.incomplete: set[str] = set()
        """The tables of which a row could not be read."""
        tables = shared_tables(self.format).values()
        if not all(self.select(f"SELECT {each.listed} FROM {each.name} LIMIT 0")[1] for each in tables):
            self._find_schema()

    def select(self, sql: str) -> tuple[list[Row], bool]:
        """The rows up to the first that cannot be read, and whether those are all."""
        rows: list[Row] = []
        with suppress(*_UNREADABLE), self._connected() as raw:
            rows.extend(raw.execute(sql))
            return rows, True
        return rows, False

    def from_index(self, table: str, columns: str = "rowid") -> tuple[list[Row], bool]:
        """As `select`. The index on a table's id or key tells which rows it had."""
        return self.select(f"SELECT {columns} FROM {table} INDEXED BY sqlite_autoindex_{table}_1")

    def rows(self, table: Table) -> Iterator[Sequence[Any]]:
        """SQLite gives up on a table at its first bad page, so the rows behind that are asked for one by one."""
        sql, read = f"SELECT rowid, {table.listed} FROM {table.name} NOT INDEXED", set[int]()
        with suppress(*_UNREADABLE), self._connected() as raw:
            for number, *row in raw.execute(sql):
                read.add(number)
                yield row
            return
        self.incomplete.add(table.name)
        listed, are_all = self.from_index(table.name)
        numbers = read | {number for (number,) in listed if isinstance(number, int)}
        if not are_all:
            numbers.update(range(1, self._last_number(table) + 1))
        with suppress(*_UNREADABLE), self._connected() as raw:
            for number in sorted(numbers - read):
                with suppress(*_UNREADABLE):
                    yield from [row[1:] for row in raw.execute(f"{sql} WHERE rowid = ?", [number])]

    def strays(self, table: Table) -> Iterator[Row]:
        """Every page, read as if it were of this table. It finds the rows that a lost page led to.

        It replaces the copy's schema, so it comes after all other reading.
        """
        return self._read_as(self._leaves(), table.listed.replace('"seq"', "seq INTEGER PRIMARY KEY"))

    def _last_number(self, table: Table) -> int:
        """A number far beyond what the file has room for is garbled."""
        clues = (f"SELECT max(rowid) FROM {table.name}", f"SELECT seq FROM sqlite_sequence WHERE name = '{table.name}'")
        numbers = (number for sql in clues for (number,) in self.select(sql)[0] if isinstance(number, int))
        return max((each for each in numbers if each < self._copy.stat().st_size), default=0)

    def _find_schema(self) -> None:
        """It starts on the first page, but its rows are on others, and they say where each table starts."""
        self._start_afresh([])
        self.select("PRAGMA wal_checkpoint(TRUNCATE)")  # the latest writes, which the bad page kept SQLite from reading
        found = self._read_as(self._leaves(b"CREATE "), "sort, name, its_table, root, sql")
        entries = {row[1]: row for row in found if row[0] in ("table", "index") and row[3]}
        self._start_afresh(sorted(entries.values(), key=lambda row: row[0] == "index"))

    def _leaves(self, holding: bytes = b"") -> list[int]:
        with self._copy.open("rb") as file:
            pages = enumerate(iter(partial(file.read, _PAGE), b""), 1)
            return [number for number, page in pages if page.startswith(_LEAF) and holding in page]

    def _read_as(self, pages: Sequence[int], columns: str) -> Iterator[Row]:
        for some in chunks(pages, 100):
            self._start_afresh(("table", f"p{it}", f"p{it}", it, f"CREATE TABLE p{it} ({columns})") for it in some)
            with self._connected() as raw:
                for page in some:
                    with suppress(*_UNREADABLE):
                        yield from raw.execute(f"SELECT * FROM p{page}")

    def _start_afresh(self, schema: Iterable[Row]) -> None:
        """Give the copy a new first page, and these rows for its schema."""
        with closing(sqlite3.connect(":memory:")) as blank, self._copy.open("r+b") as file:
            blank.executescript(f"PRAGMA page_size = {_PAGE}; VACUUM")
            first = blank.serialize()
            file.write(first[:28] + bytes(4) + first[32:])  # without its count of pages, so that the file's size holds
        with suppress(*_UNREADABLE), self._connected() as raw, raw:
            raw.executemany("INSERT INTO sqlite_master VALUES (?, ?, ?, ?, ?)", schema)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._copy)) as raw:
            raw.execute("PRAGMA writable_schema = ON")  # which also reads on past a garbled schema or an early end
            yield raw


def hold_still(file: Path | None, folder: Path, busy_seconds: float, stack: ExitStack) -> DamagedFile:
    """No other program writes to the file until the stack closes. Without a file there is nothing to read."""
    copy = stack.enter_context(scratch_file(folder))
    if file:
        # Opened first and closed last, since closing any descriptor of a file drops the process's locks on it.
        content = stack.enter_context(file.open("rb"))
        _lock(file, busy_seconds, stack)
        with copy.open("wb") as written:
            shutil.copyfileobj(content, written)
        with suppress(FileNotFoundError):
            shutil.copy(f"{file}-wal", f"{copy}-wal")
    return DamagedFile(copy)


def _lock(file: Path, busy_seconds: float, stack: ExitStack) -> None:
    """If it is too damaged to be locked, no program can write to it."""
    try:
        raw = sqlite3.connect(f"{uri_of(file)}?mode=rw", busy_seconds, uri=True, isolation_level=None)
        stack.callback(raw.close)
        raw.execute("PRAGMA writable_schema = ON")  # so that a garbled schema does not keep it from locking
        raw.execute("BEGIN IMMEDIATE")
    except _UNREADABLE as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            raise StoreUnavailable(f"A program is writing to {file}, so it was not mended. End that one.") from None
