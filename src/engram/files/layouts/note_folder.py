"""One note a file, with an index: the layout of Claude Code's own memory folder."""

import re
from collections.abc import Iterable

from engram.domain.kinds import Layer
from engram.domain.records import Memory
from engram.files.folder import file_stem
from engram.files.layouts.notes import by_stem, note
from engram.text.shape import one_line

# Where case is ignored, these notes would be the index, or be loaded as a client's instructions.
_TAKEN = ("memory", "claude", "agents", "gemini", "skill", "readme")


def note_files(memories: Iterable[Memory]) -> dict[str, str]:
    """The most important come first in the index, since a client may load only its start."""
    named = by_stem(memories, lambda key: file_stem(f"{key} note" if key in _TAKEN else key))
    ranked = sorted(named.items(), key=lambda pair: (pair[1].layer is not Layer.INVARIANT, -pair[1].importance))
    index = "".join(_entry(stem, memory) for stem, memory in ranked)
    return {"MEMORY.md": index} | {f"{stem}.md": note(stem, memory) for stem, memory in named.items()}


def _entry(stem: str, memory: Memory) -> str:
    title = re.sub(r"[\\\[\]<]", r"\\\g<0>", one_line(memory.title))
    when = "always applies" if memory.layer is Layer.INVARIANT else one_line(memory.trigger or memory.kind)
    return f"- [{title}]({stem}.md) — {when}\n"
