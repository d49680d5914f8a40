"""Reads rows straight from the pages of a SQLite file, because SQLite gives up on a table at its first bad page.

It follows https://sqlite.org/fileformat2.html, and never writes.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

_MAGIC = b"SQLite format 3\0"
_USUAL_PAGE, _PAGE_SIZES = 4096, {2**power for power in range(9, 16)}
_FILE_HEADER, _LOG_HEADER, _FRAME_HEADER = 100, 32, 24
_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_UNREADABLE = (ValueError, IndexError, OSError, struct.error)

Record = tuple[int, list[Any]]
"""A rowid, which is 0 in an index, and the values."""


@dataclass
class Tree:
    """The pages of one table or index."""

    pages: list[int] = field(default_factory=list)
    is_whole: bool = True


class Pages:
    def __init__(self, file: BinaryIO, log: BinaryIO | None) -> None:
        """`log` is the write-ahead log, whose committed pages stand in for the file's."""
        self._file = file
        header = file.read(_FILE_HEADER).ljust(_FILE_HEADER, b"\0")
        size = int.from_bytes(header[16:18])
        is_sound = header.startswith(_MAGIC) and size in _PAGE_SIZES and header[21:24] == b"\x40\x20\x20"
        self._size = size if is_sound else _USUAL_PAGE
        self._usable = self._size - (header[20] if is_sound else 0)
        self._count = -(-file.seek(0, os.SEEK_END) // self._size)
        self._logged: dict[int, tuple[BinaryIO, int]] = {}
        if log:
            self._read_log(log)
        self._unclaimed = set(range(1, self._count + 1))

    def trees(self) -> dict[str, Tree]:
        """By name. The schema's own root may be lost, so every leaf is searched for its rows."""
        roots: dict[str, int] = {}
        for _, values in self.records(self._tree(1)) if self._is_schema_whole() else self.strays():
            match values:
                case ["table" | "index", str(name), str(), int(root), str() | None] if root:
                    roots[name] = root
        return {name: self._tree(root) for name, root in roots.items()}

    def records(self, tree: Tree) -> Iterator[Record]:
        """Once it has met one that it cannot read, the tree is no longer whole."""
        for number in tree.pages:
            try:
                page, kind, cells = self._cells(number)
            except _UNREADABLE:
                tree.is_whole = False
                continue
            for cell in cells:
                try:
                    yield self._record(page, kind, cell)
                except _UNREADABLE:
                    tree.is_whole = False

    def strays(self) -> Iterator[Record]:
        """The rows on leaves that no tree has reached."""
        return self.records(Tree([number for number in sorted(self._unclaimed) if self._is_table_leaf(number)]))

    def user_version(self) -> int:
        try:
            return int.from_bytes(self._page(1)[60:64])
        except _UNREADABLE:
            return 0

    def _is_schema_whole(self) -> bool:
        unclaimed = set(self._unclaimed)
        tree = self._tree(1)
        self._unclaimed = unclaimed
        return tree.is_whole

    def _read_log(self, log: BinaryIO) -> None:
        """Checksums are ignored, so that one bad frame does not cost all that follow it."""
        salt, pending = log.read(_LOG_HEADER)[16:24], {}
        frame = _FRAME_HEADER + self._size
        for start in range(_LOG_HEADER, log.seek(0, os.SEEK_END) - frame + 1, frame):
            log.seek(start)
            number, committed_count, frame_salt = struct.unpack(">II8s", log.read(16))
            if frame_salt == salt:
                pending[number] = (log, start + _FRAME_HEADER)
                if committed_count:
                    self._logged |= pending
                    pending = {}
        self._count += len(self._logged)  # at most; a page that is not there is just unreadable

    def _page(self, number: int) -> bytes:
        if not 0 < number <= self._count:
            raise ValueError("no such page")
        source, start = self._logged.get(number, (self._file, (number - 1) * self._size))
        source.seek(start)
        return source.read(self._usable)

    def _is_table_leaf(self, number: int) -> bool:
        try:
            return self._page(number)[0] == _TABLE_LEAF
        except _UNREADABLE:
            return False

    def _tree(self, root: int) -> Tree:
        tree, waiting = Tree(), [root]
        while waiting:
            number = waiting.pop()
            try:
                self._unclaimed.remove(number)  # which also ends a loop
                page, kind, cells = self._cells(number)
            except (KeyError, *_UNREADABLE):
                tree.is_whole = False
                continue
            if kind != _TABLE_BRANCH:
                tree.pages.append(number)
            if kind in (_INDEX_BRANCH, _TABLE_BRANCH):
                last = 8 + _FILE_HEADER * (number == 1)
                waiting += [int.from_bytes(page[at : at + 4]) for at in (last, *reversed(cells))]
        return tree

    def _cells(self, number: int) -> tuple[bytes, int, tuple[int, ...]]:
        page, start = self._page(number), _FILE_HEADER * (number == 1)
        kind, count = struct.unpack_from(">B2xH", page, start)
        if kind not in (_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF):
            raise ValueError("no page of a tree")
        return page, kind, struct.unpack_from(f">{count}H", page, start + (12 if kind < _INDEX_LEAF else 8))

    def _record(self, page: bytes, kind: int, at: int) -> Record:
        length, at = _varint(page, at + 4 * (kind == _INDEX_BRANCH))
        rowid, at = _varint(page, at) if kind == _TABLE_LEAF else (0, at)
        here = self._bytes_in_cell(kind, length)
        payload = bytearray(page[at : at + here])
        following, seen = int.from_bytes(page[at + here : at + here + 4]), set()
        while len(payload) < length and following not in seen:
            seen.add(following)
            overflow = self._page(following)
            following = int.from_bytes(overflow[:4])
            payload += overflow[4 : 4 + length - len(payload)]
        if len(payload) != length or rowid >= 2**63:
            raise ValueError("cut short")
        return rowid, _values(bytes(payload))

    def _bytes_in_cell(self, kind: int, length: int) -> int:
        most = self._usable - 35 if kind == _TABLE_LEAF else (self._usable - 12) * 64 // 255 - 23
        least = (self._usable - 12) * 32 // 255 - 23
        fitted = least + (length - least) % (self._usable - 4)
        return length if length <= most else fitted if fitted <= most else least


def _values(payload: bytes) -> list[Any]:
    end, at = _varint(payload, 0)
    values, start = [], end
    while at < end:
        code, at = _varint(payload, at)
        size = (code - 12) // 2 if code >= 12 else 8 if code == 7 else _INTEGER_BYTES.get(code, 0)
        values.append(_value(code, payload[start : start + size]))
        start += size
    if start != len(payload) or not values:
        raise ValueError("the sizes do not add up")
    return values


def _value(code: int, stored: bytes) -> Any:
    if code >= 12:
        return stored.decode() if code % 2 else stored
    if code in _CONSTANTS:
        return _CONSTANTS[code]
    return int.from_bytes(stored, signed=True) if code in _INTEGER_BYTES else struct.unpack(">d", stored)[0]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for offset in range(at, at + 8):
        value = value << 7 | data[offset] & 0x7F
        if data[offset] < 0x80:
            return value, offset + 1
    return value << 8 | data[at + 8], at + 9
