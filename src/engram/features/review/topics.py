"""The inbox's topics in their order, and the questions that belong to no other feature: requests, and rules."""

from dataclasses import replace

from engram.core.kinds import Answer, Layer, Link, Origin, Scope, Status, Topic
from engram.core.records import Memory, Option, ReviewItem
from engram.db import edges, journal
from engram.db.database import new_id
from engram.features.review.overlaps import is_rule
from engram.features.review.principles import SOURCES, measured, tokens_of
from engram.features.review.wordings import story
from engram.features.skills.proposals import SKILL
from engram.features.summaries.recurring import CAPTURE
from engram.features.sync.questions import ARRIVED, DELETED, EDITED
from engram.features.verify.verify import STALE
from engram.language.shape import count_tokens, one_line
from engram.memories.questions import (
    DISMISS,
    NEW_AND_OLD,
    NO,
    STILL_TRUE,
    YES,
    Case,
    Effect,
    Question,
    confirmed,
    option,
    quoted,
)
from engram.memories.versions import Versions

_WORDINGS_SHOWN = 4


def presented(case: Case) -> ReviewItem:
    row = TOPICS[case.item.topic]
    return replace(
        case.item,
        question=row.question if isinstance(row.question, str) else row.question(case),
        labels=[row.labels[0], *[row.labels[1]] * (len(case.item.memories) - 1)],
        evidence=row.evidence(case),
        answers=[each for each in row.answers if not each.needs_principle or _can_consolidate(case.item)],
        suggested=row.suggested if isinstance(row.suggested, Answer) else row.suggested(case),
    )


def rank(item: ReviewItem) -> tuple[bool, int, float]:
    return item.is_held, list(TOPICS).index(item.topic), -max(each.importance for each in item.memories)


def is_principle(item: ReviewItem) -> bool:
    """Whether its first memory was written to consolidate the others."""
    return item.memories[0].data.get(SOURCES) == [each.id for each in item.memories[1:]]


def _can_consolidate(item: ReviewItem) -> bool:
    """Of two facts that disagree one is wrong, but two rules may both be cases of a principle."""
    return item.topic.asks_for_principle or all(map(is_rule, item.memories))


def _replace_question(case: Case) -> str:
    details, others = case.item.details, len(case.item.memories) - 1
    if is_principle(case.item):
        return f"Replace {f'these {others} memories' if others > 1 else 'the old memory'} with the new principle?"
    new = "invariant" if details["layer"] == Layer.INVARIANT else "one"
    return f"Replace the old memory with the new {new}{' in this project' * ('hides' in details)}?"


def _replace(case: Case, versions: Versions) -> Memory:
    details = case.item.details
    memory = versions.promote(case.memory, [] if "hides" in details else case.item.memories[1:], details["key"])
    return confirmed(versions, memory, layer=Layer(details["layer"]))


def _make_invariant(case: Case, versions: Versions) -> Memory:
    return confirmed(versions, case.memory, layer=Layer.INVARIANT)


def _set_status(case: Case, versions: Versions) -> Memory:
    return versions.change(case.memory, status=Status(case.item.details["status"]))


def _spare(case: Case, versions: Versions) -> Memory:
    return _set_status(case, versions) if case.memory.status is Status.ARCHIVED else case.memory


def _make_global(case: Case, versions: Versions) -> Memory:
    rules, now = case.item.memories, case.ctx.now
    everywhere = replace(
        case.memory,
        id=new_id(),
        key=versions.free_key(case.memory.key),
        scope=Scope.GLOBAL,
        origin=Origin.USER,
        personal=any(each.personal for each in rules),
        observed_at=max(now, *(each.observed_at for each in rules)),
        recorded_at=now,
    )
    return versions.supersede(rules, everywhere)[0]


def _likelier(case: Case) -> Answer:
    """What was said later, unless it is on less authority."""
    new, old = case.item.memories
    return Answer.OLD if (old.origin.trust, old.observed_at) > (new.origin.trust, new.observed_at) else Answer.NEW


def _about_request(case: Case) -> list[str]:
    lines = [f"Asked for on {case.day(case.item.raised_at)}."]
    if is_principle(case.item):
        sizes = measured(case.memory, case.item.memories[1:])
        lines.append(f"The principle takes {sizes.tokens_after} tokens in place of {sizes.tokens_before}.")
    return lines


def _about_conflict(case: Case) -> list[str]:
    new, old = case.item.memories
    said = f"The new one is from {case.day(new.observed_at)} ({new.origin})"
    about_both = journal.concerning([new.id]).also(journal.concerning([old.id]).sql, old.id)
    entries = journal.select(case.db, about_both.also("j.action = ?", str(Topic.CONFLICT)), 1)
    return [
        f"{said}, the old one from {case.day(old.observed_at)} ({old.origin}).",
        *(f"Why they seem to disagree: {each.reason}." for each in entries),
    ]


