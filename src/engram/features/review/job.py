"""The jobs that fill the review inbox unasked, and bring up as many of its held items as the week has room for."""

from datetime import timedelta

from engram.core.kinds import Answer, Kind, Origin, Status, Topic
from engram.core.records import Memory, ReviewItem
from engram.core.times import to_micros
from engram.db import feed, inbox, jobs, memories
from engram.db.database import Connection, marks
from engram.db.view import GLOBAL, View, Where
from engram.features.review import wordings
from engram.features.review.overlaps import RULE_KINDS, Rules, is_rule
from engram.features.review.topics import rank
from engram.jobs import HOURLY, WEEKLY, Job, Reach, Work
from engram.runtime import Context

_CURSOR = "review"
_PIECE = 200
_LARGEST_CLUSTER = 12
_REWORDING = (Topic.GROWING, Topic.FLIPPING)
_PRINCIPLES = (*_REWORDING, Topic.OVERLAP)
_MOST_UNUSED_OPEN = 2
# Rules are followed without being looked up, and captured memories are archived without a question.
_UNUSED = (
    "m.namespace = ? AND m.status = 'open' AND m.layer = 'long' AND m.origin <> 'untrusted'"
    " AND m.kind IN ('fact', 'reference', 'decision', 'person', 'preference')"
    """ AND coalesce(m.used_at, m.recorded_at) < ? AND m.data NOT LIKE '%"captured"%'"""
    " AND NOT EXISTS (SELECT 1 FROM inbox_memories about JOIN inbox i ON i.id = about.item"
    " WHERE about.memory = m.id AND i.topic = 'unused'"
    " AND (i.answer IS NULL OR i.answer = 'dismiss' OR i.answered_at >= ?))"
)
_OVERLAPPING_RULES = 3  # this many rules on one subject overlap
_FEWEST_PROJECTS = 2  # a rule given in this many projects is proposed for all
_UNUSED_DAYS = 180  # the user is asked about a memory unused for this long


def is_due(ctx: Context) -> bool:
    with ctx.runtime.database.read() as db:
        return bool(feed.following(db, ctx.caller.agent, jobs.cursor(db, ctx.caller.agent, _CURSOR), 1))


def find_questions(ctx: Context) -> Work:
    """Reads on through the change feed, so it looks only at what has changed since its last run."""
    with ctx.read() as (db, view):
        entries = feed.following(db, view.agent, jobs.cursor(db, view.agent, _CURSOR), _PIECE)
        changed = memories.with_ids({each.memory for each in entries}).also(memories.LIVE)
        has_rules = any(map(is_rule, memories.select(db, changed)))
    encoder = ctx.runtime.encoders.get() if has_rules else None
    with ctx.write(shared=()) as (db, view):
        finder = _Finder(ctx, db, view, Rules(db, view, encoder.identity if encoder else ""))
        for memory in memories.select(db, changed.also("m.origin <> 'untrusted'")):
            finder.look_at(memory)
        if entries:
            jobs.set_cursor(db, view.agent, _CURSOR, entries[-1].position)
        more = len(entries) == _PIECE
        return Work({"noticed": finder.raised, "brought up": 0 if more else _bring_up(ctx, db, view)}, more=more)


def ask_about_unused(ctx: Context) -> Work:
    """One memory a run, the most important first, and none while earlier such questions go unanswered."""
    ctx.runtime.uses.flush()
    horizon = to_micros(ctx.now - timedelta(days=_UNUSED_DAYS))
    with ctx.write(shared=()) as (db, view):
        if len(_open(db, view, Topic.UNUSED)) >= _MOST_UNUSED_OPEN:
            return Work()
        found = memories.select(db, Where(_UNUSED, (view.agent, horizon, horizon)), "m.importance DESC, m.seq", 1)
        for memory in found:
            inbox.hold(db, Topic.UNUSED, [memory], _project_of(db, memory), ctx.now)
        return Work({"noticed": len(found), "brought up": _bring_up(ctx, db, view)})


