"""The `.memory/` layout: invariants in full, and for each other layer an index with a folder of notes."""

from collections.abc import Iterable

from engram.domain.kinds import Layer
from engram.domain.records import Memory
from engram.files.layouts.notes import body, by_stem, note
from engram.text.shape import one_line

GUIDE = """# How to read this memory

At the start of a session, read `invariant.md`, `long.md` and `short.md`, if they are there. The first always applies.
The other two are indexes: when an entry's title or trigger bears on the task, read the file of that name in `long.d/`
or `short.d/`.
"""


def memory_files(memories: Iterable[Memory]) -> dict[str, str]:
    """Each file's text by its name inside `.memory/`. Entries are sorted and stand apart, so that git merges them."""
    files: dict[str, str] = {}
    entries: dict[Layer, list[str]] = {layer: [] for layer in Layer}
    for stem, memory in by_stem(memories).items():
        entry = _entry(stem, memory)
        if memory.layer is Layer.INVARIANT:
            entry += f"\n{body(memory)}\n"
        else:
            files[f"{memory.layer}.d/{stem}.md"] = note(stem, memory)
        entries[memory.layer].append(entry)
    return {f"{layer}.md": "\n".join(its) for layer, its in entries.items() if its} | files


def _entry(stem: str, memory: Memory) -> str:
    fields = {"title": memory.title, "trigger": memory.trigger, "until": memory.until}
    return f"# {stem}\n\n" + "".join(f"{name}: {one_line(value)}\n" for name, value in fields.items() if value)
