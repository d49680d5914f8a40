"""Reads JSON Lines, or one JSON array, of objects that use the argument names of `remember`."""

import ast
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from engram.core.decode import without_terminal_codes
from engram.core.errors import InvalidInput
from engram.core.fields import FIELDS, STORED
from engram.core.limits import DATA_LEVELS, NAME_CHARS
from engram.features.importing.claims import SHARED_CHARS, Claim, Problem, Reading, read_date
from engram.features.importing.markdown import tell_twins_apart

# Puts other tools' JSON entries into the argument names of `remember`. One entry may hold several claims.

Entry = dict[str, Any]
_PEOPLE = ("person", "people", "user", "human", "contact")


def translated(entry: Entry) -> list[Entry]:
    """An entry of no known shape is taken to use those names already."""
    fields = {name.strip().lower(): value for name, value in entry.items()}
    sort = str(fields.get("type", "")).strip().lower()
    if sort == "entity" or {"name", "observations"} <= fields.keys():
        return _entity(fields)
    for ends in (("from", "relationtype", "to"), *(("source", "relationship", to) for to in ("target", "destination"))):
        if fields.keys() >= set(ends):
            return [{"text": " ".join(_text(fields, name).replace("_", " ") for name in ends), "kind": "fact"}]
    if sort in _TYPED and not any(fields.get(name) for name in ("text", "content", "memory")):
        return _TYPED[sort](fields)
    if "memory" in fields and (owner := fields.get("user_id") or fields.get("agent_id")):
        return [entry | {"context": str(owner)}]
    return [entry]


def _entity(fields: Entry) -> list[Entry]:
    """The reference MCP server's. An observation means nothing without its entity's name."""
    name, sort = _name(fields, "name"), _name(fields, "entitytype") if _flat(fields.get("entitytype") or "") else ""
    common = {"context": f"{name} ({sort})" if sort else name} | ({"kind": "person"} if sort.lower() in _PEOPLE else {})
    observations = _listed(fields.get("observations")) or [sort or "an entity"]
    return [common | {"text": f"{name}: {each}"} for each in observations]


def _episodic(fields: Entry) -> list[Entry]:
    outcome = f"\nOutcome: {_flat(fields['outcome'])}" if fields.get("outcome") else ""
    said = {"text": _text(fields, "event") + outcome, "why": _flat(fields.get("context") or "")}
    kind = "decision" if said["text"].lower().startswith(("decided", "chose", "we decided", "we chose")) else "event"
    return [{"kind": kind} | _without(fields, "event", "context") | said]


def _semantic(fields: Entry) -> list[Entry]:
    return [{"kind": "fact"} | _without(fields, "fact") | {"text": _text(fields, "fact")}]


def _procedural(fields: Entry) -> list[Entry]:
    task = _text(fields, "task")
    said = {"text": task, "steps": _listed(fields.get("steps")), "why": _flat(fields.get("learned_from") or "")}
    return [{"kind": "skill", "trigger": task} | _without(fields, "task", "learned_from") | said]


def _relational(fields: Entry) -> list[Entry]:
    name, rest = _name(fields, "person"), _without(fields, "person", "preferences", "history")
    said = [("preference", each) for each in _listed(fields.get("preferences"))]
    said += [("person", each) for each in _listed(fields.get("history"))]
    first, *others = (
        {"context": name, "text": f"{name}: {each}", "kind": kind} for kind, each in said or [("person", _flat(rest))]
    )
    shared = rest if len(_flat(rest)) <= SHARED_CHARS else {}
    return [rest | first, *(shared | each for each in others)]


_TYPED: dict[str, Callable[[Entry], list[Entry]]] = {
    "episodic": _episodic,
    "semantic": _semantic,
    "procedural": _procedural,
    "relational": _relational,
}


def _text(fields: Entry, name: str) -> str:
    if not (text := _flat(fields.get(name) or "")):
        raise InvalidInput(f'This entry has no "{name}". Add one, or remove the entry.')
    return text


def _name(fields: Entry, name: str) -> str:
    """It opens every claim of its entry, so its length multiplies."""
    if len(text := _text(fields, name)) > NAME_CHARS:
        raise InvalidInput(f'The "{name}" of this entry is longer than {NAME_CHARS} characters. Shorten it.')
    return text


def _without(fields: Entry, *names: str) -> Entry:
    return {name: value for name, value in fields.items() if name not in (*names, "type")}


def _listed(value: object) -> list[str]:
    if isinstance(value, dict):
        return [f"{str(name).replace('_', ' ')}: {_flat(each)}" for name, each in value.items()]
    return [
        text for each in (value if isinstance(value, list) else [value]) if each is not None and (text := _flat(each))
    ]


def _flat(value: object) -> str:
    return "; ".join(_listed(value)) if isinstance(value, dict | list) else str(value).strip()


# Reads JSON Lines, or one JSON array, of objects that use the argument names of `remember`.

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
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*+")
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
    if _OPENS_A_DOCUMENT.fullmatch(first_line) or (first_line.startswith("[") and _is_one_document(text, first_line)):
        _read_document(text, reading)
    else:
        _read_lines(text, reading)
    for claim in reading.claims:
        if subject and not claim.context:
            claim.fields.setdefault("data", {})["context"] = subject
    tell_twins_apart([claim for claim in reading.claims if claim.context])
    return reading


def _as_json(text: str) -> str:
    """What `print(memory.get_all())` gives is Python, not JSON."""
    if len(text) < _LONGEST_PYTHON and re.match(r"\s*+\[?\s*+\{\s*+'", text):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.dumps(ast.literal_eval(text.strip()))
    return text


def _is_one_document(text: str, first_line: str) -> bool:
    return not first_line.endswith("]") or first_line == text.strip()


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
        _add(value, text[start:position], first, reading)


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
                    _add(each, its_text, first_line + line, reading, level + 1)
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
    """Each item of a wrapper's list, with its text and the number of lines above it."""
    passed = 0
    for opening in re.finditer(rf'"{re.escape(name)}"\s*+:\s*+\[', written):
        if opening.start() < passed:
            continue
        found, passed = _DECODER.raw_decode(written, opening.end() - 1)
        if found == values:
            position = opening.end()
            line = written.count("\n", 0, position)
            for value in values:
                gap = _BETWEEN_VALUES.match(written, position)
                start = gap.end() if gap else position
                line += written.count("\n", position, start)
                position = _DECODER.raw_decode(written, start)[1]
                yield value, written[start:position], line
                line += written.count("\n", start, position)
            return
    yield from ((value, "", 0) for value in values)  # its name is written with escapes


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
