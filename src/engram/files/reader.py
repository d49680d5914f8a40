"""Picks the reader for a file."""

import re
from pathlib import Path

from engram.files.claims import Reading
from engram.files.decode import read_text
from engram.files.jsonl import read_jsonl
from engram.files.markdown import read_markdown

_MARKDOWN_SUFFIXES = {".md", ".mdc", ".mdx", ".markdown"}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"')


def read_file(path: Path) -> Reading:
    """Read a Markdown or JSON Lines file, told apart by its suffix or else by how it starts."""
    text = read_text(path)
    suffix = path.suffix.lower()
    is_json = suffix in _JSON_SUFFIXES or (suffix not in _MARKDOWN_SUFFIXES and _JSON_START.match(text))
    return read_jsonl(text) if is_json else read_markdown(text)
