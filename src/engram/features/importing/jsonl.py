"""Reads JSON Lines, or one JSON array, of objects that use the argument names of `remember`."""

import ast
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from engram.core.decode import without_terminal_codes
from engram.core.errors import InvalidInput
from engram.core.fields import FIELDS, STORED
from engram.core.limits import DATA_LEVELS
from engram.features.importing.claims import Claim, LineCounter, Problem, Reading, tell_twins_apart
from engram.features.importing.dates import read_date
from engram.features.importing.json_entries import translated

_JSON_TYPES: dict[type, tuple[tuple[type, ...], str]] = {
    float: ((int, float), "a number"),
    int: ((int,), "a whole number"),
    bool: ((bool,), "true or false"),
}
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    **{name: _JSON_TYPES.get(FIELDS[name].sort, ((str,), "a string")) for name in STORED if name != "data"},
    "at": ((str, int, float), "a date"),
    "replaces": ((str, list), "an id or a key"),
}
_OTHER_NAMES = {
    "text": ("content", "memory", "fact"),
    "title": ("topic",),
    "at": ("observed_at", "created_at", "created", "timestamp"),
}
_WRAPPERS = ("results", "memories", "entries", "items", "facts", "entities", "relations")
# Entries copied from a chat or a page come with fences and captions.
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*+(?:```\w*+[ \t]*+|(?:#|//) .*+)$")
_OPENS_A_DOCUMENT = re.compile(r'\[|\[?\{|\{\s*+"\w++"\s*+:\s*+\[\s*+\{?')
_LONGEST_PYTHON = 8_000_000
_VALUE_START = re.compile(r"[^\s,\ufeff]")
_FIRST_EPOCH_IN_MILLISECONDS = 1e11  # As seconds, this is the year 5138.


def _finite(number: str) -> float | None:
    """Python writes NaN and Infinity, which JSON does not have."""
    return value if math.isfinite(value := float(number)) else None


_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def read_jsonl(text: str, subject: str = "") -> Reading:
    """Return a claim for each good object and a problem for each bad one. `subject` is what all of them are about."""
    reading = Reading()
    text = _as_json(_COMMENT_LINE.sub("", text))
    first_line = text.lstrip().partition("\n")[0].rstrip()
    is_array = first_line.startswith("[") and (not first_line.endswith("]") or first_line == text.strip())
    if is_array or _OPENS_A_DOCUMENT.fullmatch(first_line):
        _read_document(text.rstrip(), reading)
    else:
        _read_lines(text, reading)
    for claim in reading.claims:
        if subject and not claim.context:
            claim.add_data(context=subject)
    tell_twins_apart([claim for claim in reading.claims if claim.context])
    return reading


def _as_json(text: str) -> str:
    """What `print(memory.get_all())` gives is Python, not JSON."""
    if len(text) < _LONGEST_PYTHON and re.match(r"\s*+\[?\s*+\{\s*+'", text):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.dumps(ast.literal_eval(text.strip()))
    return text


def _read_lines(text: str, reading: Reading) -> None:
    # Not `splitlines`, which also breaks at characters that may stand inside a JSON string.
    for number, line in enumerate(text.split("\n"), start=1):
        line = line.lstrip("\ufeff").strip().removesuffix(",")
        if line:
            try:
                value = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                reading.problems.append(Problem(number, f"Not valid JSON: {_cause(error)}. Mend or remove this line."))
            else:
                _add(value, line, number, reading)


def _read_document(text: str, reading: Reading) -> None:
    """Read an array, or indented objects one after another, a value at a time so that each has its lines."""
    is_array, line = text.lstrip().startswith("["), 1
    inside = text.replace("[", " ", 1).removesuffix("]") if is_array else text
    try:
        for value, written, line in _values(inside, 0):
            _add(value, written, line, reading)
    except (ValueError, RecursionError) as error:
        message = f"Not valid JSON: {_cause(error)}. The broken entry and all after it were not read; mend it."
        reading.problems.append(Problem(getattr(error, "lineno", line), message))
    else:
        if is_array and not text.endswith("]"):
            message = "The array is never closed. Check that the file is complete."
            reading.problems.append(Problem(text.count("\n") + 1, message))


def _values(text: str, position: int) -> Iterator[tuple[object, str, int]]:
    """Each value from there on, with its text and its line."""
    lines = LineCounter(text)
    while found := _VALUE_START.search(text, position):
        value, position = _DECODER.raw_decode(text, found.start())
        yield value, text[found.start() : position], lines.line_at(found.start())


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


def _add(value: object, written: str, first_line: int, reading: Reading, level: int = 0) -> None:
    try:
        if not isinstance(value, dict):
            raise InvalidInput('This is not a JSON object. Write it as {"text": "..."}.')
        if level < DATA_LEVELS and (lists := _lists_in(value)):
            for number, name in enumerate(lists):
                # Each search goes through the whole text, and a name has any number of spellings.
                for each, its_text, line in _items(written if number < len(_WRAPPERS) else "", name, value[name]):
                    _add(each, its_text, first_line + line - 1, reading, level + 1)
        elif str(value.get("status")).lower() == "superseded":
            reading.skipped.append(Problem(first_line, "It is marked as superseded."))
        else:
            last_line = first_line + written.count("\n")
            reading.claims += [Claim(_fields(each), first_line, last_line) for each in translated(value)]
    except InvalidInput as error:
        reading.problems.append(Problem(first_line, str(error)))
    except RecursionError:
        reading.problems.append(Problem(first_line, "This entry is nested too deeply. Flatten or remove it."))


def _lists_in(value: dict[str, Any]) -> list[str]:
    """The names of the lists of entries, if this object only wraps them."""
    if any(_comparable(name) in ("text", *_OTHER_NAMES["text"], "observations") for name in value):
        return []
    return [name for name, each in value.items() if _comparable(name) in _WRAPPERS and isinstance(each, list)]


def _items(written: str, name: str, values: list[Any]) -> Iterator[tuple[object, str, int]]:
    """Each item of a wrapper's list, with its text and its line."""
    passed = 0
    for opening in re.finditer(rf'"{re.escape(name)}"\s*+:\s*+\[', written):
        if opening.start() < passed:
            continue
        found, passed = _DECODER.raw_decode(written, opening.end() - 1)
        if found == values:
            return islice(_values(written, opening.end()), len(values))
    return ((value, "", 1) for value in values)  # its name is written with escapes


def _fields(value: dict[str, Any]) -> dict[str, Any]:
    rest: dict[str, Any] = {
        name: without_terminal_codes(item) if isinstance(item, str) else item for name, item in value.items()
    }
    spellings = {_comparable(name): name for name in reversed(rest)}
    fields: dict[str, Any] = {}
    for argument, (types, expected) in _TYPES.items():
        names = (spellings.get(_comparable(name)) for name in (argument, *_OTHER_NAMES.get(argument, ())))
        given = [name for name in names if name is not None]
        if name := next((name for name in given if rest[name] not in (None, "")), None):
            fields[argument] = rest.pop(name)
            if float in types and re.fullmatch(r"\d{1,13}(?:\.\d+)?", str(fields[argument])):
                fields[argument] = _unquoted_number(argument, fields[argument])
            if type(fields[argument]) not in types:
                raise InvalidInput(f'"{name}" is not {expected}. Correct it or leave it out.')
    if not fields.get("text", "").strip():
        raise InvalidInput('This object has no text. Give it a "text", "content" or "memory".')
    if isinstance(fields.get("at"), int | float):
        fields["at"] = _from_epoch(fields["at"])
    elif "at" in fields and not fields["at"].isdigit():
        fields["at"] = read_date(fields["at"])
    if "source" in fields:  # a memory's source is its file and lines
        rest["source"] = fields.pop("source")
    own_data = rest.pop("data") if isinstance(rest.get("data"), dict) else {}
    data = {name: item for name, item in rest.items() if item not in (None, "")} | own_data
    return fields | ({"data": data} if data else {})


def _unquoted_number(argument: str, value: str | float) -> str | float:
    """Spreadsheets quote numbers. A short one under `at` is a date such as 20260301, not Unix time."""
    return value if argument == "at" and len(str(value)) < len("1000000000") else float(value)


def _comparable(name: str) -> str:
    return name.strip().lower().replace("_", "")


def _from_epoch(number: float) -> str:
    try:
        seconds = number / 1000 if number >= _FIRST_EPOCH_IN_MILLISECONDS else number
        return datetime.fromtimestamp(seconds, UTC).isoformat()
    except (OverflowError, OSError, ValueError):
        raise InvalidInput("The time is out of range. Write it in ISO 8601, as in 2026-03-01T09:30.") from None
