"""Reading JSON with comments, along with where each part stands, so that one part can be changed in place.

json-five also keeps every byte, but it took 4.5 s over a client's file of 0.9 MB, where this takes 0.02 s, and it
refuses valid JSON with U+2028 in a string.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from engram.clients.common.textfile import Malformed

_SPACE = re.compile(r"[ \t\r\n]*+")
_SPACE_OR_COMMENTS = re.compile(r"(?:[ \t\r\n]++|//[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_JSON5_SCALAR = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[-+.\d][-+.\w]*""", re.DOTALL)
_BARE_KEY = re.compile(r"[\w$]+")
_DECODER = json.JSONDecoder()
# Each time that the fast parser fails, it has counted the lines from the start of the text.
_MOST_MISSES = 50


class Dialect(IntEnum):
    """Each accepts what those before it do."""

    STRICT = 0
    COMMENTS = 1
    TRAILING_COMMAS = 2
    JSON5 = 3


class Member(NamedTuple):
    key: str | int
    value: Any
    start: int
    value_start: int
    end: int
    comma: int | None


class Container(NamedTuple):
    start: int
    members: list[Member]
    close: int

    def find(self, key: str | int) -> Member | None:
        """Of a repeated key the last one counts, as it does for the clients."""
        return next((member for member in reversed(self.members) if member.key == key), None)


@dataclass
class Source:
    text: str
    dialect: Dialect
    _misses: int = 0

    def root(self) -> dict[str, Any]:
        try:
            value, end = self._value(self.skip(0))
        except RecursionError:
            raise Malformed("it is nested too deeply") from None
        if (rest := self.skip(end)) < len(self.text):
            raise self._expected("the end of the file", rest)
        if not isinstance(value, dict):
            raise Malformed("it does not hold a JSON object")
        return value

    def skip(self, at: int) -> int:
        found = (_SPACE_OR_COMMENTS if self.dialect else _SPACE).match(self.text, at)
        return found.end() if found else at

    def container(self, start: int) -> Container:
        closer = "}" if self.text[start] == "{" else "]"
        members: list[Member] = []
        at = self.skip(start + 1)
        while not self.text.startswith(closer, at):
            if members and members[-1].comma is None:
                raise self._expected(f"a comma or {closer}", at)
            key, value_start = self._key(at) if closer == "}" else (len(members), at)
            value, end = self._value(value_start)
            after = self.skip(end)
            comma = after if self.text.startswith(",", after) else None
            members.append(Member(key, value, at, value_start, end, comma))
            at = after if comma is None else self.skip(after + 1)
        if members and members[-1].comma is not None and self.dialect < Dialect.TRAILING_COMMAS:
            raise self._expected("no comma after the last item", members[-1].comma)
        return Container(start, members, at)

    def _key(self, at: int) -> tuple[str, int]:
        if self.dialect == Dialect.JSON5 and (bare := _BARE_KEY.match(self.text, at)):
            key, end = bare[0], bare.end()
        elif self.text.startswith(('"', "'"), at):
            key, end = self._value(at)
        else:
            raise self._expected("a name in double quotes", at)
        if not self.text.startswith(":", colon := self.skip(end)):
            raise self._expected("a colon", colon)
        return key, self.skip(colon + 1)

    def _value(self, at: int) -> tuple[Any, int]:
        if self.dialect == Dialect.JSON5 and (scalar := _JSON5_SCALAR.match(self.text, at)):
            with suppress(ValueError):
                return json.loads(scalar[0]), scalar.end()
            return scalar[0].strip("'\""), scalar.end()
        # Plain JSON, which can run to megabytes, is left to the fast parser.
        is_container = self.text.startswith(("{", "["), at)
        if not is_container or self._misses < _MOST_MISSES:
            with suppress(ValueError):
                return _DECODER.raw_decode(self.text, at)
            self._misses += 1
        if not is_container:
            raise self._expected("a JSON value", at)
        _, members, close = self.container(at)
        values = {member.key: member.value for member in members}
        return values if self.text[at] == "{" else list(values.values()), close + 1

    def _expected(self, what: str, at: int) -> Malformed:
        line, column = self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at)
        return Malformed(f"it is not valid JSON (expected {what} at line {line}, column {column})")
