"""Reads the `.memory/` layout: an index for each layer, whose entries have their bodies in a folder beside it."""

import re
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from engram.core.decode import read_text
from engram.core.errors import InvalidInput
from engram.core.folder import listing
from engram.core.kinds import Layer
from engram.features.importing.claims import Claim, Problem, Reading
from engram.features.importing.markdown import cleaned, read_markdown, read_whole
from engram.features.importing.markdown_blocks import Shape, parse_blocks

_FIELD = re.compile(r"(?i)[-* ]*+(title|description|trigger|until|key|kind|personal|context)\**+\s*+:\**+\s*+(.*)")
# Only an export's entries have these, from `key` on. In others they open the text.
_EXPORTED = ("key", "kind", "personal", "context")


@dataclass
class _Entry:
    slug: str
    fields: dict[str, str]
    sections: list[str]
    first_line: int
    last_line: int

    @property
    def body(self) -> str:
        return "\n\n".join(self.sections)


def layer_of(path: Path) -> Layer | None:
    """The layer that a file is the index or a body of."""
    name = path.parent.name.lower()
    if name in ("long.d", "short.d"):
        return Layer(name.removesuffix(".d"))
    if path.name.lower() not in [f"{layer}.md" for layer in Layer]:
        return None
    is_layout = name == ".memory" or path.stem.lower() == "invariant" or _beside(path.parent, "long.d", "short.d")
    return Layer(path.stem.lower()) if is_layout else None


def read_layer_file(path: Path, text: str, layer: Layer) -> Reading:
    reading = _body(path, text, layer) if path.parent.name.lower() == f"{layer}.d" else _index(path, text, layer)
    for claim in reading.claims:
        claim.fields["layer"] = layer.value
    return reading


def _index(path: Path, text: str, layer: Layer) -> Reading:
    """Entries that have no body, and whatever stands outside any entry."""
    clean, reading = cleaned(text)
    lines, bodies = clean.split("\n"), _beside(path.parent, f"{layer}.d")
    claims, notes = [], _listing(bodies) if bodies else {}
    for entry in _entries(clean):
        if f"{entry.slug}.md".lower() in notes:
            reading.skipped.append(Problem(entry.first_line, "It is the index entry of a note, and goes with that."))
        else:
            claims.append(_claim(entry, entry.body))
        lines[entry.first_line - 1 : entry.last_line] = [""] * (entry.last_line - entry.first_line + 1)
    rest = read_markdown("\n".join(lines))
    reading.claims = sorted([*claims, *rest.claims], key=lambda claim: claim.first_line)
    reading.skipped += rest.skipped
    return reading


def _body(path: Path, text: str, layer: Layer) -> Reading:
    reading, entry = read_whole(text), None
    if index := _beside(path.parent.parent, f"{layer}.md"):
        try:
            entry = _by_slug(read_text(index)).get(path.stem.lower())
        except InvalidInput as error:
            reading.warnings.append(Problem(1, f"Its title and trigger are missing. {error}"))
    if entry and not reading.claims:
        reading.claims = [Claim(_claim(entry, entry.body).fields, 1, 1)]
    elif entry:
        fields = reading.claims[0].fields
        fields.update(_told(entry) | fields)
        if entry.body and entry.body not in fields["text"]:
            fields["text"] = f"{entry.body}\n\n{fields['text']}"
    for claim in reading.claims:
        claim.fields.setdefault("key", path.stem)
    return reading


@lru_cache(maxsize=2)  # every body of a layer asks for the same index
def _by_slug(index: str) -> dict[str, _Entry]:
    return {entry.slug.lower(): entry for entry in _entries(cleaned(index)[0])}


def _claim(entry: _Entry, body: str) -> Claim:
    if "key" in entry.fields and all(line.startswith(">") for line in body.split("\n")):  # as an export quotes it
        body = re.sub(r"(?m)^> ?", "", body)
    said = read_whole(body).claims
    fields = said[0].fields if said else {"text": _told(entry).get("title") or entry.slug}
    return Claim(_told(entry) | fields, entry.first_line, entry.last_line)


def _told(entry: _Entry) -> dict[str, Any]:
    fields = {"title" if name == "description" else name: value for name, value in entry.fields.items() if value}
    told: dict[str, Any] = {"key": entry.slug} | ({"kind": "skill"} if "trigger" in fields else {}) | fields
    if "personal" in told or "key" in fields:
        told["personal"] = told.get("personal", "").lower() in ("true", "yes")
    if context := told.pop("context", ""):
        told["data"] = {"context": context}
    return told


def _entries(text: str) -> list[_Entry]:
    """An entry is a heading with a `title:`, `description:` or `trigger:` line right under it."""
    lines = text.split("\n")
    headings = [block for block in parse_blocks(text) if block.shape is Shape.HEADING]
    entries: list[_Entry] = []
    level = 0
    for heading, end in zip(headings, [*(each.first_line - 1 for each in headings[1:]), len(lines)], strict=False):
        below = deque("\n".join(lines[heading.last_line : end]).strip().split("\n"))
        fields: dict[str, str] = {}
        while below and (field := _FIELD.fullmatch(below[0].strip())):
            if field[1].lower() in _EXPORTED and not (fields and ("key" in fields or field[1] == "key")):
                break
            fields[field[1].lower()] = field[2].strip()
            below.popleft()
        last = heading.first_line + "\n".join(lines[heading.first_line - 1 : end]).rstrip().count("\n")
        if fields:
            opening = "\n".join(below).strip()
            entries.append(_Entry(heading.text.strip("`"), fields, [opening], heading.first_line, last))
            level = heading.level
        elif level and heading.level > level:
            entries[-1].sections.append("\n".join(lines[heading.first_line - 1 : last]))
            entries[-1].last_line = last
        else:
            level = 0
    return entries


def _beside(folder: Path, *names: str) -> Path | None:
    return next(filter(None, map(_listing(folder).get, names)), None)


def _listing(folder: Path) -> dict[str, Path]:
    """Files are found by listing, so that no slug or link can name a path outside the folder."""
    return {name: each for name, each in listing(folder).items() if not each.is_symlink()}
