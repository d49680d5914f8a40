"""Checks memories against a checkout. This is the client's half of `verify`."""

from collections.abc import Collection

from engram.domain.anchors import Anchor, AnchorSort, AnchorState, Finding, Mark
from engram.domain.records import Memory
from engram.repo.checkout import Checkout
from engram.repo.merges import Merges
from engram.repo.names import Names
from engram.repo.paths import Paths
from engram.text.anchors import anchors_in
from engram.text.conditions import Awaits, stored_condition

Marks = dict[Anchor, Mark]


def inspect(checkout: Checkout, memories: Collection[Memory]) -> list[Finding]:
    named = {memory.id: anchors_in(memory.text) for memory in memories}
    anchors = {anchor for each in named.values() for anchor in each}
    here = _marks(checkout, None, anchors)
    on_default = _default_marks(checkout, here)
    progress = checkout.progress if on_default else 0
    is_certain = not checkout.failures
    merges = Merges(checkout)
    return [
        Finding(
            id=memory.id,
            marks=[here[anchor] for anchor in named[memory.id]],
            missing=_is_missing(checkout, named[memory.id], on_default) if is_certain else None,
            ended=_has_ended(checkout, merges, memory),
            progress=progress,
        )
        for memory in memories
    ]


def _marks(checkout: Checkout, commit: str | None, anchors: Collection[Anchor]) -> Marks:
    marks = {each: Mark(each.sort, each.name, AnchorState.NOT_CHECKABLE) for each in anchors if each.foreign}
    ours = [each for each in anchors if not each.foreign]
    paths = Paths(checkout, commit)
    names = Names(checkout, commit, [each for each in ours if each.sort is not AnchorSort.PATH])
    return marks | {each: (paths if each.sort is AnchorSort.PATH else names).mark(each) for each in ours}


def _default_marks(checkout: Checkout, here: Marks) -> Marks:
    if not here or not checkout.default_commit:
        return {}
    marks = _marks(checkout, checkout.default_commit, here)
    gone = {
        each.name: each
        for each, mark in marks.items()
        if each.sort is AnchorSort.PATH and mark.state is AnchorState.GONE and not each.name.startswith(":")
    }
    # A file such as .env that git was told to ignore has left the branch, but not the project.
    ignored = checkout.read("check-ignore", "--no-index", "-z", "--stdin", feed="\0".join(gone)) if gone else ""
    for anchor in (gone[name] for name in ignored.split("\0") if name in gone):
        marks[anchor] = Mark(anchor.sort, anchor.name, AnchorState.NOT_CHECKABLE)
        if here[anchor].state is AnchorState.GONE:
            here[anchor] = marks[anchor]
    return marks


def _is_missing(checkout: Checkout, anchors: list[Anchor], on_default: Marks) -> bool | None:
    if not checkout.default_commit:
        return None
    states = {on_default[anchor].state for anchor in anchors if not anchor.foreign}
    if AnchorState.GONE in states:
        return True
    return None if AnchorState.NOT_CHECKABLE in states and checkout.is_shallow else False


def _has_ended(checkout: Checkout, merges: Merges, memory: Memory) -> bool:
    if not memory.until or not (condition := stored_condition(memory.until)).needs_checkout:
        return False
    if condition.awaits is Awaits.MERGE:
        return merges.include(condition.subject)
    if condition.awaits is Awaits.FILE:
        return checkout.has(condition.subject)
    # Being absent from one worktree, or misspelt, is not being gone.
    anchor = Anchor(AnchorSort.PATH, condition.subject)
    places = (None, checkout.default_commit)
    states = [Paths(checkout, commit).mark(anchor).state for commit in places]
    return all(state in (AnchorState.GONE, AnchorState.MOVED) for state in states)
