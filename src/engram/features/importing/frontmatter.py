"""Reads the YAML block at the top of a Markdown file. People write it by hand, so it is often not valid YAML."""

import json
import re
import tomllib
import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from engram.core.limits import DATA_LEVELS

BLOCK = re.compile(r"\s*+---[ \t]*+\n(.*?)^(?:---|\.\.\.)[ \t]*+$", re.DOTALL | re.MULTILINE)
_TOML = re.compile(r"\s*+\+\+\+[ \t]*+\n(.*?)^\+\+\+[ \t]*+$", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"([\w-]++(?: [\w-]++){0,2})[ \t]*+:(.*)")
_ALIAS = re.compile(r"[\s\[{,]\*[\w-]")
_ESCAPED = re.compile(r'"(?:[^"\\]|\\["\\])*+"')
_DEEP = re.compile(rf"(?:[\[{{][^\[\]{{}}]*+){{{DATA_LEVELS}}}")
_MAX_YAML_CHARACTERS = 16_384


def split_frontmatter(text: str) -> tuple[dict[str, Any], str]:
    """Return the entries, with lower-case names, and the text with blank lines in their place.

    A tool that does not notice a note's frontmatter puts its own before it, so there may be several blocks.
    """
    entries, end = _toml(text)
    while (block := BLOCK.match(text, end)) and _is_frontmatter(block[1]) and (not end or _is_only_data(block[1])):
        for name, value in (_as_yaml(block[1]) or _line_by_line(block[1])).items():
            known = entries.get(name := str(name).lower())
            entries[name] = value | known if isinstance(value, dict) and isinstance(known, dict) else known or value
        end = block.end()
    return {name: value for name, value in entries.items() if value}, "\n" * text.count("\n", 0, end) + text[end:]


def _toml(text: str) -> tuple[dict[str, Any], int]:
    if not (block := _TOML.match(text[:_MAX_YAML_CHARACTERS])):
        return {}, 0
    try:
        entries = json.loads(json.dumps(tomllib.loads(block[1]), default=str))
    except (ValueError, RecursionError):
        return {}, 0
    return {name.lower(): value for name, value in entries.items()}, block.end()


def _is_only_data(source: str) -> bool:
    """Unlike "Note: mind the gap" between two horizontal rules."""
    lines = [line for line in source.split("\n") if line.strip() and line[0] not in " \t-#"]
    return not source.startswith("\n") and all(re.match(r"[a-z_][\w-]*+:", line) for line in lines)


def _is_frontmatter(source: str) -> bool:
    """A file may also open with a horizontal rule and have another further down."""
    lines = [line for line in source.split("\n") if line.strip() and not line.startswith("#")]
    return bool(lines) and bool(_ENTRY.match(lines[0].strip())) and not re.search(r"\n\n#++ ", source)


def _as_yaml(source: str) -> dict[str, Any]:
    # Aliases can expand without bound, and YAML would take the end of "ask in #support" for a comment.
    if len(source) > _MAX_YAML_CHARACTERS or _ALIAS.search(source) or re.search(r"\w #\w", source):
        return {}
    return {} if is_deep(source) else yaml_entries(source)


def is_deep(source: str) -> bool:
    """The YAML parser goes through all the open brackets at every step."""
    return _DEEP.search(source) is not None


def yaml_entries(source: str) -> dict[str, Any]:
    """Every scalar stays the string that was written. Empty if it is no valid mapping."""
    try:
        with warnings.catch_warnings(action="ignore"):
            entries = YAML(typ="base").load(source)
    except (YAMLError, RecursionError, TypeError, ValueError, OverflowError, AssertionError):
        return {}
    return entries if isinstance(entries, dict) else {}


def _line_by_line(source: str) -> dict[str, Any]:
    entries: dict[str, list[str]] = {}
    current: list[str] = []
    for line in source.split("\n"):
        if entry := _ENTRY.match(line.strip() if not entries else line):
            current = entries.setdefault(entry[1], [])
            line = "" if re.fullmatch(r"[|>][+-]?", entry[2].strip()) else entry[2]
        if not line.startswith("#"):
            current.append(line.strip())
    return {name: _unquoted(" ".join(filter(None, parts))) for name, parts in entries.items()}


def _unquoted(value: str) -> str:
    if value.startswith('"') and _ESCAPED.fullmatch(value):
        return re.sub(r"\\(.)", r"\1", value[1:-1])
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
