"""Skills as folders with a SKILL.md, which Claude Code, Codex, Gemini CLI and OpenClaw load."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

from engram.domain.kinds import Kind
from engram.domain.records import Memory
from engram.files.folder import file_stem
from engram.files.layouts.notes import body, by_stem, frontmatter
from engram.text.shape import clip, one_line

# The limits of the Agent Skills format.
_NAME_CHARACTERS = 64
_DESCRIPTION_CHARACTERS = 1024


def skill_files(memories: Iterable[Memory]) -> dict[str, str]:
    named = by_stem((each for each in memories if each.kind is Kind.SKILL), _skill_name)
    return {f"{name}/SKILL.md": _skill(name, memory) for name, memory in named.items()}


def _skill(name: str, memory: Memory) -> str:
    """A client chooses a skill by its description alone, so that is the trigger if there is one."""
    subject = " > ".join(dict.fromkeys(filter(None, [memory.context, memory.title])))
    description = clip(one_line(memory.trigger or subject), _DESCRIPTION_CHARACTERS)
    return f"{frontmatter({'name': name, 'description': description or name})}{body(memory)}\n"


def _skill_name(key: str) -> str:
    name = "-".join(re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", key).lower()))
    if name == key == file_stem(key) and len(name) <= _NAME_CHARACTERS:
        return name
    return f"{name[: _NAME_CHARACTERS - 9].strip('-') or 'skill'}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
