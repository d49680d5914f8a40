"""All that waits for the user, a page at a time: this week's questions, the held ones, and the weak conflicts."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from engram.core.checks import checked_count, required_text
from engram.core.errors import NotFound
from engram.core.kinds import Answer, Choice, Link, Topic
from engram.core.records import Memory, ReviewItem
from engram.db import edges, inbox, memories
from engram.db.database import Connection, marks
from engram.db.view import View, Where
from engram.features.review.conflicts import LINK, conflicts_of
from engram.features.review.inbox import may_answer, open_item
from engram.features.review.topics import TOPICS, presented, rank
from engram.memories.questions import Case
from engram.runtime import Context, operation
from engram.search.disagreements import TIES
from engram.search.lookup import named

_COUNTED_AHEAD = 100  # a large store may have thousands, and each must be read to tell whether it is still open
_WEAK_QUESTIONS = {
    Link.CONTRADICTS: "These may disagree. Which holds?",
    Link.AMENDS: "The new one seems to change a part of the old. Which holds?",
    Link.FOLLOWS: "The new one may replace the old. Which holds?",
}


class Pile(Choice):
    NOW = "now"
    HELD = "held"
    WEAK = "weak"
    """Pairs that may disagree, though too little shows it for anyone to be asked."""


@dataclass(frozen=True)
class Count:
    number: int
    has_more: bool

    def __str__(self) -> str:
        return f"{self.number:,}{'+' * self.has_more}"


@dataclass(frozen=True)
class Elsewhere:
    """Another project that has questions."""

    id: str
    name: str
    questions: Count


@dataclass(frozen=True, kw_only=True)
class Waiting:
    items: list[ReviewItem]
    start: int
    """How many of the pile come before these."""
    counts: dict[str, Count]
    """By pile."""
    elsewhere: list[Elsewhere]


@operation(reads=True)
def waiting(ctx: Context, pile: str = "now", *, at: int = 0, size: int = 20) -> Waiting:
    """The page of one pile that holds its item number `at`, or else its last page."""
    shown, at, size = Pile.parse(pile), checked_count(at, "at"), checked_count(size, "size", 1)
    with ctx.read() as (db, view):
        now = sorted(_open(ctx, db, view, view.here("inbox", Where("brought_up_at IS NOT NULL"))), key=rank)
        piles = {Pile.NOW: (now, Count(len(now), has_more=False))}
        for name, items in ((Pile.HELD, _held(ctx, db, view)), (Pile.WEAK, _weak_conflicts(ctx, db, view))):
            piles[name] = _counted(items, at + size if shown is name else 0)
        found, present = piles[shown][0], _presented_weak if shown is Pile.WEAK else presented
        start = max(min(at, len(found) - 1), 0) // size * size
        return Waiting(
            items=[present(Case(ctx, db, view, each)) for each in found[start : start + size]],
            start=start,
            counts={str(name): count for name, (_, count) in piles.items()},
            elsewhere=list(_elsewhere(ctx, db, view)),
        )


@operation(reads=True)
def still_waiting(ctx: Context, item: str, other: str | None = None) -> ReviewItem | None:
    """The item as it stands now, if it is open. A weak conflict is named by its memories, as for `settle`."""
    with ctx.read() as (db, view), suppress(NotFound):
        if other is None:
            return open_item(ctx, db, view, required_text(item, "item"))
        (found,) = conflicts_of(ctx, db, view, named(db, view, item), other)
        return _presented_weak(Case(ctx, db, view, found))
    return None


def _counted(items: Iterable[ReviewItem], needed: int = 0) -> tuple[list[ReviewItem], Count]:
    most = needed // _COUNTED_AHEAD * _COUNTED_AHEAD + _COUNTED_AHEAD
    found = list(islice(items, most + 1))
    return found[:most], Count(min(len(found), most), has_more=len(found) > most)


def _open(ctx: Context, db: Connection, view: View, where: Where) -> Iterator[ReviewItem]:
    return (each for each in inbox.select_open(db, view, where) if may_answer(ctx, each))


def _held(ctx: Context, db: Connection, view: View) -> Iterator[ReviewItem]:
    """The most pressing topic first."""
    for topic in TOPICS:
        yield from _open(ctx, db, view, view.here("inbox", Where("brought_up_at IS NULL AND topic = ?", (str(topic),))))


def _weak_conflicts(ctx: Context, db: Connection, view: View) -> Iterator[ReviewItem]:
    """The likeliest first."""
    passed = inbox.raised_conflicts(db, view)
    in_use = view.without_shadowed(view.memories().also(f"{memories.LIVE} AND m.origin <> 'untrusted'"))
    for page in (some for link in TIES for some in edges.in_pages(db, view, link)):
        fresh = {pair: it for it in page if len(pair := frozenset((it.source, it.target))) > 1 and pair not in passed}
        passed |= fresh.keys()
        rows = memories.numbered(db, memories.with_ids({end for pair in fresh for end in pair}).tested(in_use))
        found = {each.id: (number, each) for number, each in rows.items() if ctx.caller.may_write(each.namespace)}
        for pair, edge in fresh.items():
            if found.keys() >= pair:
                ends = [found[edge.source], found[edge.target]]
                new, old = (each for _, each in (sorted(ends, reverse=True) if edge.link.is_mutual else ends))
                details = {LINK: str(edge.link)}
                yield ReviewItem(
                    id=new.id, topic=Topic.CONFLICT, raised_at=ctx.now, memories=[new, old], details=details
                )


def _presented_weak(case: Case) -> ReviewItem:
    """It has no row that could be dismissed, and too little is known to suggest an answer."""
    item = presented(case)
    answers = [each for each in item.answers if each.value is not Answer.DISMISS]
    if not _are_at_one_home(*item.memories):
        answers = [each for each in answers if each.value is Answer.BOTH]
        question = "These may disagree, but each holds in its own scope. Do both hold here?"
    else:
        question = _WEAK_QUESTIONS[Link(item.details.get(LINK, Link.CONTRADICTS))]
    return replace(item, question=question, answers=answers, suggested=None)


def _are_at_one_home(new: Memory, old: Memory) -> bool:
    return (new.namespace, new.project) == (old.namespace, old.project)


def _elsewhere(ctx: Context, db: Connection, view: View) -> Iterator[Elsewhere]:
    away = view.readable("inbox").also(f"answer IS NULL AND project NOT IN {marks(view.projects)}", *view.projects)
    for project in db.column(f"SELECT DISTINCT project FROM inbox WHERE {away.sql} ORDER BY 1", away.parameters):
        items, count = _counted(_open(ctx, db, view, Where("project = ?", (project,))))
        if items:
            name = next((each.project for item in items for each in item.memories if each.project), project)
            yield Elsewhere(project, name, count)
