"""Reads and writes the YAML block at the top of a Markdown file.

People write it by hand, so it is often not valid YAML. It is cut into properties by its lines, and YAML reads one
value at a time. `split_frontmatter` makes the best of what it finds; `read_note` refuses whatever is in doubt.
"""

import json
import re
import textwrap
import tomllib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from engram.core.errors import InvalidInput
from engram.core.limits import DATA_LEVELS

_BLOCK = re.compile(r"\s*+---[ \t]*+\n(.*?)^(?:---|\.\.\.)[ \t]*+$", re.DOTALL | re.MULTILINE)
_TOML = re.compile(r"\s*+\+\+\+[ \t]*+\n(.*?)^\+\+\+[ \t]*+$", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"""(["']?)([^\s:#"'-][^:]*?)\1(?<![ \t])[ \t]*+:""")
_SHORT_NAME = re.compile(r"\s*+[\w-]++(?: [\w-]++){0,2}[ \t]*+:")
_CONFLICT_START, _CONFLICT_END = re.compile(r"^<{7} ", re.MULTILINE), "\n>>>>>>> "
_ALIAS = re.compile(r"[\s\[{,]\*[\w-]")
# The YAML parser goes through all the open brackets at every step.
_DEEP = re.compile(rf"(?:[\[{{][^\[\]{{}}]*+){{{DATA_LEVELS}}}")
_LONGEST_PARSED = 100_000
_NEEDS_NO_QUOTES = re.compile(r"(?i)(?!(?:true|false|null|yes|no|on|off|y|n)\Z)[a-z][\w-]*+(?: [\w-]++)*+")
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


@dataclass
class Property:
    name: str
    """In lower case."""
    line: int
    lines: list[str]
    """As they were written."""

    @property
    def source(self) -> str:
        return "\n".join(self.lines).rstrip()

    @property
    def written(self) -> str:
        """All that follows the colon."""
        return self.source.partition(":")[2]

    def parsed(self) -> object:
        """Every scalar stays the string that was written. None if it is no valid YAML."""
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        written = self.written
        if len(written) > _LONGEST_PARSED or (written.lstrip().startswith(("[", "{")) and _DEEP.search(written)):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                return YAML(typ="base").load(f"value: {written}\n")["value"]
        except (YAMLError, RecursionError, TypeError, ValueError, OverflowError, AssertionError):
            return None


@dataclass(frozen=True)
class Note:
    """A file that will be written back, so nothing in its frontmatter is guessed at or lost."""

    file: str
    properties: dict[str, Property]
    comments: list[str]
    body: str

    def text(self, name: str) -> str:
        """Empty if it has no value. A bare line is taken whole, with any `: ` or ` #` that YAML would trip over."""
        found = self.properties.get(name)
        if not found or (written := found.written.strip()) in ("", "null", "~"):
            return ""
        if "\n" not in found.written and written[0] not in "\"'":
            return written
        if not isinstance(value := found.parsed(), str):
            raise self.error(name, f"{name} is not one piece of text. Check its quotes and indentation.")
        return value.strip()

    def items(self, name: str) -> list[str]:
        value = found.parsed() if (found := self.properties.get(name)) and found.written else []
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise self.error(name, f"{name} is not a list of texts. Put each in quotes, after a dash.")
        return value

    def error(self, name: str, message: str) -> InvalidInput:
        """Names the property's line."""
        return InvalidInput(f"{self.file}:{self.properties[name].line}: {message}")


def frontmatter(entries: Mapping[str, object]) -> str:
    """A block of those entries that have a value."""
    lines = [f"{name}: {_scalar(value)}\n" for name, value in entries.items() if value]
    return f"---\n{''.join(lines)}---\n\n"


