"""An OpenClaw workspace. What is personal goes only where a group's session does not read."""

import hashlib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import tzinfo
from typing import NamedTuple

from engram.clients import instruction_names
from engram.core.errors import InvalidInput
from engram.core.folder import Folder, file_stem
from engram.core.kinds import Format, Kind, Layer, Scope
from engram.core.records import Memory
from engram.core.times import zone_named
from engram.language.frontmatter import frontmatter
from engram.language.shape import clip, one_line
from engram.memories.markdown import body, note, own_fields

# The `.memory/` layout: invariants in full, and for each other layer an index with a folder of notes.

# The marks keep an import from taking it for a memory.
GUIDE = """<!-- engram:begin -->
# How to read this memory

At the start of a session, read `invariant.md`, `long.md` and `short.md`, if they are there. The first always applies.
The other two are indexes: when an entry's title or trigger bears on the task, read the file of that name in `long.d/`
or `short.d/`.
<!-- engram:end -->
"""
_BLOCK_MARK = re.compile(r"^[^\S\n]*+(?:[#<>=]|--|```|~~~|- *+$)|```|~~~", re.MULTILINE)


def by_stem(memories: Iterable[Memory], stem_of: Callable[[str], str] = file_stem) -> dict[str, Memory]:
    """In order of their names. Of memories with one key, the project's and the agent's own keep the plain name."""
    named: dict[str, Memory] = {}
    for memory in sorted(
        memories, key=lambda m: (m.scope is Scope.GLOBAL, m.namespace != m.author, m.namespace, m.key)
    ):
        stem = stem_of(memory.key)
        while stem in named:
            stem = stem_of(f"{stem} {memory.namespace}")
        named[stem] = memory
    return dict(sorted(named.items()))


def memory_files(memories: Iterable[Memory]) -> dict[str, str]:
    """Each file's text by its name inside `.memory/`. Entries are sorted and stand apart, so that git merges them."""
    files: dict[str, str] = {}
    entries: dict[Layer, list[str]] = {layer: [] for layer in Layer}
    for stem, memory in by_stem(memories).items():
        if memory.layer is Layer.INVARIANT:
            entry = (
                f"{_dot_memory_entry(stem, memory, own_fields(memory) | {'layer': None})}\n{_contained(body(memory))}\n"
            )
        else:
            entry = _dot_memory_entry(stem, memory, {"trigger": memory.trigger, "until": memory.until})
            files[f"{memory.layer}.d/{stem}.md"] = note(stem, memory)
        entries[memory.layer].append(entry)
    return {f"{layer}.md": "\n".join(its) for layer, its in entries.items() if its} | files


def _dot_memory_entry(stem: str, memory: Memory, more: dict[str, object]) -> str:
    fields = {"title": memory.title} | more
    said = {name: "true" if value is True else one_line(str(value)) for name, value in fields.items() if value}
    return f"# {stem}\n\n" + "".join(f"{name}: {value}\n" for name, value in said.items())


def _contained(text: str) -> str:
    """As a quotation, if a heading or a fence in it could end its entry or swallow the next."""
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n")) if _BLOCK_MARK.search(text) else text


# One note a file, with an index: the layout of Claude Code's own memory folder.


def note_files(memories: Iterable[Memory]) -> dict[str, str]:
    """The most important come first in the index, since a client may load only its start."""
    # Where case is ignored, these notes would be the index, or be loaded as a client's instructions.
    taken = {"memory.md", "skill.md", "readme.md", *instruction_names()}
    named = by_stem(memories, lambda key: file_stem(f"{key} note" if f"{key}.md" in taken else key))
    ranked = sorted(named.items(), key=lambda pair: (pair[1].layer is not Layer.INVARIANT, -pair[1].importance))
    index = "".join(_entry(stem, memory) for stem, memory in ranked)
    return {"MEMORY.md": index} | {f"{stem}.md": note(stem, memory) for stem, memory in named.items()}


