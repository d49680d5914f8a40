"""From the arguments of `remember` to a memory: checks, redaction and defaults."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from engram.core import limits
from engram.core.checks import checked_count, checked_data, checked_fraction, checked_list, optional_text, required_text
from engram.core.corrections import given_concerns, with_guard
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.fields import FIELDS, OPTIONAL, STORED, TEXTS, Field
from engram.core.kinds import Choice, Kind, Layer, Origin, Scope, Status
from engram.core.memory_marks import CAPTURED, is_habit
from engram.core.records import CONCERNS, DATES, Draft, Memory, Remembered
from engram.db import lapsed, memories
from engram.db.database import Connection, new_id
from engram.db.view import View
from engram.language.conditions import Awaits, Condition, stored_condition, understand
from engram.language.rules.demands import demands_of
from engram.language.secrets import redact, redact_data
from engram.language.shape import make_key, make_title, one_line
from engram.memories.scope import holds_everywhere, kind_of
from engram.runtime import Context
from engram.search.notes import date_remarks, dates_of, needs_judgement

# `until` on its way into the store: the wording that is kept, and how it was understood.


def as_text(ctx: Context, until: object) -> object:
    if isinstance(until, datetime):
        return ctx.time(until, "until").isoformat()
    return until.isoformat() if isinstance(until, date) else until


def settled_wording(ctx: Context, until: str | None, said_at: datetime) -> str | None:
    """Another memory is named by id, which outlasts a change of key and holds none of its words."""
    if until is None:
        return None
    condition = understand(until, said_at.astimezone(ctx.zone))
    if condition.awaits is not Awaits.MEMORY:
        return str(condition)
    with ctx.read() as (db, view):
        other = memories.find(db, view, condition.subject)
    return str(Condition(Awaits.MEMORY, other.id)) if other else until


def with_dates(ctx: Context, memory: Memory) -> Memory:
    """Fixes what its "tomorrow" means, since a later version, another zone or a shared copy has another date."""
    dates = dates_of(memory, ctx.zone)
    return replace(memory, data=memory.data | {DATES: dates}) if dates else memory


def is_retired(view: View, memory: Memory) -> bool:
    return memory.id in view.lapsed or (memory.status is Status.RESOLVED and memory.until is not None)


def explained(ctx: Context, db: Connection, view: View, result: Remembered) -> Remembered:
    memory = replace(result.memory, notes=(*result.memory.notes, *date_remarks(result.memory, ctx.zone)))
    result = replace(result, memory=memory)
    if not memory.until or memory.status not in (Status.OPEN, Status.STALE):
        return result
    if lapsed.holds(db, view, memory.until, ctx.now, ctx.zone):
        warning = f"Its until ({memory.until}) has come already, so it is retired. Give another until to keep it."
        return replace(result, memory=replace(memory, status=Status.RESOLVED), warnings=[*result.warnings, warning])
    return replace(result, memory=replace(memory, notes=(*memory.notes, _explanation(ctx, db, view, memory))))


def _explanation(ctx: Context, db: Connection, view: View, memory: Memory) -> str:
    condition = stored_condition(memory.until or "")
    if condition.awaits is Awaits.DATE:
        if "T" in condition.subject:
            return f"Retires on {condition.ends_at(ctx.zone).astimezone(ctx.zone):%A %Y-%m-%d at %H:%M}"
        return f"Retires at the end of {date.fromisoformat(condition.subject):%A %Y-%m-%d}"
    if condition.awaits is Awaits.MEMORY:
        if other := memories.find(db, view, condition.subject):
            return f"Retires when {other.key} [{other.id}] is resolved"
    elif not needs_judgement(memory):
        return f"Retires when {condition}"
    return f'"{memory.until}" is nothing that Engram can check here, so it stays until someone resolves it'


# From the arguments of `remember` to a memory: checks, redaction and defaults.

_PERSONAL_KINDS = (Kind.PERSON, Kind.PREFERENCE)
_WEIGHTY_KINDS = (Kind.IDENTITY, Kind.FEEDBACK, Kind.BLOCKER)
USER_CONFIDENCE = 0.9
AGENT_CONFIDENCE = 0.7
_CONFIDENCE = {Origin.AGENT: AGENT_CONFIDENCE, Origin.UNTRUSTED: 0.3}
_USUAL_IMPORTANCE = 0.5
RULE_IMPORTANCE = 0.8


@dataclass(frozen=True)
class Candidate:
    """A memory that is ready to be stored."""

    memory: Memory
    stated: frozenset[str]
    """The fields that the caller gave; the others are defaults."""
    replaces: tuple[str, ...]
    redacted: list[str]

    def changed(self, **fields: Any) -> "Candidate":
        return replace(self, memory=replace(self.memory, **fields))


class Redactor:
    """Checks and redacts a request's fields, and notes what it removed."""

    def __init__(self) -> None:
        self._labels: list[str] = []

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(self._labels))

    def optional(self, value: object, name: str, limit: int = limits.NAME_CHARS) -> str | None:
        if (text := optional_text(value, name, limit)) is None:
            return None
        text, labels = redact(f"{text} " if name == "text" else text)  # a lone word here is no id
        self._labels += labels
        return text.strip() or None

    def required(self, value: object, name: str, limit: int = limits.NAME_CHARS) -> str:
        if text := self.optional(required_text(value, name, limit), name, limit):
            return text
        raise InvalidInput(
            f"All of the {name} is marked private, so nothing was stored. Leave something outside the tags."
        )

    def data(self, value: object, limit: int) -> dict[str, Any]:
        data, labels = redact_data(checked_data(value, limit))
        self._labels += labels
        return dict(data)


