"""Reads JSON Lines, or one JSON array, of objects that use the argument names of `remember`."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Any

from engram.domain.errors import InvalidInput
from engram.files.claims import Claim, Problem, Reading
from engram.files.decode import without_terminal_codes

_TEXT_ARGUMENTS = ("text", "kind", "key", "title", "why", "layer", "scope", "namespace", "origin", "source")
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys((*_TEXT_ARGUMENTS, "trigger", "until"), ((str,), "a string")),
    **dict.fromkeys(("importance", "confidence"), ((int, float), "a number")),
    "at": ((str, int, float), "a date"),
    "personal": ((bool,), "true or false"),
    "replaces": ((str, list), "an id or a key"),
}
_OTHER_NAMES = {
    "text": ("content", "memory"),
    "title": ("topic",),
    "at": ("observed_at", "created_at", "created", "timestamp"),
}
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*+")
_FIRST_EPOCH_IN_MILLISECONDS = 1e11  # As seconds, this is the year 5138.


def _finite(number: str) -> float | None:
    """Python writes NaN and Infinity, which JSON does not have."""
    return value if math.isfinite(value := float(number)) else None


_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def read_jsonl(text: str) -> Reading:
    """Return a claim for each good object and a problem for each bad one."""
    reading = Reading()
    first_line = text.lstrip().partition("\n")[0].rstrip()
    if first_line in ("[", "{", "[{") or (first_line.startswith("[") and _is_one_document(text, first_line)):
        _read_document(text, reading)
    else:
        _read_lines(text, reading)
    return reading


def _is_one_document(text: str, first_line: str) -> bool:
    return not first_line.endswith("]") or first_line == text.strip()


def _read_lines(text: str, reading: Reading) -> None:
    # Not `splitlines`, which also breaks at characters that may stand inside a JSON string.
    for number, line in enumerate(text.split("\n"), start=1):
        line = line.lstrip("\ufeff").strip().removesuffix(",")
        if line and not re.fullmatch(r"```\w*", line):  # Lines copied from a chat come in a code fence.
            try:
                value = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                reading.problems.append(Problem(number, f"Not valid JSON: {_cause(error)}. Mend or remove this line."))
            else:
                _add(value, number, number, reading)


def _read_document(text: str, reading: Reading) -> None:
    """Read an array, or indented objects one after another, a value at a time so that each has its lines."""
    text = text.rstrip()
    in_array = text.lstrip().startswith("[")
    position, line = (text.index("[") + 1, text.count("\n", 0, text.index("[")) + 1) if in_array else (0, 1)
    while True:
        gap = _BETWEEN_VALUES.match(text, position)
        start = gap.end() if gap else position
        line += text.count("\n", position, start)
        if start == len(text) and in_array:
            reading.problems.append(Problem(line, "The array is never closed. Check that the file is complete."))
        if start == len(text) or (in_array and start == len(text) - 1 and text[start] == "]"):
            return
        try:
            value, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            message = f"Not valid JSON: {_cause(error)}. Nothing from line {line} on was read; mend it and try again."
            reading.problems.append(Problem(getattr(error, "lineno", line), message))
            return
        first, line = line, line + text.count("\n", start, position)
        _add(value, first, line, reading)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


def _add(value: object, first_line: int, last_line: int, reading: Reading) -> None:
    try:
        reading.claims.append(Claim(_fields(value), first_line, last_line))
    except InvalidInput as error:
        reading.problems.append(Problem(first_line, str(error)))


def _fields(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidInput('This is not a JSON object. Write it as {"text": "..."}.')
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
