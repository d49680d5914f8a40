"""From the arguments of `remember` to a memory: checks, redaction and defaults."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from engram.core import limits
from engram.core.checks import checked_count, checked_data, checked_fraction, checked_list, optional_text, required_text
from engram.core.corrections import given_concerns, with_guard
from engram.core.errors import InvalidInput, NotAllowed
from engram.core.fields import FIELDS, OPTIONAL, STORED, TEXTS, Field
from engram.core.kinds import Choice, Kind, Layer, Origin, Scope, Status
from engram.core.memory_marks import CAPTURED, is_habit
from engram.core.records import CONCERNS, DATES, Draft, Memory
from engram.db.database import new_id
from engram.language.rules.demands import demands_of
from engram.language.secrets import redact, redact_data
from engram.language.shape import make_key, make_title, one_line
from engram.memories.scope import holds_everywhere, kind_of
from engram.memories.until import as_text, settled_wording
from engram.runtime import Context
from engram.search.notes import dates_of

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
    stated: frozenset[str] = frozenset()
    """The fields that the caller gave; the others are defaults."""
    replaces: tuple[str, ...] = ()
    redacted: list[str] = field(default_factory=list)

    def changed(self, **fields: Any) -> Self:
        return replace(self, memory=replace(self.memory, **fields))

    def stating(self, **fields: Any) -> Self:
        """Changed as if the caller had given these, so that nothing is inherited in their place."""
        return replace(self.changed(**fields), stated=self.stated | fields.keys())

    def inheriting(self, earlier: Memory, names: Iterable[str]) -> Self:
        """Fills in from an earlier version what the caller left unsaid. A habit ranks low only until it is worded."""
        unsaid = {*names} - self.stated - ({"importance"} if is_habit(earlier) else set())
        kind = earlier.kind if "kind" in unsaid else self.memory.kind
        return self.changed(**{name: getattr(earlier, name) for name in unsaid}, type=kind.type, domain=kind.domain)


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


def _checked_value(ctx: Context, declared: Field, value: object, clean: Redactor) -> object:
    if declared.name in TEXTS:
        return clean.optional(value, declared.name, declared.limit)
    if issubclass(declared.sort, Choice):
        return declared.sort.parse(value)
    if declared.sort is float:
        return checked_fraction(value, declared.name, 0)
    if declared.sort is int:
        return checked_count(value, declared.name)
    if declared.sort is datetime:
        return ctx.time(value, declared.name)
    if declared.sort is bool and not isinstance(value, bool):
        raise InvalidInput(f"{declared.name} cannot be {value!r}. Use True or False.")
    return value


def with_dates(ctx: Context, candidate: Candidate) -> Candidate:
    """Fixes what its "tomorrow" means, since a later version, another zone or a shared copy has another date."""
    dates = dates_of(candidate.memory, ctx.zone)
    return candidate.changed(data=candidate.memory.data | {DATES: dates}) if dates else candidate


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
