"""The evidence and the effects of the inbox's questions about files: edited, deleted, or arrived through git."""

from engram.curate.review_evidence import Case
from engram.domain.kinds import Layer, Origin, Scope, Status
from engram.domain.records import Memory
from engram.store import memories
from engram.text.shape import one_line
from engram.write.versions import Versions

_DETAILS = ("title", "why", "kind", "layer", "trigger", "until", "context", "importance", "personal")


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
        *(f"Its {name}: {one_line(value)}" for name in _DETAILS[:7] if (value := getattr(offer, name))),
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
    return versions.change(memory, origin=Origin.IMPORT, confidence=case.ctx.settings.write.confidence)


def decline_arrival(case: Case, versions: Versions) -> Memory:
    versions.change(case.memory, status=Status.ARCHIVED)
    return case.item.memories[-1]