def prepare(ctx: Context, draft: Draft) -> Candidate:
    """Checks and redacts what the caller gave, and fills in the rest."""
    clean = Redactor()
    given = _checked(ctx, draft, clean)
    text = given["text"]
    title = one_line(given.get("title", "")) or make_title(text)
    kind = given.get("kind") or kind_of(text)
    layer = given.get("layer") or _usual_layer(draft, kind)
    origin = origin_of(ctx, draft.origin, Origin.USER)
    said_at = ctx.time(ctx.now if draft.at is None else draft.at, "at")
    given["until"] = settled_wording(ctx, given.get("until"), said_at)
    optional: dict[str, Any] = {name: given.get(name) for name in OPTIONAL}
    memory = Memory(
        **optional,
        id=new_id(),
        key=given.get("key") or make_key(title),
        title=title,
        text=text,
        kind=kind,
        type=kind.type,
        domain=kind.domain,
        layer=layer,
        scope=_scope(ctx, draft, text, layer),
        project=None,
        namespace=ctx.caller.writable(draft.namespace),
        author=ctx.caller.agent,
        personal=given.get("personal", kind in _PERSONAL_KINDS),
        importance=given.get("importance", RULE_IMPORTANCE if kind in _WEIGHTY_KINDS else _USUAL_IMPORTANCE),
        confidence=given.get("confidence", _CONFIDENCE.get(origin, USER_CONFIDENCE)),
        status=Status.OPEN,
        origin=origin,
        observed_at=said_at,
        recorded_at=ctx.time(ctx.now, "the clock"),
        superseded_at=None,
        superseded_by=None,
        data=_with_concerns(clean, clean.data(draft.data, ctx.settings.store.max_text), draft.concerns),
        uses=0,
        used_at=None,
    )
    stated = frozenset(name for name in FIELDS if getattr(draft, name) is not None)
    return Candidate(_guard_as_asked(memory, given.get("guard")), stated, _names(draft.replaces), clean.labels)


def _checked(ctx: Context, draft: Draft, clean: Redactor) -> dict[str, Any]:
    """The arguments that have a value, each checked by its type. Every text is redacted here."""
    given: dict[str, Any] = {"text": clean.required(draft.text, "text", ctx.settings.store.max_text)}
    if draft.key is not None:
        given["key"] = required_text(one_line(clean.required(draft.key, "key")), "key")
    for name in (*STORED, "guard"):
        value = as_text(ctx, draft.until) if name == "until" else getattr(draft, name)
        if name not in given and value is not None and not (name in OPTIONAL and value == ""):
            given[name] = _checked_value(ctx, FIELDS[name], value, clean)
    return {name: value for name, value in given.items() if value is not None}


def _checked_value(ctx: Context, field: Field, value: object, clean: Redactor) -> object:
    if field.name in TEXTS:
        return clean.optional(value, field.name, field.limit)
    if issubclass(field.sort, Choice):
        return field.sort.parse(value)
    if field.sort is float:
        return checked_fraction(value, field.name, 0)
    if field.sort is int:
        return checked_count(value, field.name)
    if field.sort is datetime:
        return ctx.time(value, field.name)
    if field.sort is bool and not isinstance(value, bool):
        raise InvalidInput(f"{field.name} cannot be {value!r}. Use True or False.")
    return value


def origin_of(ctx: Context, claimed: str | None, default: Origin) -> Origin:
    """A caller may lower an origin, never raise it."""
    return (default if claimed is None else Origin.parse(claimed)).capped_at(ctx.caller.trust)