def _about_growth(case: Case) -> list[str]:
    versions = _story(case)
    first, last = count_tokens(versions[0].text), count_tokens(versions[-1].text)
    return [
        f"In {len(versions)} wordings since {case.day(versions[0].observed_at)} it went from {first} to {last} tokens.",
        f"It began as: {quoted(versions[0].text)}",
        *_about_overlap(case),
    ]


def _about_flipping(case: Case) -> list[str]:
    versions = _story(case)[-_WORDINGS_SHOWN:]
    return [*(f"{case.day(each.observed_at)}: {quoted(each.text)}" for each in versions), *_about_overlap(case)]


def _about_overlap(case: Case) -> list[str]:
    if len(rules := case.item.memories) == 1:
        return []
    ids = {each.id for each in rules}
    clashes = [
        each for each in edges.of(case.db, case.view, ids, Link.CONTRADICTS) if {each.source, each.target} <= ids
    ]
    return [
        f"{len(rules)} rules on this subject take {tokens_of(rules)} tokens.",
        *(f"{each.source} and {each.target} disagree." for each in clashes),
    ]


def _about_unused(case: Case) -> list[str]:
    used = f"last used on {case.day(case.memory.used_at)}" if case.memory.used_at else "never used"
    return [f"It was stored on {case.day(case.memory.recorded_at)} and {used}."]


def _about_promotion(case: Case) -> list[str]:
    return [f"It was given in each of: {', '.join(one_line(each.project or '') for each in case.item.memories)}."]


def _story(case: Case) -> list[Memory]:
    return story(case.db, case.item.memories)


_PRINCIPLE: dict[Option, Effect | None] = {option(Answer.CONSOLIDATE, "Write one principle", "c"): None, DISMISS: None}
_WHICH: dict[Option, Effect | None] = {
    option(Answer.NEW, "Keep the new", "n"): None,
    option(Answer.OLD, "Keep the old", "o"): None,
    option(Answer.BOTH, "Both hold", "b"): None,
    **_PRINCIPLE,
}
_RULES = ("Rule", "Rule")

# The most pressing first: what an agent waits for, what misleads agents, then housekeeping.
TOPICS: dict[Topic, Question] = {
    Topic.ERASE: Question("Erase this memory for good?", {YES: None, NO: _spare}, _about_request, Answer.DECLINE),
    Topic.UNDO: Question(
        "Bring back the memories that this principle replaced?", {YES: None, NO: None}, _about_request, Answer.ACCEPT
    ),
    Topic.REPLACE: Question(
        _replace_question,
        {YES: _replace, NO: lambda case, _: case.item.memories[1]},
        _about_request,
        # Nothing shows that the user wanted a rule of theirs changed.
        lambda case: Answer.ACCEPT if is_principle(case.item) else Answer.DECLINE,
        NEW_AND_OLD,
    ),
    Topic.STATUS: Question(
        lambda case: f"Mark this memory as {case.item.details['status']}?",
        {YES: _set_status, NO: None},
        _about_request,
        Answer.DECLINE,
    ),
    Topic.INVARIANT: Question(
        "Make this hold in every session?", {YES: _make_invariant, NO: None}, _about_request, Answer.ACCEPT
    ),
    Topic.EDITED: EDITED,
    Topic.DELETED: DELETED,
    Topic.ARRIVED: ARRIVED,
    Topic.GROWING: Question(
        "This rule keeps growing. Is there one principle behind it?",
        _PRINCIPLE,
        _about_growth,
        Answer.CONSOLIDATE,
        _RULES,
    ),
    Topic.FLIPPING: Question(
        "This rule keeps flipping. What decides which way it goes?",
        _PRINCIPLE,
        _about_flipping,
        Answer.CONSOLIDATE,
        _RULES,
    ),
    Topic.CONFLICT: Question("These disagree. Which holds?", _WHICH, _about_conflict, _likelier, NEW_AND_OLD),
    Topic.OVERLAP: Question(
        "These rules overlap. Could one principle replace them?",
        _PRINCIPLE,
        _about_overlap,
        Answer.CONSOLIDATE,
        _RULES,
    ),
    Topic.STALE: STALE,
    Topic.PROMOTION: Question(
        "This rule was given in several projects. Make it hold in all?",
        {YES: _make_global, DISMISS: None},
        _about_promotion,
        Answer.ACCEPT,
        _RULES,
    ),
    Topic.SKILL: SKILL,
    Topic.CAPTURE: CAPTURE,
    Topic.UNUSED: Question("This has long gone unused. Is it still true?", STILL_TRUE, _about_unused, Answer.KEEP),
}
