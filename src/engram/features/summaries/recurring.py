"""The job that proposes, for long-term memory, what keeps coming up in the digests."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from engram.core.kinds import Answer, Kind, Status, Topic
from engram.core.memory_marks import CAPTURED, SURE
from engram.core.records import Draft
from engram.core.times import to_micros
from engram.db import memories, turns
from engram.db.database import Connection, Corpus, marks
from engram.db.view import View, Where
from engram.features.summaries import rows
from engram.features.summaries.digests import overlap
from engram.features.summaries.rows import Aspect, Point
from engram.jobs import DAILY, Job, Work, in_project
from engram.language.words import content_terms
from engram.llm.grounding import lowest
from engram.memories.drafts import prepare
from engram.memories.lookalikes import sharing_words, stored_postings, telling_terms
from engram.memories.questions import (
    NO,
    YES,
    Case,
    Question,
    quoted,
)
from engram.memories.versions import Versions
from engram.runtime import Context

_WINDOW = timedelta(days=31)
_KINDS = {Aspect.DECIDED: Kind.DECISION, Aspect.OUTCOME: Kind.FACT, Aspect.BLOCKED: Kind.FACT}
# Fewer words than this, as in "All tests pass", recur without being worth anything.
_FEWEST_TERMS = 4
_MOST_A_RUN = 5
_COMPARED = 8
_FEWEST_DAYS = 3  # what comes up on this many days of a month is proposed as a memory
_SAME_POINT = 0.7  # two points are the same if they share this much of their words


def propose_recurring(ctx: Context) -> Work:
    recent = Where("namespace = ? AND at >= ?", (ctx.caller.agent, to_micros(ctx.now - _WINDOW)))
    with ctx.runtime.database.read() as db:
        projects = db.rows(f"SELECT DISTINCT project FROM summary_points WHERE {recent.sql}", recent.parameters)
    counts = (_propose(in_project(ctx, project), recent.also("project = ?", project)) for (project,) in projects)
    return Work({"proposed": sum(counts)})


def _propose(ctx: Context, recent: Where) -> int:
    with ctx.runtime.database.read() as db:
        points = list(rows.points(db, recent).values())
    proposed = 0
    for group in _groups(points, _SAME_POINT):
        days = len({each.at.astimezone(ctx.zone).date() for each in group})
        if days >= _FEWEST_DAYS and proposed < _MOST_A_RUN:
            with ctx.write(shared=()) as (db, view):
                is_there = group[-1] in rows.points(db, recent.also("turn = ?", group[-1].turn)).values()
                if is_there and not _is_known(ctx, db, view, group):
                    _ask(ctx, db, view, group, days)
                    proposed += 1
    return proposed


def _groups(points: list[Point], share: float) -> list[list[Point]]:
    groups: list[tuple[set[str], list[Point]]] = []
    holding: defaultdict[str, list[int]] = defaultdict(list)
    for point in points:
        if point.aspect not in _KINDS or len(terms := content_terms(point.text)) < _FEWEST_TERMS:
            continue
        # A group that shares enough of the words holds at least one of any few of them.
        rare = sorted(terms, key=lambda term: len(holding[term]))[: int(len(terms) * (1 - share)) + 1]
        near = (groups[index] for term in rare for index in holding[term])
        if group := next((members for words, members in near if overlap(terms, words) >= share), None):
            group.append(point)
        else:
            for term in terms:
                holding[term].append(len(groups))
            groups.append((terms, [point]))
    return [members for _, members in groups]


def _is_known(ctx: Context, db: Connection, view: View, group: list[Point]) -> bool:
    """In any status, so that what the user declined is not asked again."""
    claims, text = view.memories().also("m.kind <> 'handoff' AND m.origin <> 'untrusted'"), group[-1].text
    postings = stored_postings(db, Corpus.MEMORIES, list(view.versions))
    numbers = sharing_words(db, Corpus.MEMORIES, postings, telling_terms(text), claims, _COMPARED)
    terms = content_terms(text)
    return any(
        len(terms & content_terms(each.text)) >= _SAME_POINT * len(terms)
        for each in memories.select(db, Where(f"m.seq IN {marks(numbers)}", tuple(numbers)))
    )


def _ask(ctx: Context, db: Connection, view: View, group: list[Point], days: int) -> None:
    latest = group[-1]
    draft = Draft(
        text=latest.text,
        kind=_KINDS[latest.aspect],
        why=f"It came up on {days} days.",
        personal=True,
        origin=lowest(each.origin for each in group),
        source=f"turn:{latest.turn}",
        at=latest.at,
        data={CAPTURED: "recurring"},
    )
    memory, versions = prepare(ctx, draft).memory, Versions.of(ctx, db, view)
    stored = versions.add(replace(memory, key=versions.free_key(memory.key), status=Status.ARCHIVED))
    rows.record_sources(db, stored.namespace, stored.id, group)
    versions.ask(ctx, Topic.CAPTURE, [stored])
    versions.record(ctx, "proposed", "it keeps coming up", [stored], "summaries")


def _about_capture(case: Case) -> list[str]:
    turn = (case.memory.source or "").removeprefix("turn:").partition("#")[0]
    found = turns.select(case.db, Where("t.namespace = ? AND t.id = ?", (case.view.agent, turn)))
    said = [f"The {each.role} said on {case.day(each.at)}: {quoted(each.text)}" for each in found]
    return [*said, f"Capture was {case.memory.confidence:.0%} sure of it."]


def _worth_keeping(case: Case) -> Answer:
    return Answer.ACCEPT if case.memory.confidence >= SURE else Answer.DECLINE


CAPTURE = Question("This came up in a session. Keep it?", {YES: None, NO: None}, _about_capture, _worth_keeping)

JOB = Job("recurring", propose_recurring, every=DAILY)
