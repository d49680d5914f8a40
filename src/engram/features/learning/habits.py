"""Habits: making memories of the groups that have earned it, and the user's view of them and word on them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engram.core.checks import required_text
from engram.core.errors import InvalidInput, NotAllowed, NotFound
from engram.core.kinds import Kind, Origin, Scope, Status
from engram.core.memory_marks import CAPTURED, HABIT, HABIT_LEAD, is_captured, is_habit
from engram.core.records import Draft, Memory
from engram.core.times import DAY, from_micros, to_micros
from engram.db import evidence, journal, memories
from engram.db.database import Connection, chunks
from engram.db.evidence import Evidence, Stage
from engram.db.view import View, next_revision
from engram.features.learning import rules
from engram.features.learning.groups import (
    LEAST_WAY,
    SESSIONS,
    TO_FORM,
    Group,
    groups_among,
    is_clear,
    may_recur,
    quotes_of,
    subject_of,
)
from engram.features.learning.reader import Reader
from engram.features.learning.upgrade import awaits_judging
from engram.features.update import update
from engram.handle import Handle
from engram.language.foreign import language_of
from engram.memories.drafts import AGENT_CONFIDENCE, RULE_IMPORTANCE, prepare
from engram.memories.versions import Versions
from engram.runtime import Context, operation
from engram.search.index import Indexer
from engram.search.vectors import unit_vectors

ACTOR = "capture"
_FADED = "faded"
_LATEST = 1500
_OPPOSITE = 0.6
_MOST_CANDIDATES = 10  # listed beside the habits


@dataclass(frozen=True, kw_only=True)
class Habit:
    """Something that the user keeps saying."""

    id: str
    text: str
    sessions: int
    """In how many they said it."""
    quotes: list[str]
    memory: Memory | None
    """None while it is a candidate."""

    @property
    def is_settled(self) -> bool:
        return self.memory is not None and not is_habit(self.memory)


def requests_here(ctx: Context, reader: Reader, least_way: float = LEAST_WAY) -> list[Evidence]:
    """The project's latest requests that could be habits, with vectors of the reader's model."""
    with ctx.read() as (db, view):
        where = evidence.in_project(view.agent, view.project).also("e.way >= ?", least_way)
        found = [each for each in evidence.select(db, where, _LATEST) if may_recur(each.text)]
    found = [each for each in found if reader.can_weigh(each.text)]
    return [each if each.model == reader.model else reader.weighed(each) for each in found]


def owners_of(db: Connection, requests: Sequence[Evidence]) -> dict[str | None, Memory]:
    """The latest version of each memory that they support, by the id that they hold."""
    ids = list({each.memory for each in requests if each.memory})
    found = (each for some in chunks(ids) for each in memories.select(db, memories.with_ids(some)))
    return {each.id: memories.latest_version(db, each) for each in found}


def regroup(ctx: Context) -> int:
    """Bring the project's habits into line with its evidence. Returns how many are new."""
    reader = Reader(ctx)
    requests = requests_here(ctx, reader)
    groups, indexer = groups_among(requests), Indexer(ctx, [], embed=False)
    with ctx.read() as (db, view):
        known = rules.rules_here(db, view)
    words = {word for each in requests for word in subject_of(each.text)}
    for rule in known:
        if not is_habit(rule) and words.intersection(subject_of(rule.text)):
            reader.vector(rule.text)  # now, so that the transaction does not wait for the encoder
    with ctx.write(shared=()) as (db, view):
        stored = {each[:2]: each for each in evidence.select(db, evidence.in_project(view.agent, view.project))}
        if any(each[:2] not in stored for each in requests):  # forgotten meanwhile; the next run starts over
            return 0
        for each in requests:
            if each.model != stored[each[:2]].model:
                evidence.change(db, [each], way=each.way, lesson=each.lesson, model=each.model, vector=each.vector)
        formed = _Regrouping(ctx, db, view, Versions(db, view, indexer), reader, requests).apply(groups)
        evidence.change(db, [each for each in stored.values() if each.stage == Stage.NEW], stage=int(Stage.GROUPED))
    return formed


