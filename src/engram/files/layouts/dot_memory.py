"""The `.memory/` layout: invariants in full, and for each other layer an index with a folder of notes."""

import re
from collections.abc import Iterable

from engram.domain.kinds import Layer
from engram.domain.records import Memory
from engram.files.layouts.notes import body, by_stem, note, own_fields
from engram.text.shape import one_line

# The marks keep an import from taking it for a memory.
GUIDE = """<!-- engram:begin -->
# How to read this memory

At the start of a session, read `invariant.md`, `long.md` and `short.md`, if they are there. The first always applies.
The other two are indexes: when an entry's title or trigger bears on the task, read the file of that name in `long.d/`
or `short.d/`.
<!-- engram:end -->
"""
_BLOCK_MARK = re.compile(r"^[^\S\n]*+(?:[#<>=]|--|```|~~~|- *+$)|```|~~~", re.MULTILINE)


def memory_files(memories: Iterable[Memory]) -> dict[str, str]:
    """Each file's text by its name inside `.memory/`. Entries are sorted and stand apart, so that git merges them."""
    files: dict[str, str] = {}
    entries: dict[Layer, list[str]] = {layer: [] for layer in Layer}
    for stem, memory in by_stem(memories).items():
        if memory.layer is Layer.INVARIANT:
            entry = f"{_entry(stem, memory, own_fields(memory) | {'layer': None})}\n{_contained(body(memory))}\n"
        else:
            entry = _entry(stem, memory, {"trigger": memory.trigger, "until": memory.until})
            files[f"{memory.layer}.d/{stem}.md"] = note(stem, memory)
        entries[memory.layer].append(entry)
    return {f"{layer}.md": "\n".join(its) for layer, its in entries.items() if its} | files


def _entry(stem: str, memory: Memory, more: dict[str, object]) -> str:
    fields = {"title": memory.title} | more
    said = {name: "true" if value is True else one_line(str(value)) for name, value in fields.items() if value}
    return f"# {stem}\n\n" + "".join(f"{name}: {value}\n" for name, value in said.items())


def _contained(text: str) -> str:
    """As a quotation, if a heading or a fence in it could end its entry or swallow the next."""
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n")) if _BLOCK_MARK.search(text) else text