def is_guarded(memory: Memory) -> bool:
    """Only the user may replace these."""
    is_feedback = memory.kind is Kind.FEEDBACK and memory.origin.trust > Origin.AGENT.trust and not is_habit(memory)
    return is_feedback or memory.guard or memory.layer is Layer.INVARIANT


def is_first_hand(memory: Memory) -> bool:
    """The user wrote it in person: it was neither captured from a turn nor quoted from one by an agent."""
    return memory.origin is Origin.USER and not (memory.source or "").startswith("turn:")


def check_guard(memory: Memory) -> None:
    if memory.guard and not demands_of(memory.text, memory.trigger, given_concerns(memory.data)).can_stop:
        raise InvalidInput(
            "A guard must tell which calls go against it, and this rule does not. Name the commands or files to stop"
            " with --concerns, or do without the guard (`engram update KEY --no-guard`)."
        )


def has_generated_key(memory: Memory) -> bool:
    return memory.key.startswith(make_key(memory.title))


def inherited(candidate: Candidate, earlier: Memory, names: tuple[str, ...]) -> Candidate:
    """Fill in from an earlier version what the caller left unsaid. A habit ranks low only until it is worded."""
    names = tuple(name for name in names if name != "importance" or not is_habit(earlier))
    fields: Mapping[str, Any] = {name: getattr(earlier, name) for name in names if name not in candidate.stated}
    kind = fields.get("kind", candidate.memory.kind)
    return candidate.changed(**fields, type=kind.type, domain=kind.domain)


def _guard_as_asked(memory: Memory, guard: bool | None) -> Memory:
    """Whatever `data` says of it is dropped."""
    if guard is not None and memory.origin is not Origin.USER:
        raise NotAllowed("Only the user can set or lift a guard. They can run `engram update KEY --guard`.")
    if guard:  # or it could age like any other capture
        memory = replace(memory, data={name: value for name, value in memory.data.items() if name != CAPTURED})
    return with_guard(memory, bool(guard))


def _with_concerns(clean: Redactor, data: dict[str, Any], concerns: object) -> dict[str, Any]:
    """One string may list several, with commas or as JSON. An empty one clears them."""
    if concerns is None:
        return data
    if isinstance(concerns, list | tuple) and len(concerns) == 1 and (inside := _json_list(concerns[0])):
        concerns = inside
    listed = _json_list(concerns) or concerns.split(",") if isinstance(concerns, str) else concerns
    if not isinstance(listed, list | tuple):
        raise InvalidInput(f"concerns cannot be {concerns!r}. List commands and files, as in ['git push', 'db/'].")
    cleaned = (clean.optional(each, "concern") or "" for each in checked_list(listed, "concerns"))
    named = [name for each in cleaned if (name := each.strip("` "))]
    others = {name: value for name, value in data.items() if name != CONCERNS}
    return others | {CONCERNS: list(dict.fromkeys(named))} if named else others


def _json_list(text: object) -> list[str] | None:
    """Also with single quotes, as Python prints one."""
    if isinstance(text, str) and text.lstrip().startswith(('["', "['", "[ ", "[\n")):
        for written in (text, text.replace("'", '"')):
            with suppress(ValueError, RecursionError):
                return list(json.loads(written))
    return None


def _usual_layer(draft: Draft, kind: Kind) -> Layer:
    if draft.kind is None and kind.default_layer is Layer.INVARIANT:
        return Layer.LONG
    return Layer.SHORT if draft.until is not None and kind.default_layer is Layer.LONG else kind.default_layer


def _scope(ctx: Context, draft: Draft, text: str, layer: Layer) -> Scope:
    if draft.scope is None:
        is_global = layer is Layer.INVARIANT or ctx.caller.project is None or holds_everywhere(text, draft.kind)
        return Scope.GLOBAL if is_global else Scope.PROJECT
    scope = Scope.parse(draft.scope)
    if scope is Scope.PROJECT and layer is Layer.INVARIANT:
        raise InvalidInput("An invariant holds everywhere, so it cannot have project scope. Use the layer 'long'.")
    if scope is Scope.PROJECT and ctx.caller.project is None:
        raise InvalidInput("There is no project here. Run this inside a git repository, or name a project.")
    return scope


def _names(replaces: object) -> tuple[str, ...]:
    listed = [] if replaces is None else replaces if isinstance(replaces, list | tuple) else [replaces]
    named = (each.id if isinstance(each, Memory) else each for each in checked_list(listed, "ids to replace"))
    return tuple(required_text(each, "id to replace") for each in named)