def read_note(text: str, file: str) -> Note:
    if (found := _CONFLICT_START.search(text)) and _CONFLICT_END in text[found.end() :]:
        number = text.count("\n", 0, found.start()) + 1
        raise InvalidInput(f"{file}:{number}: a merge conflict is not resolved. Choose one side, and sync again.")
    if not (block := _BLOCK.match(text)):
        if text.lstrip().startswith("---"):
            raise InvalidInput(f"{file}:1: the frontmatter does not end. Put a line with --- after it.")
        return Note(file, {}, [], text.strip())
    lines, first = block[1].split("\n"), text.count("\n", 0, block.start(1)) + 1
    properties: dict[str, Property] = {}
    for each in _properties(lines, first):
        if properties.setdefault(each.name, each) is not each:
            raise InvalidInput(f"{file}:{each.line}: {each.name} is given twice. Remove one.")
    start = min((each.line for each in properties.values()), default=first + len(lines))
    for number, line in enumerate(lines, first):
        if line.strip() and not (line[0] == "#" or _NAME.match(line) or (number > start and line[0] in " \t-")):
            raise InvalidInput(f"{file}:{number}: this line of the frontmatter is not `name: value`. Fix or remove it.")
    return Note(file, properties, [line for line in lines if line.startswith("#")], text[block.end() :].strip())


def split_frontmatter(text: str) -> tuple[dict[str, Any], str]:
    """The entries, with lower-case names, and the text with blank lines in their place.

    A tool that does not notice a note's frontmatter puts its own before it, so there may be several blocks.
    """
    entries, end = _toml(text)
    while (block := _BLOCK.match(text, end)) and _is_frontmatter(block[1], is_first=not end):
        for each in _properties(textwrap.dedent(block[1]).lstrip().split("\n")):
            known, value = entries.get(each.name), _best_reading(each)
            are_mappings = isinstance(value, dict) and isinstance(known, dict)
            entries[each.name] = value | known if are_mappings else known or value
        end = block.end()
    return {name: value for name, value in entries.items() if value}, "\n" * text.count("\n", 0, end) + text[end:]


def _properties(lines: list[str], first_line: int = 1) -> list[Property]:
    found: list[Property] = []
    for number, line in enumerate(lines, first_line):
        if named := _NAME.match(line):
            found.append(Property(named[2].lower(), number, [line]))
        elif found and not line.startswith("#"):
            found[-1].lines.append(line)
    return found


def _best_reading(entry: Property) -> Any:
    written = entry.written
    # Outside quotes, YAML would take the end of "ask in #support" for a comment.
    is_cut = re.search(r"\w #\w", written) and not written.lstrip().startswith(('"', "'"))
    is_plain = not re.search(r"""[\n#"'\[{]""", written)
    value = None if is_plain or is_cut or _DEEP.search(written) else entry.parsed()
    if isinstance(value, str) or (value is not None and not _ALIAS.search(written)):  # aliases expand without bound
        return value
    flat = " ".join(re.sub(r"\A *+[|>][+-]?(?=\s*?\n|\Z)", "", written).split())
    if re.fullmatch(r'"(?:[^"\\]|\\["\\])*+"', flat):
        return re.sub(r"\\(.)", r"\1", flat[1:-1])
    return flat[1:-1] if len(flat) > 1 and flat[0] == flat[-1] and flat[0] in "\"'" else flat


def _is_frontmatter(source: str, *, is_first: bool) -> bool:
    """Text may stand between two horizontal rules too. After the first block, "Note: mind the gap" is such text."""
    lines = [line for line in source.split("\n") if line.strip() and not line.startswith("#")]
    if not lines or not _SHORT_NAME.match(lines[0]) or re.search(r"\n\n#++ ", source):
        return False
    return is_first or (source[0] != "\n" and all(re.match(r"[ \t-]|[a-z_][\w-]*+:", line) for line in lines))


def _toml(text: str) -> tuple[dict[str, Any], int]:
    if not (block := _TOML.match(text[:_LONGEST_PARSED])):
        return {}, 0
    try:
        entries = json.loads(json.dumps(tomllib.loads(block[1]), default=str))
    except (ValueError, RecursionError):
        return {}, 0
    return {name.lower(): value for name, value in entries.items()}, block.end()


def _scalar(value: object) -> str:
    if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value):
        return str(value)
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
