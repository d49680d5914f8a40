"""The operations on skills: the user's own, and those that ship with Engram."""

import hashlib
import json
import tomllib
from dataclasses import replace
from importlib.resources import files
from typing import Any

from engram.core import limits
from engram.core.checks import checked_list, required_text
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.fields import DETAILS
from engram.core.kinds import Kind, Origin, Scope, Status
from engram.core.records import Draft, Memory, Remembered
from engram.core.requests import Filters, Names
from engram.core.skills import SHIPPED, Outcome, Skill, script_of, steps_of, tools_of
from engram.db import jobs, memories
from engram.db.database import Connection
from engram.db.view import GLOBAL, Where
from engram.features.update import update
from engram.language.triggers import schedule_in_words
from engram.memories.drafts import prepare
from engram.memories.remember import remember
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.lookup import get, list_memories

_TAUGHT_BY = {
    Origin.USER: "from the user",
    Origin.IMPORT: "from an import",
    Origin.AGENT: "by an agent",
    Origin.UNTRUSTED: "from untrusted text",
}
_FIELDS = ("text", "trigger", "why", "source", "scope")
_PARTS = ("steps", "tools", "script")
_EDITABLE = ("text", "title", *DETAILS, "data", "kind", "layer", "importance", "personal")
# Below the default, so that the user's own skills come first in a crowded briefing.
_SHIPPED_IMPORTANCE = 0.4


@operation(reads=True)
def list_skills(ctx: Context) -> list[Skill]:
    """This project's skills and the global ones, oldest first."""
    ctx.runtime.uses.flush()
    return [_as_skill(each) for each in list_memories(ctx, Filters(kind=Kind.SKILL), None)]


@operation(reads=True)
def get_skill(ctx: Context, name: str, *, to_use: bool = False) -> Skill:
    """The skill with this id or name. With `to_use`, this counts as its latest use."""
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


@operation()
def save_skill(ctx: Context, name: str, fields: dict[str, Any]) -> Remembered:
    """Of a skill that exists, only what is given changes."""
    name = required_text(name, "name")
    fields = {field: value for field, value in fields.items() if value is not None}
    if unknown := [field for field in fields if field not in (*_FIELDS, *_PARTS)]:
        raise InvalidInput(f"A skill has no {unknown[0]!r}. Use any of: {', '.join((*_FIELDS[1:], *_PARTS))}.")
    parts = {part: _checked_part(part, fields.pop(part)) for part in _PARTS if part in fields}
    with ctx.read() as (db, view):
        known = memories.find(db, view, name)
    if known and known.kind is not Kind.SKILL:
        raise InvalidInput(f"{name} names a memory of the kind {known.kind}. Give the skill another name.")
    kept = (known.data if known else {}) | parts
    data = {part: value for part, value in kept.items() if value or part not in _PARTS}
    if known:
        learned = {} if known.source == SHIPPED else {"source": known.source}
        return update(ctx, known.id, learned | fields | {"data": data})
    if not fields.get("text") or not fields.get("trigger"):
        raise InvalidInput("A new skill needs a behaviour and a trigger. Say what to do, and when.")
    draft = Draft(**fields, kind=Kind.SKILL, key=name, data=data)
    return remember(replace(ctx, on_result=lambda db, all_: ctx.conclude(db, all_[0])), [draft], True, False)[0]


def _checked_part(part: str, given: object) -> str | list[str]:
    if part != "script" and isinstance(given, list):
        return [required_text(each, part.removesuffix("s"), limits.STEP_CHARS) for each in checked_list(given, part)]
    if part == "script" and isinstance(given, str):
        return given
    wanted = "text" if part == "script" else "a list of strings"
    raise InvalidInput(f"The {part} cannot be {type(given).__name__}. Pass {wanted}.")


@operation()
def install_skills(ctx: Context, *, restore: Names = ()) -> dict[str, Outcome]:
    """Store or upgrade the shipped skills. One that was edited or removed stays so, unless `restore` names it.

    A digest of what was last installed outlives the memory, and tells an edit or a removal from an old version.
    """
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can install skills. They can run `engram skill install`.")
    shipped = _shipped(ctx)
    if unknown := [name for name in restore if name not in shipped]:
        raise NotFound(f"Engram ships no skill {unknown[0]!r}. Choose from: {', '.join(shipped)}.")
    with ctx.write(shared=()) as (db, view):
        # Not embedded here, so that setting up never waits for the model.
        versions = Versions.of(ctx, db, view)
        outcomes = {name: _install(ctx, db, versions, skill, name in restore) for name, skill in shipped.items()}
        return ctx.conclude(db, outcomes)


def _install(ctx: Context, db: Connection, versions: Versions, skill: Memory, is_restored: bool) -> Outcome:
    mark = f"skill:{skill.key}"
    installed = jobs.cursor(db, skill.namespace, mark)
    home = Where("m.namespace = ? AND m.project = ? AND m.key = ?", (skill.namespace, GLOBAL, skill.key))
    stored = next(iter(memories.select(db, home.also(memories.LATEST))), None)
    is_live = stored is not None and stored.status in (Status.OPEN, Status.STALE)
    if stored and is_live and _digest(stored) == _digest(skill):
        return Outcome.LATEST
    if not is_restored:
        if installed and not is_live:
            return Outcome.REMOVED
        if stored and _digest(stored) != installed:
            return Outcome.EDITED
    jobs.set_cursor(db, skill.namespace, mark, _digest(skill))
    versions.begin()
    added, replaced = versions.supersede([stored] if stored else [], skill)
    if replaced:
        versions.record(ctx, "superseded", "the version that ships with Engram", [added, *replaced])
    return Outcome.UPGRADED if stored and not is_restored else Outcome.INSTALLED


def _shipped(ctx: Context) -> dict[str, Memory]:
    written = tomllib.loads(files("engram.features.skills").joinpath("shipped_skills.toml").read_text("utf-8"))
    return {name: prepare(ctx, _draft(name, skill)).memory for name, skill in written.items()}


def _draft(name: str, skill: dict[str, Any]) -> Draft:
    return Draft(
        text=skill["behaviour"],
        key=name,
        trigger=skill["trigger"],
        data={"steps": skill["steps"], "tools": skill["tools"]},
        kind=Kind.SKILL,
        scope=Scope.GLOBAL,
        importance=_SHIPPED_IMPORTANCE,
        origin=Origin.IMPORT,
        source=SHIPPED,
    )


def _digest(skill: Memory) -> int:
    content = json.dumps([getattr(skill, name) for name in _EDITABLE], sort_keys=True)
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=7).digest())
