"""The operations that read skills."""

from engram.domain.errors import InvalidInput
from engram.domain.kinds import Kind, Origin
from engram.domain.records import Memory
from engram.domain.requests import Filters
from engram.domain.skills import Skill, script_of, steps_of, tools_of
from engram.recall.lookup import get, list_memories
from engram.runtime import Context
from engram.text.triggers import schedule_in_words

_TAUGHT_BY = {
    Origin.USER: "from the user",
    Origin.IMPORT: "from an import",
    Origin.AGENT: "by an agent",
    Origin.UNTRUSTED: "from untrusted text",
}


def list_skills(ctx: Context) -> list[Skill]:
    ctx.runtime.uses.flush()
    return [_as_skill(each) for each in list_memories(ctx, Filters(kind=Kind.SKILL), None)]


def get_skill(ctx: Context, name: str, to_use: bool = False) -> Skill:
    ctx.runtime.uses.flush()
    if (memory := get(ctx, name)).kind is not Kind.SKILL:
        raise InvalidInput(f"{name} is of the kind {memory.kind}, not a skill. `engram show` opens it.")
    if to_use:
        ctx.runtime.uses.count([memory.id], ctx.now)
    return _as_skill(memory)


def _as_skill(memory: Memory) -> Skill:
    return Skill(
        name=memory.key,
        trigger=memory.trigger,
        schedule=schedule_in_words(memory.trigger),
        behaviour=memory.text,
        steps=steps_of(memory),
        tools=tools_of(memory),
        script=script_of(memory),
        learned=memory.source or _TAUGHT_BY[memory.origin],
        used_at=memory.used_at,
        memory=memory,
    )
