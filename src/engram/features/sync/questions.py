"""What the inbox asks about files: one that was edited, was deleted, or arrived through git."""

from engram.core.fields import DETAILS
from engram.core.kinds import Answer, Layer, Origin, Scope, Status
from engram.core.records import Memory
from engram.db import memories
from engram.language.shape import one_line
from engram.memories.drafts import USER_CONFIDENCE
from engram.memories.questions import DISMISS, NEW_AND_OLD, NO, YES, Case, Question, archive, option
from engram.memories.versions import Versions

_WORDED = ("title", "kind", "layer", *DETAILS, "context")
_DETAILS = (*_WORDED, "importance", "personal")


def _about_edit(case: Case) -> list[str]:
    edit, stored = case.item.memories
    differing = [name for name in _DETAILS if getattr(edit, name) != getattr(stored, name)]
    return [
        f"Its note was edited in the vault, and the memory changed too. Found on {case.day(case.item.raised_at)}.",
        *(f"The note's {name}: {one_line(str(getattr(edit, name) or 'none'))}" for name in differing),
    ]


def _about_deletion(case: Case) -> list[str]:
    return [f"Its file was found missing on {case.day(case.item.raised_at)}. Keeping the memory writes it again."]


def _about_arrival(case: Case) -> list[str]:
    """Every field that accepting would trust is shown."""
    offer, key = case.memory, case.item.details["key"]
    everywhere = case.view.memories().also(f"m.key = ? AND m.project = '' AND {memories.LATEST}", key)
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


def _take_edit(case: Case, versions: Versions) -> Memory:
    details = case.item.details
    memory = versions.promote(case.memory, case.item.memories[1:], details["key"])
    return versions.change(memory, layer=Layer(details["layer"]), status=Status(details["status"]))


def _accept_arrival(case: Case, versions: Versions) -> Memory:
    offer, key = case.memory, case.item.details["key"]
    holders = case.view.memories().also(f"m.namespace = ? AND m.key = ? AND {memories.LATEST}", offer.namespace, key)
    earlier = [each for each in memories.select(case.db, holders) if each.scope is Scope.PROJECT]
    memory = versions.promote(offer, earlier, key)
    return versions.change(memory, origin=Origin.IMPORT, confidence=USER_CONFIDENCE)


def _decline_arrival(case: Case, versions: Versions) -> Memory:
    versions.change(case.memory, status=Status.ARCHIVED)
    return case.item.memories[-1]


EDITED = Question(
    "This changed in its note and in the store. Take the note's version?",
    {YES: _take_edit, NO: lambda case, _: case.item.memories[1]},
    _about_edit,
    Answer.ACCEPT,
    ("Note", "Stored"),
)
DELETED = Question(
    "This memory's file was deleted. What should become of it?",
    {
        option(Answer.ARCHIVE, "Archive it", "a"): archive,
        option(Answer.KEEP, "Keep it", "t"): None,
        option(Answer.ACCEPT, "Erase it for good", "e"): None,
        DISMISS: None,
    },
    _about_deletion,
    Answer.ARCHIVE,
)
ARRIVED = Question(
    "This came through git. Trust it?",
    {YES: _accept_arrival, NO: _decline_arrival},
    _about_arrival,
    Answer.DECLINE,
    NEW_AND_OLD,
)
