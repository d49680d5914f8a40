"""The table of the inbox's topics: how each is asked, and what its answers do.

To add one, name it in `Topic`, give it a row in `TOPICS`, and raise it with `Versions.ask`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from engram.core.fields import DETAILS
from engram.core.kinds import Answer, Layer, Origin, Scope, Status, Topic
from engram.core.memory_marks import SURE
from engram.core.records import Memory, Option, ReviewItem
from engram.db import memories
from engram.db.database import new_id
from engram.features.review import evidence
from engram.features.review.evidence import Case
from engram.features.review.overlaps import is_rule
from engram.language.shape import one_line
from engram.memories.drafts import USER_CONFIDENCE
from engram.memories.versions import Versions

# The evidence and the effects of the inbox's questions about files: edited, deleted, or arrived through git.

_WORDED = ("title", "kind", "layer", *DETAILS, "context")
_DETAILS = (*_WORDED, "importance", "personal")


def about_edit(case: Case) -> list[str]:
    edit, stored = case.item.memories
    differing = [name for name in _DETAILS if getattr(edit, name) != getattr(stored, name)]
    return [
        f"Its note was edited in the vault, and the memory changed too. Found on {case.day(case.item.raised_at)}.",
        *(f"The note's {name}: {one_line(str(getattr(edit, name) or 'none'))}" for name in differing),
    ]


def about_deletion(case: Case) -> list[str]:
    return [f"Its file was found missing on {case.day(case.item.raised_at)}. Keeping the memory writes it again."]


def about_arrival(case: Case) -> list[str]:
    """Every field that accepting would trust is shown."""
    offer, key = case.memory, case.item.details["key"]
    everywhere = case.view.memories().also(f"m.key = ? AND m.project = '' AND {memories.CURRENT}", key)
    return [
        f"It came with the repository, in {one_line(offer.source or '.memory')}. Anyone who commits can write there.",
        *(f"Its {name}: {one_line(str(value))}" for name in _WORDED if (value := getattr(offer, name))),
        f"Its importance: {offer.importance:g}",
        *(f"Its {one_line(name)}: {one_line(str(value))}" for name, value in offer.data.items() if name != "context"),
        *(
            f"In this project it would hide your global memory {each.id}: {one_line(each.title)}"
            for each in memories.select(case.db, everywhere)
        ),
    ]


def take_edit(case: Case, versions: Versions) -> Memory:
    details = case.item.details
    memory = versions.promote(case.memory, case.item.memories[1:], details["key"])
    return versions.change(memory, layer=Layer(details["layer"]), status=Status(details["status"]))


def accept_arrival(case: Case, versions: Versions) -> Memory:
    offer, key = case.memory, case.item.details["key"]
    holders = case.view.memories().also(f"m.namespace = ? AND m.key = ? AND {memories.CURRENT}", offer.namespace, key)
    earlier = [each for each in memories.select(case.db, holders) if each.scope is Scope.PROJECT]
    memory = versions.promote(offer, earlier, key)
    return versions.change(memory, origin=Origin.IMPORT, confidence=USER_CONFIDENCE)


def decline_arrival(case: Case, versions: Versions) -> Memory:
    versions.change(case.memory, status=Status.ARCHIVED)
    return case.item.memories[-1]


# The table of the inbox's topics: how each is asked, and what its answers do.
#
# To add one, name it in `Topic`, give it a row in `TOPICS`, and raise it with `Versions.ask`.

Effect = Callable[[Case, Versions], Memory]
"""Carries out an answer, and returns the memory that holds."""


@dataclass(frozen=True)
class Row:
    question: str | Callable[[Case], str]
    answers: dict[Option, Effect | None]
    """With no effect an answer only closes the item, unless review.py knows better."""
    evidence: Callable[[Case], list[str]]
    suggested: Answer | Callable[[Case], Answer]
    labels: tuple[str, str] = ("Memory", "Memory")
    """Of the first memory, and of the others."""


def option(value: Answer, label: str, key: str) -> Option:
    return Option(value=value, label=label, key=key, needs_principle=value is Answer.CONSOLIDATE)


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


def _can_consolidate(item: ReviewItem) -> bool:
    """Of two facts that disagree one is wrong, but two rules may both be cases of a principle."""
    return item.topic.asks_for_principle or all(map(is_rule, item.memories))


def _confirmed(case: Case, versions: Versions, memory: Memory, **fields: object) -> Memory:
    confidence = max(memory.confidence, USER_CONFIDENCE)
    return versions.change(memory, origin=Origin.USER, confidence=confidence, **fields)


def _replace_question(case: Case) -> str:
    details, others = case.item.details, len(case.item.memories) - 1
    if case.is_principle:
        return f"Replace {f'these {others} memories' if others > 1 else 'the old memory'} with the new principle?"
    new = "invariant" if details["layer"] == Layer.INVARIANT else "one"
    return f"Replace the old memory with the new {new}{' in this project' * ('hides' in details)}?"


def _replace(case: Case, versions: Versions) -> Memory:
    details = case.item.details
    memory = versions.promote(case.memory, [] if "hides" in details else case.item.memories[1:], details["key"])
    return _confirmed(case, versions, memory, layer=Layer(details["layer"]))


def _make_invariant(case: Case, versions: Versions) -> Memory:
    return _confirmed(case, versions, case.memory, layer=Layer.INVARIANT)


def _set_status(case: Case, versions: Versions) -> Memory:
    return versions.change(case.memory, status=Status(case.item.details["status"]))


def _spare(case: Case, versions: Versions) -> Memory:
    return _set_status(case, versions) if case.memory.status is Status.ARCHIVED else case.memory


def _archive(case: Case, versions: Versions) -> Memory:
    return versions.change(case.memory, status=Status.ARCHIVED)


def _reopen(case: Case, versions: Versions) -> Memory:
    return versions.change(case.memory, status=Status.OPEN)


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


def _worth_keeping(case: Case) -> Answer:
    return Answer.ACCEPT if case.memory.confidence >= SURE else Answer.DECLINE


YES, NO = option(Answer.ACCEPT, "Yes", "y"), option(Answer.DECLINE, "No", "n")
DISMISS = option(Answer.DISMISS, "Dismiss", "d")
_PRINCIPLE: dict[Option, Effect | None] = {option(Answer.CONSOLIDATE, "Write one principle", "c"): None, DISMISS: None}
_STILL_TRUE: dict[Option, Effect | None] = {
    option(Answer.KEEP, "Still true", "t"): _reopen,
    option(Answer.ARCHIVE, "Archive it", "a"): _archive,
    DISMISS: None,
}
_WHICH: dict[Option, Effect | None] = {
    option(Answer.NEW, "Keep the new", "n"): None,
    option(Answer.OLD, "Keep the old", "o"): None,
    option(Answer.BOTH, "Both hold", "b"): None,
    **_PRINCIPLE,
}
_RULES, _NEW_AND_OLD = ("Rule", "Rule"), ("New", "Old")

# The most pressing first: what an agent waits for, what misleads agents, then housekeeping.
TOPICS: dict[Topic, Row] = {
    Topic.ERASE: Row("Erase this memory for good?", {YES: None, NO: _spare}, evidence.request, Answer.DECLINE),
    Topic.UNDO: Row(
        "Bring back the memories that this principle replaced?", {YES: None, NO: None}, evidence.request, Answer.ACCEPT
    ),
    Topic.REPLACE: Row(
        _replace_question,
        {YES: _replace, NO: lambda case, _: case.item.memories[1]},
        evidence.request,
        # Nothing shows that the user wanted a rule of theirs changed.
        lambda case: Answer.ACCEPT if case.is_principle else Answer.DECLINE,
        _NEW_AND_OLD,
    ),
    Topic.STATUS: Row(
        lambda case: f"Mark this memory as {case.item.details['status']}?",
        {YES: _set_status, NO: None},
        evidence.request,
        Answer.DECLINE,
    ),
    Topic.INVARIANT: Row(
        "Make this hold in every session?", {YES: _make_invariant, NO: None}, evidence.request, Answer.ACCEPT
    ),
    Topic.EDITED: Row(
        "This changed in its note and in the store. Take the note's version?",
        {YES: take_edit, NO: lambda case, _: case.item.memories[1]},
        about_edit,
        Answer.ACCEPT,
        ("Note", "Stored"),
    ),
    Topic.DELETED: Row(
        "This memory's file was deleted. What should become of it?",
        {
            option(Answer.ARCHIVE, "Archive it", "a"): _archive,
            option(Answer.KEEP, "Keep it", "k"): None,
            option(Answer.ACCEPT, "Erase it for good", "e"): None,
            DISMISS: None,
        },
        about_deletion,
        Answer.ARCHIVE,
    ),
    Topic.ARRIVED: Row(
        "This came through git. Trust it?",
        {YES: accept_arrival, NO: decline_arrival},
        about_arrival,
        Answer.DECLINE,
        _NEW_AND_OLD,
    ),
    Topic.GROWING: Row(
        "This rule keeps growing. Is there one principle behind it?",
        _PRINCIPLE,
        evidence.growth,
        Answer.CONSOLIDATE,
        _RULES,
    ),
    Topic.FLIPPING: Row(
        "This rule keeps flipping. What decides which way it goes?",
        _PRINCIPLE,
        evidence.flipping,
        Answer.CONSOLIDATE,
        _RULES,
    ),
    Topic.CONFLICT: Row("These disagree. Which holds?", _WHICH, evidence.conflict, _likelier, _NEW_AND_OLD),
    Topic.OVERLAP: Row(
        "These rules overlap. Could one principle replace them?",
        _PRINCIPLE,
        evidence.overlap,
        Answer.CONSOLIDATE,
        _RULES,
    ),
    Topic.STALE: Row("The code has moved on. Is this still true?", _STILL_TRUE, evidence.stale, Answer.ARCHIVE),
    Topic.PROMOTION: Row(
        "This rule was given in several projects. Make it hold in all?",
        {YES: _make_global, DISMISS: None},
        evidence.promotion,
        Answer.ACCEPT,
        _RULES,
    ),
    Topic.SKILL: Row(
        "These commands keep recurring. Keep them as a skill?",
        {YES: lambda case, versions: _confirmed(case, versions, case.memory, status=Status.OPEN), NO: None},
        evidence.sequence,
        Answer.ACCEPT,
        ("Skill", "Skill"),
    ),
    Topic.CAPTURE: Row("This came up in a session. Keep it?", {YES: None, NO: None}, evidence.capture, _worth_keeping),
    Topic.UNUSED: Row("This has long gone unused. Is it still true?", _STILL_TRUE, evidence.unused, Answer.KEEP),
}
