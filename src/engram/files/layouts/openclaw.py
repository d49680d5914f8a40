"""An OpenClaw workspace. What is personal goes only where a group's session does not read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import tzinfo

from engram.domain.kinds import Kind, Layer
from engram.domain.records import Memory
from engram.files.layouts.notes import body
from engram.files.layouts.skill_folders import skill_files
from engram.text.shape import one_line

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
