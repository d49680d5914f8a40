"""Settings files as documents in which one value can be set or deleted, leaving every other character alone."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from engram.clients.common import textfile
from engram.clients.common.jsonc import Container, Dialect, Member, Source
from engram.clients.common.textfile import Malformed

Keys = tuple[str | int, ...]
_INDENT = re.compile(r"[ \t]*")
_REST_OF_LINE = re.compile(r"(?:[ \t]+|/\*.*?\*/|//[^\r\n]*)*")


class Document(ABC):
    text: str
    root: dict[str, Any]

    def get(self, *keys: str | int) -> Any:
        """None if it is not there."""
        value: Any = self.root
        for depth, key in enumerate(keys):
            if value is None:
                return None
            if not isinstance(value, dict if isinstance(key, str) else list):
                raise Malformed(
                    f"{_dotted(keys[:depth])} should be {'a list' if isinstance(key, int) else 'an object'}"
                )
            value = (value if isinstance(value, dict) else dict(enumerate(value))).get(key)
        return value

    def items(self, *keys: str | int) -> list[Any]:
        self.get(*keys, 0)
        return self.get(*keys) or []

    def table(self, *keys: str | int) -> dict[str, Any]:
        self.get(*keys, "")
        return self.get(*keys) or {}

    def set(self, keys: Keys, value: Any) -> None:
        """Makes what is missing on the way. The index after a list's last item appends."""
        value = as_stored(value)
        if self.get(*keys) == value:
            return
        if self.get(*keys[:-1]) is None:
            self.set(keys[:-1], {keys[-1]: value} if isinstance(keys[-1], str) else [value])
        else:
            self._put(keys, value)

    def append(self, keys: Keys, value: Any) -> None:
        self.set((*keys, len(self.items(*keys))), value)

    def delete(self, keys: Keys) -> None:
        """What this leaves empty goes too, unless a comment stands in it."""
        if self.get(*keys) is not None and self._drop(keys) and len(keys) > 1 and not self.get(*keys[:-1]):
            self.delete(keys[:-1])

    @abstractmethod
    def _put(self, keys: Keys, value: Any) -> None: ...

    @abstractmethod
    def _drop(self, keys: Keys) -> bool:
        """Returns whether the parent is without comments."""


class SettingsFile(NamedTuple):
    path: Path
    dialect: Dialect = Dialect.COMMENTS
    """Of a file that is not TOML."""

    @contextmanager
    def opened(self) -> Iterator[Document]:
        """For reading. A missing file is an empty one."""
        with textfile.blaming(self.path):
            yield self._parsed(textfile.read(self.path).text)

    def get(self, *keys: str | int) -> Any:
        with self.opened() as document:
            return document.get(*keys)

    def edited(self, text: str, edit: Callable[[Document], None]) -> str:
        document = self._parsed(text)
        untouched = document.text
        edit(document)
        return text if document.text == untouched else document.text

    def _parsed(self, text: str) -> Document:
        return TomlDocument(text) if self.path.suffix == ".toml" else JsonDocument(text, self.dialect)


