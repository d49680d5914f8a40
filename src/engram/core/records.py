"""What Engram stores and returns."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, TypeVar

from engram.core.kinds import Action, Answer, Domain, Kind, Layer, Origin, Role, Scope, Status, Topic, Type
from engram.core.limits import NAME_CHARS

R = TypeVar("R")
DATES = "relative_dates"
"""The key in `data` for the days that words such as "tomorrow" meant."""
CONCERNS = "concerns"
"""The key in a memory's `data` that lists the commands and files given for it."""
GUARDS = "guards"
"""A guard's `data` has this key with the value `CONCERNS`, which puts it in the index of memories with concerns."""


# A new field takes a column in a migration, a line here, as in `mood: str | None`, and one in `Draft` below.
# `fields.py` derives the rest from these two records.
@dataclass(frozen=True, kw_only=True)
class Memory:
    """One version of one claim."""

    id: str
    key: str
    title: str
    text: str
    why: str | None
    kind: Kind
    type: Type
    domain: Domain
    layer: Layer
    scope: Scope
    project: str | None
    namespace: str
    author: str
    personal: bool
    importance: float
    confidence: float
    status: Status
    origin: Origin
    source: str | None
    observed_at: datetime
    recorded_at: datetime
    superseded_at: datetime | None
    superseded_by: str | None
    trigger: str | None
    until: str | None
    data: dict[str, Any] = field(hash=False)
    uses: int
    used_at: datetime | None
    notes: tuple[str, ...] = field(default=(), compare=False)
    """Remarks made as it is read, such as "Disagrees with ab12cd (2026-03-01)". They are not stored."""

    @property
    def context(self) -> str | None:
        """The headings under which an imported claim stood."""
        context = self.data.get("context")
        return context if isinstance(context, str) else None

    @property
    def guard(self) -> bool:
        """Whether it stops the tool calls that go against it."""
        return self.data.get(GUARDS) == CONCERNS

    def __str__(self) -> str:
        return self.text


def argument(help: str, **traits: Any) -> Any:
    """Declares a field of `Draft`. `fields.Field` lists the traits, such as `searched=False`."""
    return field(default=None, metadata={"help": help, **traits})


@dataclass(frozen=True, kw_only=True)
class Draft:
    """The arguments of `remember`."""

    text: str = field(kw_only=False, metadata={"help": "The claim."})
    why: str | None = argument("The reason, which shows where a rule stops applying.", label="Why")
    key: str | None = argument(
        "A lasting name. Using it again replaces the memory and keeps its history.", updatable=False
    )
    replaces: str | list[str] | None = argument("An id or key that this supersedes.", metavar="ID", updatable=False)
    title: str | None = argument("One line for indexes.", limit=NAME_CHARS)
    kind: str | None = argument("What it is, if the text does not show it.")
    scope: str | None = argument("Where it applies.")
    layer: str | None = argument("How long it lasts.")
    namespace: str | None = argument(
        "'shared' or 'shared/NAME' lets other agents read it.", metavar="NAME", updatable=False
    )
    personal: bool | None = argument("Whether to keep it out of group chats.")
    importance: float | None = argument("How much it matters.")
    confidence: float | None = argument("How sure it is.")
    origin: str | None = argument("Where the text came from.", updatable=False)
    at: datetime | str | None = argument("When it was said, as in 2026-03-14T09:30.", metavar="TIME", updatable=False)
    source: str | None = argument("The URL or file that it came from.", searched=False, is_claim=False, is_detail=False)
    trigger: str | None = argument("When a skill or rule applies.", label="When")
    concerns: str | list[str] | None = argument(
        "A command, file, folder or pattern at which agents are shown this.", metavar="WHAT"
    )
    guard: bool | None = argument("Whether to stop the tool calls that go against this rule.")
    until: datetime | str | None = argument(
        "What retires it: a date, 'NAME is merged', 'PATH exists', 'KEY is resolved'.",
        label="Until",
        limit=NAME_CHARS,
        searched=False,
        is_claim=False,
    )
    data: dict[str, Any] | None = argument("Extras, as a JSON object.")


@dataclass(frozen=True, kw_only=True)
class Match:
    """How something that a search found answers the query."""

    score: float
    excerpt: str
    """The part of the text that matched best; the whole text if that is short."""
    missing: tuple[str, ...]
    """Words of the query that no hit of this search mentions."""
    explanation: dict[str, float] = field(hash=False)
    """What each signal added to the score."""


@dataclass(frozen=True, kw_only=True)
class Hit(Memory, Match):
    """A memory that `recall` found."""


@dataclass(frozen=True, kw_only=True)
class Remembered:
    """What `remember` did."""

    memory: Memory
    action: Action
    replaced: list[Memory] = field(default_factory=list)
    conflicts: list[Memory] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    """The sorts of secret that were removed before writing."""
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One entry of the log."""

    id: str
    text: str
    session: str
    role: Role
    speaker: str | None
    at: datetime
    ref: str | None
    project: str | None
    namespace: str
    origin: Origin
    redacted: tuple[str, ...] = ()
    """The sorts of secret that were removed; set only on the result of the write."""


@dataclass(frozen=True, kw_only=True)
class TurnHit(Turn, Match):
    """A turn that `search_log` found."""


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """The text that starts a session."""

    text: str
    tokens: int
    omitted: int
    """How many memories the budget had no room for."""
    shown: tuple[str, ...]
    """Ids of the memories that the text holds in full."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Option:
    """One way to answer an item of the inbox."""

    value: Answer
    label: str
    key: str
    """One letter, for the keyboard."""
    needs_principle: bool = False


@dataclass(frozen=True, kw_only=True)
class ReviewItem:
    """A question for the user."""

    id: str
    topic: Topic
    raised_at: datetime
    memories: list[Memory]
    """The memory in question, then those that it would replace or that belong with it."""
    details: dict[str, str]
    """What an answer needs, such as the layer that was asked for or the status to go back to."""
    question: str = ""
    labels: list[str] = field(default_factory=list)
    """What to call each of the memories, such as "New" and "Old"."""
    evidence: list[str] = field(default_factory=list)
    answers: list[Option] = field(default_factory=list)
    suggested: Answer | None = None
    is_held: bool = False
    """Whether it waits for a later week."""

    @property
    def labelled(self) -> list[tuple[str, Memory]]:
        """In reading order: the old before the new."""
        return sorted(zip(self.labels, self.memories, strict=False), key=lambda pair: pair[0] != "Old")


@dataclass(frozen=True, kw_only=True)
class Activity:
    """One entry of the journal: a decision that can be undone."""

    id: str
    at: datetime
    actor: str
    """The agent whose write led to it, or the job."""
    action: str
    reason: str
    memories: list[Memory]
    """As they are now: the one decided on, then the others concerned."""
    undone_at: datetime | None


def made(record: type[R], values: dict[str, Any], **more: Any) -> R:
    """From all of its fields. A frozen record's own constructor sets them one by one, which is slow."""
    new = object.__new__(record)
    vars(new).update(values, **more)
    return new


def fields_of(record: Any) -> dict[str, Any]:
    """A record's fields by name, without the deep copy that `dataclasses.asdict` makes."""
    return {each.name: getattr(record, each.name) for each in fields(record)}