class _Regrouping:
    """For one transaction."""

    def __init__(
        self, ctx: Context, db: Connection, view: View, versions: Versions, reader: Reader, requests: list[Evidence]
    ) -> None:
        self._ctx, self._db, self._versions, self._reader, self._requests = ctx, db, versions, reader, requests
        self._owners, self._scope = owners_of(db, requests), Scope.PROJECT if view.project else Scope.GLOBAL
        known = [each for each in rules.rules_here(db, view) if not awaits_judging(each)]
        # A habit that was brought back by hand after it had faded stands as a rule does.
        self._unclaimed = {
            it.id: it for it in known if is_habit(it) and not journal.latest_effects(db, [_FADED], it.id)
        }
        self._worded = [each for each in known if each.id not in self._unclaimed]

    def apply(self, groups: list[Group]) -> int:
        for each in self._requests:
            if each.stage == Stage.NEW and not each.memory and is_clear(each):
                near = rules.about(self._reader, self._worded, subject_of(each.text), unit_vectors([each.vector])[0])
                if rule := next((it for it in near if not rules.opposed(it.text, each.text)), None):
                    evidence.change(self._db, [each], memory=rule.id)
        formed = sum(self._place(group) for group in groups if not self._is_over(group, groups))
        for habit in self._unclaimed.values():
            # One in another language outlasts a time without the encoder that found it.
            is_weighed = all(map(self._reader.can_weigh, habit.text.split("“")))
            if is_weighed and habit.namespace == self._ctx.caller.agent and habit.scope is self._scope:
                evidence.change(self._db, self._evidence_for(habit), memory=None)
                self._archive(habit, "it no longer recurs, was reversed, or is now said by another memory")
        return formed

    def _is_over(self, group: Group, groups: list[Group]) -> bool:
        """It was not said for long while other things were, or the user now keeps asking for the opposite."""
        last, days = max(each.at for each in group.members), self._ctx.settings.upkeep.archive_days
        contrary = (
            each for each in groups if each.forbids != group.forbids and each.centre @ group.centre >= _OPPOSITE
        )
        is_reversed = any(each.strength >= TO_FORM and max(it.at for it in each.members) > last for each in contrary)
        return is_reversed or bool(days and self._requests[-1].at - last > days * DAY)

    def _place(self, group: Group) -> bool:
        """Whether it became a new habit."""
        best = quotes_of(group.core)[0].text
        near = rules.about(self._reader, self._worded, group.usual_words() or subject_of(best), group.centre)
        contrary = [each for each in near if rules.opposed(each.text, best)]
        since = max((to_micros(each.observed_at) for each in contrary), default=0)
        members, core = ([each for each in some if each.at > since] for some in (group.members, group.core))
        if (group := replace(group, members=members, core=core)).sessions < SESSIONS or not core:
            return False
        owner = self._owner_of(group, [each for each in near if each not in contrary])
        if owner and not (habit := self._unclaimed.pop(owner.id, None)):  # worded, kept or dropped: that stands
            self._link(group, owner)
            return False
        if not owner and group.strength < TO_FORM:
            return False
        for rule in (each for each in contrary if is_captured(each) and not language_of(each.text) + language_of(best)):
            self._archive(rule, "the user has since asked for the opposite in several sessions")
        self._link(group, self._renewed(habit, group) if owner and habit else self._formed(group))
        return not owner

    def _owner_of(self, group: Group, saying_it: list[Memory]) -> Memory | None:
        held = Counter(owner.id for each in group.members if (owner := self._owners.get(each.memory)))
        owners = {each.id: each for each in self._owners.values()}
        likely = [owners[id_] for id_, count in held.most_common() if count >= min(SESSIONS, len(group.members) / 3)]
        settled = [each for each in likely if not is_habit(each) or each.status is Status.ARCHIVED]
        return next(iter([*settled, *saying_it, *(each for each in likely if each.id in self._unclaimed)]), None)

    def _formed(self, group: Group) -> Memory:
        habit = _drafted(self._ctx, group)
        self._versions.begin()
        stored = self._versions.add(replace(habit, key=self._versions.free_key(habit.key)))
        self._versions.record(self._ctx, "captured", f"it was asked for in {group.sessions} sessions", [stored], ACTOR)
        return stored

    def _renewed(self, habit: Memory, group: Group) -> Memory:
        """It keeps its words, and so its id, until the user says it again or what it quotes leaves the group."""
        fresh, quoted = _drafted(self._ctx, group), {each.text for each in group.core if f"“{each.text}”" in habit.text}
        is_current = len(quoted) >= habit.text.count("”; “") + 1 and all(each.stage != Stage.NEW for each in group.core)
        if is_current or fresh.text == habit.text:
            if fresh.importance != habit.importance:
                memories.change(self._db, habit, next_revision(self._db, habit.namespace), importance=fresh.importance)
            return habit
        self._versions.begin()
        fresh = replace(fresh, key=habit.key, observed_at=max(fresh.observed_at, habit.observed_at), scope=habit.scope)
        stored, _ = self._versions.supersede([habit], replace(fresh, data=habit.data, why=habit.why))
        self._versions.record(
            self._ctx, "superseded", "it was asked for again, in better words", [stored, habit], ACTOR
        )
        return stored

    def _link(self, group: Group, owner: Memory) -> None:
        """What supported it and is no longer in its group is a candidate again. A worded rule keeps what it has."""
        if is_habit(owner) and owner.status is not Status.ARCHIVED:
            evidence.change(self._db, self._evidence_for(owner), memory=None)
        worded = {each.id for each in self._worded}
        held = {id_ for id_, memory in self._owners.items() if memory.id in worded}
        evidence.change(self._db, [each for each in group.members if each.memory not in held], memory=owner.id)

    def _evidence_for(self, memory: Memory) -> list[Evidence]:
        versions = [memory, *memories.earlier_versions(self._db, memory)]
        return evidence.supporting(self._db, [each.id for each in versions])

    def _archive(self, memory: Memory, reason: str) -> None:
        self._versions.begin()
        self._versions.record(self._ctx, _FADED, reason, [self._versions.change(memory, status=Status.ARCHIVED)], ACTOR)