def _entry(stem: str, memory: Memory) -> str:
    title = re.sub(r"[\\\[\]<]", r"\\\g<0>", one_line(memory.title))
    when = "always applies" if memory.layer is Layer.INVARIANT else one_line(memory.trigger or memory.kind)
    return f"- [{title}]({stem}.md) — {when}\n"


# Skills as folders with a SKILL.md, which Claude Code, Codex, Gemini CLI and OpenClaw load.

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


# An OpenClaw workspace. What is personal goes only where a group's session does not read.

# Identity and the safety rules come before anything that could steer the agent.
_BOOT_ORDER = {
    "SOUL.md": "Read SOUL.md: who you are, and the rules that always hold.",
    "USER.md": "Read USER.md: whom you are helping.",
    "SECURITY.md": "Read SECURITY.md: the safety rules.",
    "HANDOFF.md": "Read HANDOFF.md: where the last session stopped.",
    "memory/": "Read today's and yesterday's logs in memory/, if there are any.",
    "MEMORY.md": "Main session only: read MEMORY.md. Never load it in a group chat.",
    "FRICTION-LOG.md": "Main session only: check FRICTION-LOG.md.",
    "TOOLS.md": "When a task needs it, read TOOLS.md.",
}
_CAME_FROM = re.compile(r"(?:^|[/\\])(SECURITY|FRICTION-LOG|TOOLS)\.md(?::[\d-]+)?\Z", re.IGNORECASE)
_FILES = {
    **dict.fromkeys([Kind.PERSON, Kind.PREFERENCE], "USER.md"),
    **dict.fromkeys([Kind.HANDOFF, Kind.BLOCKER, Kind.TASK], "HANDOFF.md"),
    Kind.IDENTITY: "SOUL.md",
    Kind.REFERENCE: "TOOLS.md",
}
_HEADINGS = {
    Kind.IDENTITY: "Identity",
    Kind.FEEDBACK: "Rules",
    Kind.PERSON: "People",
    Kind.PREFERENCE: "Preferences",
    Kind.DECISION: "Decisions",
    Kind.FACT: "Facts",
    Kind.REFERENCE: "References",
    Kind.SKILL: "Procedures",
    Kind.EVENT: "Events",
    Kind.HANDOFF: "State",
    Kind.BLOCKER: "Blockers",
    Kind.TASK: "Next Actions",
}


def workspace_files(memories: Iterable[Memory], zone: tzinfo) -> dict[str, str]:
    placed: dict[str, list[Memory]] = defaultdict(list)
    for memory in sorted(memories, key=lambda each: (-each.importance, each.key, each.namespace)):
        placed[_file_of(memory, zone)].append(memory)
    skills = {f"skills/{name}": text for name, text in skill_files(placed.pop("skills/", [])).items()}
    files = {name: _document(name, its) for name, its in sorted(placed.items())}
    steps = [step for start, step in _BOOT_ORDER.items() if any(name.startswith(start) for name in files)]
    boot = "".join(f"{number}. {step}\n" for number, step in enumerate(steps, 1))
    return {"AGENTS.md": f"# AGENTS.md\n\n## Every Session\n\n{boot}", **files, **skills}


def _file_of(memory: Memory, zone: tzinfo) -> str:
    if memory.personal:
        return "MEMORY.md"
    if came_from := _CAME_FROM.search(memory.source or ""):
        return f"{came_from[1].upper()}.md"
    if memory.layer is Layer.INVARIANT:
        return "SOUL.md"
    if memory.kind is Kind.EVENT:
        return f"memory/{memory.observed_at.astimezone(zone).date()}.md"
    return "skills/" if memory.kind is Kind.SKILL else _FILES.get(memory.kind, "MEMORY.md")


