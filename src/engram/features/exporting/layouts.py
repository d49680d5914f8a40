"""The files of each Markdown layout, as texts by name: `.memory/`, notes, skills and an OpenClaw workspace."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import tzinfo

from engram.clients import instruction_names
from engram.core.folder import file_stem
from engram.core.kinds import Format, Kind, Layer, Scope
from engram.core.records import Memory
from engram.core.times import zone_named
from engram.language.frontmatter import frontmatter
from engram.language.shape import clip, one_line
from engram.memories.markdown import body, note, own_fields

# The marks keep an import from taking it for a memory.
_GUIDE = """<!-- engram:begin -->
# How to read this memory

At the start of a session, read `invariant.md`, `long.md` and `short.md`, if they are there. The first always applies.
The other two are indexes: when an entry's title or trigger bears on the task, read the file of that name in `long.d/`
or `short.d/`.
<!-- engram:end -->
"""
_BLOCK_MARK = re.compile(r"^[^\S\n]*+(?:[#<>=]|--|```|~~~|- *+$)|```|~~~", re.MULTILINE)
# The limits of the Agent Skills format.
_NAME_CHARACTERS = 64
_DESCRIPTION_CHARACTERS = 1024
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


def files_of(layout: Format, memories: list[Memory], timezone: str) -> dict[str, str]:
    match layout:
        case Format.MEMORY:
            return {"README.md": _GUIDE} | _memory_files(memories)
        case Format.OPENCLAW:
            return _workspace_files(memories, zone_named(timezone))
        case Format.SKILLS:
            return _skill_files(memories)
    return _note_files(memories)


def _memory_files(memories: Iterable[Memory]) -> dict[str, str]:
    """Invariants in full, and for each other layer an index with a folder of notes. Sorted, so that git merges them."""
    files: dict[str, str] = {}
    entries: dict[Layer, list[str]] = {layer: [] for layer in Layer}
    for stem, memory in _by_stem(memories).items():
        if memory.layer is Layer.INVARIANT:
            entry = f"{_layer_entry(stem, memory, own_fields(memory) | {'layer': None})}\n{_contained(body(memory))}\n"
        else:
            entry = _layer_entry(stem, memory, {"trigger": memory.trigger, "until": memory.until})
            files[f"{memory.layer}.d/{stem}.md"] = note(stem, memory)
        entries[memory.layer].append(entry)
    return {f"{layer}.md": "\n".join(its) for layer, its in entries.items() if its} | files


def _layer_entry(stem: str, memory: Memory, more: dict[str, object]) -> str:
    fields = {"title": memory.title} | more
    said = {name: "true" if value is True else one_line(str(value)) for name, value in fields.items() if value}
    return f"# {stem}\n\n" + "".join(f"{name}: {value}\n" for name, value in said.items())


def _contained(text: str) -> str:
    """As a quotation, if a heading or a fence in it could end its entry or swallow the next."""
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n")) if _BLOCK_MARK.search(text) else text


def _note_files(memories: Iterable[Memory]) -> dict[str, str]:
    """As in Claude Code's own memory. The index has the most important first: a client may load only its start."""
    # Where case is ignored, these notes would be the index, or be loaded as a client's instructions.
    taken = {"memory.md", "skill.md", "readme.md", *instruction_names()}
    named = _by_stem(memories, lambda key: file_stem(f"{key} note" if f"{key}.md" in taken else key))
    ranked = sorted(named.items(), key=lambda pair: (pair[1].layer is not Layer.INVARIANT, -pair[1].importance))
    index = "".join(_index_line(stem, memory) for stem, memory in ranked)
    return {"MEMORY.md": index} | {f"{stem}.md": note(stem, memory) for stem, memory in named.items()}


def _index_line(stem: str, memory: Memory) -> str:
    title = re.sub(r"[\\\[\]<]", r"\\\g<0>", one_line(memory.title))
    when = "always applies" if memory.layer is Layer.INVARIANT else one_line(memory.trigger or memory.kind)
    return f"- [{title}]({stem}.md) — {when}\n"


def _skill_files(memories: Iterable[Memory]) -> dict[str, str]:
    """Folders with a SKILL.md, which coding clients load."""
    named = _by_stem((each for each in memories if each.kind is Kind.SKILL), _skill_name)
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


def _workspace_files(memories: Iterable[Memory], zone: tzinfo) -> dict[str, str]:
    """What is personal goes only where a group's session does not read."""
    placed: dict[str, list[Memory]] = defaultdict(list)
    for memory in sorted(memories, key=lambda each: (-each.importance, each.key, each.namespace)):
        placed[_file_of(memory, zone)].append(memory)
    skills = {f"skills/{name}": text for name, text in _skill_files(placed.pop("skills/", [])).items()}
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


def _by_stem(memories: Iterable[Memory], stem_of: Callable[[str], str] = file_stem) -> dict[str, Memory]:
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
