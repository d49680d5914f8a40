"""What Engram stores and returns."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from engram.core.kinds import Action, Answer, Domain, Event, Kind, Layer, Origin, Role, Scope, Status, Topic, Type
from engram.core.limits import NAME_CHARS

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
    source: str | None = argument("The URL or file that it came from.", searched=False, is_wording=False, travels=False)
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
        is_wording=False,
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
class Session:
    """A session that lost its context, and so is due a handoff."""

    id: str
    client: str | None
    compacted_at: datetime | None
    ended_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class LoggedSession:
    """A session as the log has it."""

    id: str
    opening: Turn
    """The user's first turn, or else the first of all."""
    turns: int
    started_at: datetime
    latest_at: datetime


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
class Consolidated:
    """What `consolidate` did, or would do."""

    memory: Memory
    """The principle."""
    replaced: list[Memory]
    tokens_before: int
    tokens_after: int
    tokens_saved: int
    entry: str | None = None
    """What to give `undo`. None after a dry run, and while an agent's proposal waits in the inbox."""
    redacted: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Settled:
    """What `settle` did."""

    item: ReviewItem
    answer: Answer
    memory: Memory | None
    """The memory that holds now; None if it was erased."""
    entry: str | None = None
    """What to give `undo`, if the answer can be undone."""
    consolidated: Consolidated | None = None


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


@dataclass(frozen=True, kw_only=True)
class Remnant:
    """A text that is still held."""

    text: str
    places: dict[str, int]
    """How many hold it, as in {"turns of the log": 3, "backups": 1}."""

    @property
    def where(self) -> str:
        return told_places(self.places)


def told_places(places: dict[str, int]) -> str:
    return ", ".join(f"{place} ({count:,})" for place, count in places.items())


class Erased(list[Memory]):
    """The memories that `forget` erased."""

    remains: list[Remnant]
    """Where their text, or the text that was given, still stands."""
    blanked: dict[str, int]
    """With `everywhere`, how many rows it was taken out of, by place."""


@dataclass(frozen=True, kw_only=True)
class Change:
    """One entry of the change feed."""

    event: Event
    id: str
    """The memory's id."""
    namespace: str
    agent: str
    """Who made the change."""
    at: datetime
    memory: Memory | None
    """The memory as it is now; None once it is erased."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    """One page of the change feed."""

    changes: list[Change]
    cursor: str
    """Give it as `after` to go on from here."""
    more: bool


@dataclass(frozen=True, kw_only=True)
class Token:
    """What a token for the server allows. The token itself is shown once, and stored only as a hash."""

    id: str
    agent: str
    trust: Origin
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    created_at: datetime
    revoked_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class NewToken(Token):
    secret: str = field(repr=False)


def fields_of(record: Any) -> dict[str, Any]:
    """A record's fields by name, without the deep copy that `dataclasses.asdict` makes."""
    return {each.name: getattr(record, each.name) for each in fields(record)}