def _document(name: str, memories: list[Memory]) -> str:
    """An imported rule stands under the headings that it had, since it may hold only there."""
    parts = [f"# {name.rpartition('/')[2]}\n"]
    for kind, heading in _HEADINGS.items():
        contexts: dict[str, list[str]] = defaultdict(list)
        for memory in memories:
            if memory.kind is kind:
                contexts[one_line(memory.context or "")].append(_item(memory))
        parts += [f"## {heading}\n"] if contexts else []
        for context, items in sorted(contexts.items()):
            parts += [f"### {context}\n"] if context else []
            parts.append("".join(items))
    return "\n".join(parts)


def _item(memory: Memory) -> str:
    limits = {"When": memory.trigger, "Until": memory.until}
    said = "".join(f"\n{name}: {one_line(value)}" for name, value in limits.items() if value)
    first, *rest = body(memory, said).splitlines()
    return f"- {first}\n" + "".join(f"  {line}\n" if line else "\n" for line in rest)


# The files of each layout.


def files_of(layout: Format, memories: list[Memory], timezone: str) -> dict[str, str]:
    match layout:
        case Format.MEMORY:
            return {"README.md": GUIDE} | memory_files(memories)
        case Format.OPENCLAW:
            return workspace_files(memories, zone_named(timezone))
        case Format.SKILLS:
            return skill_files(memories)
    return note_files(memories)


# Puts a layout into a folder. A list of checksums there tells an earlier export's files from the user's own.

_NAMES_SHOWN = 5


class Written(NamedTuple):
    written: list[str]
    removed: list[str]
    notices: list[str]


def write_layout(folder: Folder, layout: str, files: Mapping[str, str], *, overwrite: bool) -> Written:
    """Every file is checked before the first is written."""
    ledger = f".engram-{layout}"
    ours = _read_ledger(folder, ledger)
    wanted = {name: _checksum(text.encode()) for name, text in files.items()}
    found = {name: _checksum(data) for name in {*wanted, *ours} if (data := folder.read(name)) is not None}
    theirs = sorted(name for name, has in found.items() if has != wanted.get(name) and has not in ours.get(name, ()))
    if (in_the_way := [name for name in theirs if name in wanted]) and not overwrite:
        more = f" and {len(in_the_way) - _NAMES_SHOWN} more" if len(in_the_way) > _NAMES_SHOWN else ""
        raise InvalidInput(
            f"Nothing was written: it would replace your own {', '.join(in_the_way[:_NAMES_SHOWN])}{more} in "
            f"{folder.root}. Choose another folder, or pass --overwrite."
        )
    if any(found.get(name) != checksum for name, checksum in wanted.items()):
        # If the export is cut short, the next one knows both the old files and the new ones.
        _write_ledger(folder, ledger, ours | {name: [*ours.get(name, ()), new] for name, new in wanted.items()})
    written = [name for name, text in files.items() if folder.write(name, text)]
    removed = [name for name in sorted(found.keys() - {*wanted, *theirs}) if folder.remove(name)]
    if wanted or ours:
        _write_ledger(folder, ledger, {name: [checksum] for name, checksum in wanted.items()})
    kept = [
        f"{name} was kept because you edited it, though its memory is gone." for name in theirs if name not in wanted
    ]
    return Written(written, removed, kept)


def _checksum(data: bytes) -> str:
    """Git may change the ends of lines, and that is no edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def _read_ledger(folder: Folder, name: str) -> dict[str, list[str]]:
    """Without a readable one, every file counts as the user's."""
    data = folder.read(name)
    try:
        listed = json.loads(data or b"{}")
    except (ValueError, RecursionError):
        return {}
    entries = listed.items() if isinstance(listed, dict) else ()
    return {file: sums for file, sums in entries if file.endswith(".md") and isinstance(sums, list)}


def _write_ledger(folder: Folder, name: str, checksums: Mapping[str, list[str]]) -> None:
    folder.write(name, json.dumps(checksums, sort_keys=True, ensure_ascii=False, separators=(",\n", ":")) + "\n")