class _Finder:
    """For one transaction."""

    def __init__(self, ctx: Context, db: Connection, view: View, rules: Rules) -> None:
        self._ctx, self._db, self._view, self._rules = ctx, db, view, rules
        self.raised = 0

    def look_at(self, memory: Memory) -> None:
        if memory.status is Status.STALE:
            self._stale(memory)
        if memory.kind is Kind.DECISION or is_rule(memory):
            self._wants_principle(memory)
        if memory.kind in RULE_KINDS and memory.project:
            self._promotion(memory)

    def _stale(self, memory: Memory) -> None:
        is_asked = any(answer in (None, Answer.KEEP) for answer in inbox.answers_about(self._db, Topic.STALE, memory))
        if not is_asked and not inbox.was_dismissed(self._db, [Topic.STALE], memory):
            self._raise(Topic.STALE, [memory], _project_of(self._db, memory))

    def _wants_principle(self, rule: Memory) -> None:
        related = [each for each in self._rules.related(rule)[:_LARGEST_CLUSTER] if not self._is_dismissed(each)]
        retold = [each for each in related[: wordings.RETELLINGS] if self._rules.is_retelling(rule, each)]
        topic = wordings.trouble(wordings.story(self._db, [rule, *retold]))
        if topic and inbox.was_dismissed(self._db, _REWORDING, rule):
            return
        if not topic and (not related or self._is_dismissed(rule)):
            return
        cluster = [rule, *related]
        if item := self._asked_about(cluster, *_PRINCIPLES):
            self._join(item, rule, cluster, topic)
        elif topic or len(cluster) >= _OVERLAPPING_RULES:
            self._raise(topic or Topic.OVERLAP, cluster[:_LARGEST_CLUSTER], _project_of(self._db, rule))

    def _join(self, item: ReviewItem, rule: Memory, cluster: list[Memory], topic: Topic | None) -> None:
        """One subject has one item, which is led by the rule that is in trouble."""
        members = [*item.memories, *(cluster if topic else [rule])]
        if topic and item.topic is Topic.OVERLAP:
            inbox.set_topic(self._db, item.id, topic)
            members = [*cluster, *members]
        inbox.set_memories(self._db, item.id, list({each.id: each for each in members}.values())[:_LARGEST_CLUSTER])

    def _promotion(self, rule: Memory) -> None:
        copies = self._rules.copies(rule)
        if len(copies) < _FEWEST_PROJECTS or any(each.origin is Origin.AGENT for each in copies):
            return
        if any(inbox.was_dismissed(self._db, [Topic.PROMOTION], each) for each in copies):
            return
        if item := self._asked_about(copies, Topic.PROMOTION):
            inbox.set_memories(self._db, item.id, copies)
        else:
            self._raise(Topic.PROMOTION, copies, GLOBAL)

    def _asked_about(self, rules: list[Memory], *topics: Topic) -> ReviewItem | None:
        """The oldest open item that holds one of these. It may have been raised about an earlier version."""
        ids = {each.id for each in rules}
        versions = [*ids, *(old.id for each in rules for old in memories.earlier_versions(self._db, each))]
        holding = f"id IN (SELECT item FROM inbox_memories WHERE memory IN {marks(versions)})"
        items = inbox.select_open(self._db, self._view, _on(self._view, topics).also(holding, *versions))
        return next((item for item in items if ids & {each.id for each in item.memories}), None)

    def _is_dismissed(self, rule: Memory) -> bool:
        return inbox.was_dismissed(self._db, _PRINCIPLES, rule)

    def _raise(self, topic: Topic, about: list[Memory], project: str) -> None:
        inbox.hold(self._db, topic, about, project, self._ctx.now)
        self.raised += 1


def _bring_up(ctx: Context, db: Connection, view: View) -> int:
    per_week, covered = ctx.settings.review.per_week, _hold_covered_conflicts(db, view)
    if (room := per_week - inbox.brought_up_this_week(db, view.agent, ctx.now)) <= 0:
        return 0
    held = inbox.select_open(db, view, Where("namespace = ? AND brought_up_at IS NULL", (view.agent,)))
    best = sorted((each for each in held if each.id not in covered), key=rank)[:room]
    return sum(inbox.bring_up(db, view.agent, each.id, each.topic, ctx.now, per_week) for each in best)


def _hold_covered_conflicts(db: Connection, view: View) -> set[str]:
    """Clashes among the rules of a growing or flipping item are its evidence, and take no room of their own."""
    covered = set()
    for item in _open(db, view, *_REWORDING):
        ids = {each.id for each in item.memories}
        for pair, conflict in inbox.open_conflicts(db, list(ids)).items():
            if pair <= ids:
                inbox.give_way(db, conflict, item.id)
                covered.add(conflict)
    return covered


def _open(db: Connection, view: View, *topics: Topic) -> list[ReviewItem]:
    return list(inbox.select_open(db, view, _on(view, topics)))


def _on(view: View, topics: tuple[Topic, ...]) -> Where:
    """Of every project."""
    return Where(f"namespace = ? AND topic IN {marks(topics)}", (view.agent, *map(str, topics)))


def _project_of(db: Connection, memory: Memory) -> str:
    return str(db.value("SELECT project FROM memories WHERE id = ?", [memory.id]))


JOB = Job("review", find_questions, HOURLY, is_due=is_due, by_hand=True, reach=Reach.NAMESPACES)
UNUSED_JOB = Job("unused", ask_about_unused, WEEKLY, reach=Reach.NAMESPACES)