class JsonDocument(Document):
    def __init__(self, text: str, dialect: Dialect) -> None:
        self._dialect = dialect
        if Source(text, dialect).skip(0) == len(text):
            text += "{}\n" if not text or text.endswith("\n") else "\n{}\n"
        self._load(text)
        indented = re.search(r"""^([ \t]+)["'\w]""", text, re.MULTILINE)
        self._step = indented[1] if indented else "  "

    def _put(self, keys: Keys, value: Any) -> None:
        parent = self._container(keys[:-1])
        if member := parent.find(keys[-1]):
            indent = self._indent_at(member.start) if self._is_spread(parent) else None
            self._splice((member.value_start, member.end, self._written(value, indent)))
        else:
            self._add(parent, f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else "", value)

    def _add(self, parent: Container, label: str, value: Any) -> None:
        outer = self._indent_at(parent.start)
        if not parent.members:
            inner, indent = self.text[parent.start + 1 : parent.close].rstrip(), outer + self._step
            added = f"{inner}\n{indent}{label}{self._written(value, indent)}\n{outer}"
            return self._splice((parent.start + 1, parent.close, added))
        last = parent.members[-1]
        if not self._is_spread(parent):
            return self._splice((last.end, last.end, f", {label}{self._written(value, None)}"))
        indent = self._indent_at(last.start)
        added = f"\n{indent}{label}{self._written(value, indent)}"
        # After any comment on the last item's line, which is about that item.
        at = _end_of(_REST_OF_LINE, self.text, last.end if last.comma is None else last.comma + 1)
        if last.comma is None:
            return self._splice((last.end, last.end, ","), (at, at, added))
        return self._splice((at, at, f"{added},"))

    def _drop(self, keys: Keys) -> bool:
        parent = self._container(keys[:-1])
        member = parent.find(keys[-1])
        assert member
        cuts = [(self._lead_of(member), member.end, "")]
        if member.comma is not None:
            cuts.append((member.comma, member.comma + 1, ""))
        elif len(parent.members) > 1 and (comma := parent.members[-2].comma):
            cuts.insert(0, (comma, comma + 1, ""))
        self._splice(*cuts)
        start, _, close = self._container(keys[:-1])
        if self.text[start + 1 : close].strip():
            return False
        self._splice((start + 1, close, ""))
        return True

    def _lead_of(self, member: Member) -> int:
        """Where the space before it starts. A line break stays if something else is on the line."""
        start = len(self.text[: member.start].rstrip(" \t"))
        rest = self.text[member.end if member.comma is None else member.comma + 1 :].partition("\n")[0]
        if self.text[start - 1] != "\n":
            return start
        return member.start if rest.strip() else start - 1

    def _container(self, keys: Keys) -> Container:
        source = Source(self.text, self._dialect)
        container = source.container(source.skip(0))
        for key in keys:
            member = container.find(key)
            assert member
            container = source.container(member.value_start)
        return container

    def _is_spread(self, container: Container) -> bool:
        return "\n" in self.text[container.start : container.members[0].start]

    def _indent_at(self, at: int) -> str:
        start = self.text.rfind("\n", 0, at) + 1
        return self.text[start : _end_of(_INDENT, self.text, start)]

    def _written(self, value: Any, indent: str | None) -> str:
        text = json.dumps(value, indent=None if indent is None else self._step, ensure_ascii=False)
        return text.replace("\n", f"\n{indent}")

    def _splice(self, *changes: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(changes):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _load(self, text: str) -> None:
        self.text, self.root = text, Source(text, self._dialect).root()


class TomlDocument(Document):
    def __init__(self, text: str) -> None:
        self._load(text)

    def _put(self, keys: Keys, value: Any) -> None:
        import tomlkit

        document = tomlkit.parse(self.text)
        parent = _walk(document, keys[:-1])
        # A [table] cannot stand inside an inline one, nor among dotted keys without capturing those after it.
        header = rf"^[ \t]*\[[ \t\"']*{re.escape(str(keys[0]))}\b"
        nested = isinstance(value, dict) and len(keys) > 1
        if nested and (len(keys) > 2 or not re.search(header, self.text, re.MULTILINE)):
            value = _inline(value)
        elif isinstance(value, dict):
            # At the end of the file, so that it parts no comment from the table that it introduces.
            for key in reversed(keys):
                value = {key: value}
            gap = "" if not self.text else "\n" if self.text.endswith("\n") else "\n\n"
            return self._load(self.text + gap + tomlkit.dumps(value))
        parent[keys[-1]] = value
        return self._load(document.as_string())

    def _drop(self, keys: Keys) -> bool:
        import tomlkit

        document = tomlkit.parse(self.text)
        del _walk(document, keys[:-1])[keys[-1]]
        self._load(_with_comments_of(self.text, document.as_string()))
        return True

    def _load(self, text: str) -> None:
        import tomllib

        try:
            self.text, self.root = text, tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise Malformed(f"it is not valid TOML: {error}") from None


def as_stored(value: Any) -> Any:
    """The value as it reads back from a file. Under an ASCII locale, a path's accents arrive as surrogates."""
    written = json.dumps(value, ensure_ascii=False).encode(errors="surrogateescape")
    return json.loads(written.decode(errors="surrogateescape"))


def _with_comments_of(old: str, new: str) -> str:
    """tomlkit deletes a table along with the comments after it, which belong to the next one."""
    from difflib import SequenceMatcher

    before, after, kept = old.splitlines(keepends=True), new.splitlines(keepends=True), ""
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        if change != "equal":
            kept += "".join(line for line in before[start:end] if line.lstrip().startswith("#"))
        kept += "".join(after[new_start:new_end])
    return kept[:-1] if kept.endswith("\n\n") and not old.endswith("\n\n") else kept


def _inline(value: dict[str, Any]) -> Any:
    import tomlkit

    table = tomlkit.inline_table()
    table.update({key: _inline(each) if isinstance(each, dict) else each for key, each in value.items()})
    return table


def _walk(value: Any, keys: Keys) -> Any:
    for key in keys:
        value = value[key]
    return value


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