def _text_of(quotes: Sequence[Evidence]) -> str:
    return HABIT_LEAD + "; ".join(f"“{each.text}”" for each in quotes)


def _drafted(ctx: Context, group: Group) -> Memory:
    quotes = quotes_of(group.core)
    draft = Draft(
        text=_text_of(quotes),
        kind=Kind.FEEDBACK,
        scope=Scope.PROJECT if ctx.caller.project else None,
        personal=True,
        # Below any rule that someone has worded.
        importance=round(min(0.5 + 0.05 * (group.strength - TO_FORM), 0.7), 2),
        confidence=AGENT_CONFIDENCE,
        origin=min((Origin(each.origin) for each in quotes), key=lambda origin: origin.trust),
        source=f"turn:{quotes[0].turn}",
        at=from_micros(max(each.at for each in group.members)),
        data={CAPTURED: HABIT},
    )
    return prepare(ctx, draft).memory


@operation(reads=True)
def habits(ctx: Context) -> list[Habit]:
    """What the user keeps saying in this project, most often first. A candidate has no `.memory` yet."""
    return [habit for habit, _ in _found(ctx)]


def _found(ctx: Context) -> list[tuple[Habit, Group | None]]:
    """The most often said first. A candidate comes with its group."""
    requests = requests_here(ctx, Reader(ctx))
    with ctx.read() as (db, _):
        owners = owners_of(db, requests)
    supported: dict[Memory, list[Evidence]] = defaultdict(list)
    for each in requests:
        if (owner := owners.get(each.memory)) and owner.status in (Status.OPEN, Status.STALE):
            supported[owner].append(each)
    found: list[tuple[Habit, Group | None]] = [(_habit(members, owner), None) for owner, members in supported.items()]
    strong = [each for each in groups_among([it for it in requests if not it.memory], 2) if each.strength >= TO_FORM]
    found += [(_habit(each.core, None), each) for each in strong[:_MOST_CANDIDATES]]
    return sorted(
        (each for each in found if each[0].sessions > 1), key=lambda each: (-each[0].sessions, not each[0].memory)
    )


def _habit(members: list[Evidence], memory: Memory | None) -> Habit:
    quotes = quotes_of(members)
    others = {each.text: None for each in reversed(members) if is_clear(each)}
    return Habit(
        id=memory.id if memory else f"{quotes[0].turn}.{quotes[0].position}",
        text=memory.text if memory else _text_of(quotes),
        sessions=len({each.session for each in members}),
        quotes=list(dict.fromkeys([*(each.text for each in quotes), *others]))[:5],
        memory=memory,
    )


@operation()
def settle_habit(ctx: Context, habit: str, keep: bool, text: str | None = None) -> Memory:
    """Keeping makes it the user's own rule, in `text` if that is given. A dropped one is archived, and stays away."""
    if ctx.caller.trust is not Origin.USER:
        raise NotAllowed("Only the user can keep or drop a habit. They can run `engram habits`.")
    if text is not None and not keep:
        raise InvalidInput("A dropped habit takes no text. Keep it to reword it.")
    name, text = required_text(habit, "habit"), None if text is None else required_text(text, "text")
    if not (found := next((each for each in _found(ctx) if each[0].id == name), None)):
        raise NotFound(f"There is no habit {name!r} here, or it has changed. `engram habits` lists them.")
    (memory, group), indexer = (found[0].memory, found[1]), Indexer(ctx, [], embed=False)
    with ctx.write() as (db, view):
        versions = Versions(db, view, indexer)
        if group:
            drafted = _drafted(ctx, group)
            memory = versions.add(replace(drafted, key=versions.free_key(drafted.key)))
            evidence.change(db, group.members, memory=memory.id)
        assert memory
        ctx.caller.writable(memory.namespace)
        memory = memories.latest_version(db, memories.reread(db, memory))
        if keep:
            data = {name: value for name, value in memory.data.items() if name != CAPTURED}
            weight = max(memory.importance, RULE_IMPORTANCE)
            memory = versions.change(memory, data=data, origin=Origin.USER, importance=weight)
        else:
            memory = versions.change(memory, status=Status.ARCHIVED)
        action = journal.SETTLED if group else "marked"
        versions.record(ctx, action, f"{ctx.caller.who} {'kept' if keep else 'dropped'} the habit", [memory])
        ctx.conclude(db, memory)
    return update(replace(ctx, on_result=None), memory.id, {"text": text}).memory if text else memory


def keep_habit(memory: Handle, habit: Habit | str, text: str | None = None) -> Memory:
    """Make a habit or a candidate your own rule, in the words of `text` if you give them."""
    return memory.run(settle_habit, habit if isinstance(habit, str) else habit.id, True, text)


def drop_habit(memory: Handle, habit: Habit | str) -> Memory:
    """Archive a habit or a candidate. Saying it again does not bring it back."""
    return memory.run(settle_habit, habit if isinstance(habit, str) else habit.id, False, None)
