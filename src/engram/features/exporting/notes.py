"""One memory as one Markdown note. A note changes only when its memory does: it holds no id, count or time of use."""

import json
import re
from collections.abc import Callable, Iterable, Mapping

from engram.core.fields import details_of
from engram.core.folder import file_stem
from engram.core.kinds import Kind, Scope
from engram.core.records import Memory
from engram.core.skills import script_of, steps_of, tools_of
from engram.language.shape import one_line

_BARE = re.compile(r"(?!(?:true|false|null|yes|no|on|off|y|n)\Z)[a-z][\w-]*+(?: [\w-]++)*+", re.IGNORECASE)
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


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


def frontmatter(entries: Mapping[str, object]) -> str:
    lines = [f"{name}: {_scalar(value)}\n" for name, value in entries.items() if value]
    return f"---\n{''.join(lines)}---\n\n"


def _scalar(value: object) -> str:
    if isinstance(value, str) and _BARE.fullmatch(value):
        return str(value)
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def note(stem: str, memory: Memory, more: Mapping[str, object] | None = None) -> str:
    """Claude Code's `name`, `description` and `type`, then Engram's own fields."""
    entries = {"name": stem, "description": one_line(memory.title), "type": _note_type(memory.kind)}
    return f"{frontmatter(entries | own_fields(memory) | dict(more or {}))}{body(memory)}\n"


def own_fields(memory: Memory) -> dict[str, object]:
    return {
        "key": memory.key,
        "kind": memory.kind,
        "layer": memory.layer,
        "personal": memory.personal,
        "context": memory.context,
        **details_of(memory),
        "why": None,  # it ends the body
    }


def body(memory: Memory, after_text: str = "") -> str:
    steps = "\n".join(f"{number}. {step}" for number, step in enumerate(steps_of(memory), 1))
    tools, script = ", ".join(tools_of(memory)), script_of(memory)
    parts = [memory.text + after_text, steps, tools and f"Tools: {tools}", script and _fenced(script)]
    return "\n\n".join(filter(None, [*parts, memory.why and f"**Why:** {memory.why}"]))


def _fenced(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}\n{code.rstrip()}\n{fence}"


def _note_type(kind: Kind) -> str:
    if kind in (Kind.PERSON, Kind.PREFERENCE, Kind.IDENTITY):
        return "user"
    return str(kind) if kind in (Kind.FEEDBACK, Kind.REFERENCE) else "project"
