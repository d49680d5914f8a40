"""The lossless export: a header, one row a line, and a last line that proves the file whole."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from engram.core import limits
from engram.core.caller import checked_agent, is_shared
from engram.core.decode import encoding_of
from engram.core.errors import InvalidInput
from engram.db.schema import FORMAT_VERSION
from engram.features.exporting.rows import Record, carried, row_from

_MARK = "engram_export"
_OPENING_CHARACTERS = 1000
_LEADS_TO = {"memories": "superseded_by", "branches": "parent"}
_TELLTALE = re.compile(rf'"{_MARK}"\s*:|"table":\s*"(?:projects|memories|turns)",\s*"namespace":')


def is_archive(path: str | os.PathLike[str]) -> bool:
    """Of any version, and even if damaged: read as plain JSON, its old versions and turns would become memories."""
    try:
        with _opened(Path(path), errors="replace") as file:
            opening = file.read(_OPENING_CHARACTERS)
    except (InvalidInput, UnicodeError):
        return False
    is_json = Path(path).suffix.lower() in (".json", ".jsonl", ".ndjson")
    return bool(_TELLTALE.search(opening) if is_json else _TELLTALE.match(opening.lstrip("{ \t")))


class ArchiveWriter:
    """The file holds no date of its own, so the same memory gives the same bytes."""

    def __init__(self, file: BinaryIO, agent: str | None) -> None:
        self.rows: Counter[str] = Counter()
        self._file, self._checksum = file, hashlib.sha256()
        self._write({_MARK: FORMAT_VERSION, "agent": agent})

    def add(self, record: dict[str, Any]) -> None:
        self.rows[record["table"]] += 1
        self._write(record)

    def finish(self) -> None:
        self._write({"end": self.rows.total(), "sha256": self._checksum.hexdigest()})

    def _write(self, record: dict[str, Any]) -> None:
        text = json.dumps(record, ensure_ascii=False)
        for separator in "\x85\u2028\u2029":  # some programs end a line at these
            text = text.replace(separator, f"\\u{ord(separator):04x}")
        line = f"{text}\n".encode()
        self._checksum.update(line)
        self._file.write(line)


class Archive:
    """Iterating gives each row with its line number, and raises at the end unless the file was whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _opened(path) as file:
            if not is_archive(path):
                raise InvalidInput(f"{path} is not an export of Engram's. `engram import` detects other formats.")
            header = self._parsed(*next(self._lines(file)))
        version, agent = header.get(_MARK), header.get("agent")
        if type(version) is int and version > FORMAT_VERSION:
            raise InvalidInput(
                f"{path} was written by a newer Engram (format {version}; this one reads up to {FORMAT_VERSION}). "
                "Upgrade engram-agent to import it."
            )
        if type(version) is not int or version < 1 or not isinstance(agent, str | None) or agent == "":
            raise _damaged(path, 1, "the header is missing or not valid")
        self.version = version
        self.agent: str | None = agent
        """None if it holds every agent."""

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        checksum, rows, number = hashlib.sha256(), 0, 0
        with _opened(self.path) as file:
            lines = self._lines(file)
            for number, line in lines:
                record = self._parsed(number, line)
                if "end" in record and "table" not in record:
                    if (record["end"], record.get("sha256")) != (rows, checksum.hexdigest()):
                        raise _damaged(self.path, number, "the checksum differs, so lines were changed or lost")
                    if beyond := next(lines, None):
                        raise _damaged(self.path, beyond[0], "there is text after the export's last line")
                    return
                checksum.update(f"{line}\n".encode())
                if number > 1:
                    rows += 1
                    yield number, record
        raise _damaged(self.path, number, "the file is cut off after this line")

    def _lines(self, file: TextIO) -> Iterator[tuple[int, str]]:
        number = 0
        try:
            for number, line in enumerate(iter(lambda: file.readline(limits.ANY_LINE_CHARS + 1), ""), 1):
                if len(line) > limits.ANY_LINE_CHARS:
                    raise _damaged(
                        self.path, number, f"the line is longer than {limits.ANY_LINE_CHARS // limits.MB} MB"
                    )
                if text := line.strip():
                    yield number, text
        except UnicodeError:
            raise _damaged(self.path, number + 1, "from about here it is not valid Unicode") from None

    def _parsed(self, number: int, line: str) -> dict[str, Any]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise _damaged(self.path, number, "the line is cut off, or not a JSON object")
        return record


def checked_rows(
    records: Iterable[tuple[int, Record]], path: Path | str, owner: str | None, agent: str
) -> Iterator[tuple[str, Record]]:
    """Each table's name with a row that a store could read again. The export of `owner` becomes that of `agent`.

    An older format's rows are today's, since no migration has yet changed a table that exports carry.
    """
    order, reached = list(carried()), 0
    leads: dict[str, tuple[str, int]] = {}
    for number, record in records:
        try:
            row, table = row_from(record), record["table"]
            if reached > (reached := order.index(table)):
                raise ValueError(f"the rows of {table} are out of order")
            _check_namespace(row["namespace"], owner)
        except ValueError as cause:
            raise _damaged(path, number, str(cause).rstrip(".")) from None
        if table in _LEADS_TO and (onward := row[_LEADS_TO[table]]):
            leads[row["id"]] = onward, number
        yield table, row | {name: agent for name in ("namespace", "author") if row.get(name, "") == owner}
    if circular := _on_a_circle({id_: onward for id_, (onward, _) in leads.items()}):
        raise _damaged(path, leads[circular][1], "the row leads back to itself")


def _check_namespace(namespace: str, owner: str | None) -> None:
    if owner is not None and namespace != owner and not is_shared(namespace):
        raise ValueError(f"the namespace {namespace!r} does not belong in an export of {owner!r}")
    if namespace and not is_shared(namespace):
        checked_agent(namespace)


def _on_a_circle(onward: Mapping[str, str]) -> str | None:
    first_reached_from: dict[str, str] = {}
    for start in onward:
        here = start
        while here in onward and here not in first_reached_from:
            first_reached_from[here], here = start, onward[here]
        if first_reached_from.get(here) == start:
            return here
    return None


def _damaged(path: Path | str, line: int, cause: object) -> InvalidInput:
    return InvalidInput(f"{path}:{line}: {cause}. Nothing was imported. Copy the file again, or export it anew.")


@contextmanager
def _opened(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    if not path.is_file():
        raise InvalidInput(f"There is no file at {path}. Check the path.")
    try:
        with path.open("rb") as raw:
            encoding = encoding_of(raw.peek())
        with path.open(encoding=encoding, errors=errors) as file:
            yield file
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
